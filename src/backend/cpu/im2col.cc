#include "backend/cpu/im2col.h"

#include <algorithm>

#include "backend/cpu/gemm_loops.h"

namespace emmex::backend::cpu {

Im2col::Im2col(const ir::Window& window, const Shape& images) : channels_(images[1]) {
  const auto axis_of = [&](int axis) {
    return Axis{images[axis + 2],      window.positions(axis, images[axis + 2]).pinned(),
                window.size[axis],     window.stride[axis],
                window.dilation[axis], window.pad_begin[axis]};
  };
  across_ = axis_of(window.rank() - 1);
  if (window.rank() == 2) down_ = axis_of(0);
}

// Neighbouring window positions that touch no padding have evenly strided patches, and are copied
// together.
void Im2col::gather(const float* images, std::int64_t first_row, std::int64_t rows,
                    std::int64_t first_column, std::int64_t columns, float* target,
                    std::int64_t target_stride) const {
  const auto copy_short_rows = gemm_loops().copy_short_rows;
  // The positions from `end_inner` on have taps in the padding after the image.
  const std::int64_t slack =
      across_.dimension + across_.pad - ((across_.taps - 1) * across_.dilation) - 1;
  const std::int64_t end_inner =
      std::min(across_.positions, slack < 0 ? 0 : (slack / across_.stride) + 1);
  const std::int64_t line_columns = across_.taps * channels_;
  // The first column lies in this line of taps.
  const std::int64_t first_line = first_column / line_columns;

  for (std::int64_t row = first_row, count = 0; row < first_row + rows; row += count) {
    const std::int64_t place = row % across_.positions;
    const std::int64_t line = row / across_.positions;
    const std::int64_t item = line / down_.positions;
    const std::int64_t left = across_.start_of(place);
    const bool is_inner = left >= 0 && place < end_inner;
    count = is_inner ? std::min(end_inner - place, first_row + rows - row) : 1;
    const std::int64_t taps_at_once = is_inner && across_.dilation == 1 ? across_.taps : 1;
    const std::int64_t top = down_.start_of(line % down_.positions);
    std::int64_t column = (first_line * line_columns) - first_column;
    for (std::int64_t down_tap = first_line; column < columns; ++down_tap) {
      const std::int64_t y = top + (down_tap * down_.dilation);
      const bool is_line_inside = down_.contains(y);
      const std::int64_t line_start = ((item * down_.dimension) + y) * across_.dimension;
      for (std::int64_t tap = 0; tap < across_.taps; tap += taps_at_once) {
        const std::int64_t x = left + (tap * across_.dilation);
        const std::int64_t skipped = std::max<std::int64_t>(0, -column);
        const std::int64_t begin = column + skipped;
        column += taps_at_once * channels_;
        if (std::min(column, columns) <= begin) continue;
        copy_short_rows(is_line_inside && across_.contains(x)
                            ? images + ((line_start + x) * channels_) + skipped
                            : nullptr,
                        across_.stride * channels_,
                        target + ((row - first_row) * target_stride) + begin, target_stride, count,
                        std::min(column, columns) - begin);
      }
    }
  }
}

}  // namespace emmex::backend::cpu
