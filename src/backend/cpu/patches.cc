#include "backend/cpu/patches.h"

#include <algorithm>

#include "backend/cpu/product_loops.h"
#include "backend/cpu/vector_kernels.h"

namespace emmex::backend::cpu {

Patches::Patches(const ir::Window& window, const Shape& images) : channels_(images[1]) {
  const auto axis_of = [&](int axis) {
    return Axis{images[axis + 2],      window.positions(axis, images[axis + 2]),
                window.size[axis],     window.stride[axis],
                window.dilation[axis], window.pad_begin[axis]};
  };
  across_ = axis_of(window.rank() - 1);
  if (window.rank() == 2) down_ = axis_of(0);
}

// Along a row of places, each piece of the patch is a block with even strides.
void Patches::gather(const float* images, std::int64_t first_row, std::int64_t rows,
                     std::int64_t first_column, std::int64_t columns, float* target,
                     std::int64_t target_stride) const {
  const VectorKernels& kernels = vector_kernels();
  const auto block = [](const float* data, std::int64_t row_stride) {
    return Block{reinterpret_cast<std::byte*>(const_cast<float*>(data)), 4 * row_stride, 4};
  };
  const float zero = 0;
  // The places before and after these have taps in the padding.
  const std::int64_t first_inner = divided_up(across_.pad, across_.stride);
  const std::int64_t room =
      across_.extent + across_.pad - ((across_.taps - 1) * across_.dilation) - 1;
  const std::int64_t end_inner = room < 0 ? 0 : (room / across_.stride) + 1;

  for (std::int64_t row = first_row, count = 0; row < first_row + rows; row += count) {
    const std::int64_t place = row % across_.places;
    const std::int64_t line = row / across_.places;
    const bool is_inner = place >= first_inner && place < end_inner;
    count = is_inner ? std::min(std::min(end_inner, across_.places) - place, first_row + rows - row)
                     : 1;
    const std::int64_t piece =
        is_inner && across_.dilation == 1 ? across_.taps * channels_ : channels_;
    const std::int64_t top = (line % down_.places * down_.stride) - down_.pad;
    const float* const image =
        images + (line / down_.places * down_.extent * across_.extent * channels_);
    for (std::int64_t column = 0, width = 0; column < columns; column += width) {
      const std::int64_t tap = (first_column + column) / channels_;
      const std::int64_t y = top + (tap / across_.taps * down_.dilation);
      const std::int64_t x =
          (place * across_.stride) - across_.pad + (tap % across_.taps * across_.dilation);
      width = std::min(columns - column, piece - ((first_column + column) % piece));
      const Block to = block(target + ((row - first_row) * target_stride) + column, target_stride);
      if (y < 0 || y >= down_.extent || x < 0 || x >= across_.extent) {
        kernels.fill_rows(block(&zero, 0), to, count, width);
        continue;
      }
      const float* const from =
          image + (((y * across_.extent) + x) * channels_) + ((first_column + column) % channels_);
      kernels.copy_rows(block(from, across_.stride * channels_), to, count, width);
    }
  }
}

}  // namespace emmex::backend::cpu
