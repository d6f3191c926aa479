#include "backend/cpu/patches.h"

#include <algorithm>

#include "backend/cpu/product_loops.h"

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

// Along a row of places with the same taps inside the image, each piece of the patch is a block
// with even strides.
void Patches::gather(const float* images, std::int64_t first_row, std::int64_t rows,
                     std::int64_t first_column, std::int64_t columns, float* target,
                     std::int64_t target_stride) const {
  const auto put_pieces = product_loops().put_pieces;
  // The places from this one on have taps in the padding after the image.
  const std::int64_t room =
      across_.extent + across_.pad - ((across_.taps - 1) * across_.dilation) - 1;
  const std::int64_t end_inner =
      std::min(across_.places, room < 0 ? 0 : (room / across_.stride) + 1);
  const std::int64_t line_columns = across_.taps * channels_;
  const std::int64_t first_line = first_column / line_columns;

  for (std::int64_t row = first_row, count = 0; row < first_row + rows; row += count) {
    const std::int64_t place = row % across_.places;
    const std::int64_t line = row / across_.places;
    const std::int64_t left = (place * across_.stride) - across_.pad;
    const bool is_inner = left >= 0 && place < end_inner;
    count = is_inner ? std::min(end_inner - place, first_row + rows - row) : 1;
    const std::int64_t taps_at_once = is_inner && across_.dilation == 1 ? across_.taps : 1;
    const std::int64_t top = (line % down_.places * down_.stride) - down_.pad;
    const float* const image =
        images + (line / down_.places * down_.extent * across_.extent * channels_);
    std::int64_t column = (first_line * line_columns) - first_column;
    for (std::int64_t y = top + (first_line * down_.dilation); column < columns;
         y += down_.dilation) {
      for (std::int64_t tap = 0; tap < across_.taps; tap += taps_at_once) {
        const std::int64_t x = left + (tap * across_.dilation);
        const std::int64_t skipped = std::max<std::int64_t>(0, -column);
        const std::int64_t begin = column + skipped;
        column += taps_at_once * channels_;
        if (std::min(column, columns) <= begin) continue;
        const bool is_inside = y >= 0 && y < down_.extent && x >= 0 && x < across_.extent;
        put_pieces(is_inside ? image + (((y * across_.extent) + x) * channels_) + skipped : nullptr,
                   across_.stride * channels_, target + ((row - first_row) * target_stride) + begin,
                   target_stride, count, std::min(column, columns) - begin);
      }
    }
  }
}

}  // namespace emmex::backend::cpu
