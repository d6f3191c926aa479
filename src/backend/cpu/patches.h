#pragma once

#include "ir/primitives.h"

namespace emmex::backend::cpu {

/// Channels-last images of one or two axes as a matrix: a row for each place of a window, and a
/// column for each channel of each tap. Padding is zero.
class Patches {
 public:
  /// The shape is (batch, channels, ...).
  Patches(const ir::Window& window, const Shape& images);

  /// Each row of the target needs room for kMostLanes more columns.
  void gather(const float* images, std::int64_t first_row, std::int64_t rows,
              std::int64_t first_column, std::int64_t columns, float* target,
              std::int64_t target_stride) const;

 private:
  struct Axis {
    std::int64_t extent = 1;
    std::int64_t places = 1;
    std::int64_t taps = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
    std::int64_t pad = 0;
  };

  Axis down_;
  Axis across_;
  std::int64_t channels_;
};

}  // namespace emmex::backend::cpu
