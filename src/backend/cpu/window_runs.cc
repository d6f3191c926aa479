#include "backend/cpu/window_runs.h"

#include <algorithm>

namespace emmex::backend::cpu {

std::vector<AxisRun> runs_along(const ir::Conv& p, int axis) {
  if (axis < 0) return {{.taps = {{0, 0}}}};
  const ir::Window& window = p.window;
  const bool is_transposed = p.role == ir::Conv::Role::kDataGradient;
  const std::int64_t stride = window.stride[axis];
  const std::int64_t pixels = p.data_shape[axis + 2];
  const std::int64_t positions = window.positions(axis, pixels);
  const auto [targets, sources] =
      is_transposed ? std::pair(pixels, positions) : std::pair(positions, pixels);
  // Pixels that are a stride apart are met by the same taps.
  const std::int64_t step = is_transposed ? stride : 1;

  std::vector<AxisRun> runs;
  std::vector<AxisRun::Tap> taps;
  for (std::int64_t phase = 0; phase < std::min(step, targets); ++phase) {
    for (std::int64_t target = phase; target < targets; target += step) {
      taps.clear();
      for (std::int64_t tap = 0; tap < window.size[axis]; ++tap) {
        const std::int64_t shift = (tap * window.dilation[axis]) - window.pad_begin[axis];
        if (is_transposed && (target - shift) % stride != 0) continue;
        const std::int64_t source =
            is_transposed ? (target - shift) / stride : (target * stride) + shift;
        if (source >= 0 && source < sources) taps.push_back({tap, source});
      }
      if (target > phase && std::ranges::equal(taps, runs.back().taps, {}, &AxisRun::Tap::number,
                                               &AxisRun::Tap::number)) {
        ++runs.back().count;
      } else {
        runs.push_back({target, 1, step, is_transposed ? 1 : stride, taps});
      }
    }
  }
  return runs;
}

}  // namespace emmex::backend::cpu
