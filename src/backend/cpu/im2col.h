#pragma once

#include "ir/primitives.h"

namespace emmex::backend::cpu {

/// Channels-last images of one to three axes as a matrix (im2col): a row for each place of a
/// window, and a column for each channel of each tap. Padding is zero.
class Im2col {
 public:
  /// The shape is (batch, channels, ...). With groups, the columns are those of the group whose
  /// first channel `gather` is given.
  Im2col(const ir::Window& window, const Shape& images, std::int64_t groups = 1);

  /// Each row of the target needs room for kMostLanes more columns.
  void gather(const float* images, std::int64_t first_row, std::int64_t rows,
              std::int64_t first_column, std::int64_t columns, float* target,
              std::int64_t target_stride) const;

 private:
  struct Axis {
    std::int64_t dimension = 1;
    std::int64_t positions = 1;
    std::int64_t taps = 1;
    std::int64_t stride = 1;
    std::int64_t dilation = 1;
    std::int64_t pad = 0;

    std::int64_t start_of(std::int64_t place) const { return (place * stride) - pad; }
    bool contains(std::int64_t index) const { return index >= 0 && index < dimension; }
  };

  Axis deep_;
  Axis down_;
  Axis across_;
  std::int64_t channels_;
  std::int64_t pixel_floats_;
};

}  // namespace emmex::backend::cpu
