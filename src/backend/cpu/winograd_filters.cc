#include "backend/cpu/winograd_filters.h"

#include <algorithm>

#include "backend/cpu/winograd_tiles.h"
#include "base/error.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

class FilterKernel final : public Kernel {
 public:
  FilterKernel(FilterLayout form, bool is_transposed)
      : form_(form),
        is_transposed_(is_transposed),
        input_stride_(9 * (is_transposed ? form.outputs : 1)),
        output_stride_(9 * (is_transposed ? 1 : form.inputs)) {}

  void launch(const Launch& launch) const override {
    const auto* const weights = reinterpret_cast<const float*>(launch.inputs[0]);
    auto* const packed = reinterpret_cast<float*>(launch.outputs[0]);
    parallel_ranges(form_.panel_count(), 1, [&](std::int64_t begin, std::int64_t end) {
      std::vector<float> peaks(form_.inputs);
      for (std::int64_t panel = begin; panel < end; ++panel)
        pack_panel(weights, panel * form_.panel_width, packed, peaks);
    });
  }

 private:
  using Batch = FunctionRef<void(const Pixels<const float, 3>& taps, std::int64_t first_input,
                                 std::int64_t input_count)>;

  void pack_panel(const float* weights, std::int64_t first, float* packed,
                  std::vector<float>& peaks) const {
    const std::int64_t width = form_.panel_width;
    const std::int64_t chunk = first / kChunkFilters * kChunkFilters;
    const std::int64_t point_stride = form_.point_stride(chunk);
    float* const panel = packed + form_.chunk_start(chunk) + ((first - chunk) * form_.inputs);
    for_each_batch(weights, first, [&](const auto& taps, std::int64_t input, std::int64_t count) {
      loops_.transform_filters(taps, count * width, panel + (input * width), point_stride);
      loops_.filter_peaks(taps, count, &peaks[input]);
    });
    const bool is_safe = loops_.peak(peaks.data(), form_.inputs) <= outlier_bound(peaks) &&
                         !has_integer_filter(weights, first);
    packed[form_.flag_of(first)] = is_safe ? 0 : 1;
    if (is_safe) return;
    for_each_batch(weights, first, [&](const auto& taps, std::int64_t input, std::int64_t count) {
      for (int tap = 0; tap < 9; ++tap)
        std::copy_n(taps[tap], count * width, panel + (tap * point_stride) + (input * width));
    });
  }

  // Several inputs at a time, so that each of the 36 streams gets whole runs of cache lines.
  void for_each_batch(const float* weights, std::int64_t first, Batch take) const {
    constexpr std::int64_t kBatchFloats = 256;
    const std::int64_t width = form_.panel_width;
    std::array<std::array<float, kBatchFloats>, 9> taps{};
    Pixels<const float, 3> filters;
    for (std::size_t tap = 0; tap < taps.size(); ++tap)
      filters[is_transposed_ ? 8 - tap : tap] = taps[tap].data();
    for (std::int64_t input = 0; input < form_.inputs; input += kBatchFloats / width) {
      const std::int64_t count = std::min(kBatchFloats / width, form_.inputs - input);
      for (std::int64_t column = 0; column < std::min(width, form_.outputs - first); ++column) {
        const float* filter =
            weights + (input * input_stride_) + ((first + column) * output_stride_);
        for (std::int64_t i = 0; i < count; ++i, filter += input_stride_) {
#pragma GCC unroll 9
          for (std::size_t tap = 0; tap < 9; ++tap) taps[tap][(i * width) + column] = filter[tap];
        }
      }
      take(filters, input, count);
    }
  }

  // A filter of integers may be meant to give exact sums, which the transforms would round.
  bool has_integer_filter(const float* weights, std::int64_t first) const {
    const auto counts = [&](const float* filter) {
      bool has_nonzero = false;
      for (std::int64_t input = 0; input < form_.inputs; ++input, filter += input_stride_) {
        if (!loops_.are_whole(filter, 9)) return false;
        has_nonzero = has_nonzero || loops_.peak(filter, 9) > 0;
      }
      return has_nonzero;
    };
    for (std::int64_t i = first; i < std::min(first + form_.panel_width, form_.outputs); ++i) {
      if (counts(weights + (i * output_stride_))) return true;
    }
    return false;
  }

  const WinogradLoops& loops_ = winograd_loops();
  FilterLayout form_;
  bool is_transposed_;
  std::int64_t input_stride_;
  std::int64_t output_stride_;
};

}  // namespace

bool FilterLayout::is_direct(const float* packed, std::int64_t chunk) const {
  return std::any_of(packed + flag_of(chunk), packed + flag_of(chunk + chunk_width(chunk)),
                     [](float flag) { return flag != 0; });
}

void FilterLayout::unpack_taps(const float* packed, std::int64_t chunk, float* taps) const {
  const std::int64_t tap_floats = inputs * panel_width;
  for (std::int64_t column = 0; column < chunk_width(chunk); column += panel_width) {
    const float* const points = packed + chunk_start(chunk) + (column * inputs);
    Pixels<float, 3> targets;
    for (int tap = 0; tap < 9; ++tap)
      targets[tap] = taps + (9 * column * inputs) + (tap * tap_floats);
    if (packed[flag_of(chunk + column)] == 0) {
      winograd_loops().recover_filters(points, point_stride(chunk), tap_floats, targets);
      continue;
    }
    for (int tap = 0; tap < 9; ++tap)
      std::copy_n(points + (tap * point_stride(chunk)), tap_floats, targets[tap]);
  }
}

Packing filter_packing(const FilterLayout& form, bool is_transposed) {
  return {text("winograd {}{}", form.panel_width, is_transposed ? " transposed" : ""),
          form.size() * sizeof(float), std::make_shared<FilterKernel>(form, is_transposed)};
}

}  // namespace emmex::backend::cpu
