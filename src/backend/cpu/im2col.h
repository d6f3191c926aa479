#pragma once

// im2col for float32, a block at a time, so that the whole matrix is never stored.

#include "ir/primitives.h"

namespace emmex::backend::cpu {

/// Channels-last images of one or two axes as a matrix: a row for each position of a window, and
/// a column for each channel of each tap (filter position). Padding is zero.
class Im2col {
 public:
  /// The shape is (batch, channels, ...).
  Im2col(const ir::Window& window, const Shape& images);

  /// Writes one block of the matrix. Each row of the target needs kMostLanes spare columns.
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

  Axis down_;
  Axis across_;
  std::int64_t channels_;
};

}  // namespace emmex::backend::cpu
