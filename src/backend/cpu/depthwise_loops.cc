#include "backend/cpu/depthwise_loops.h"

#include <algorithm>

#include "backend/cpu/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/depthwise_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_activation-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

// Calls `body` with arrays of as many whole vectors as fit, and then of one partial vector.
template <std::size_t kVectors, class Body>
HWY_INLINE void for_each_group(std::int64_t channels, Body body) {
  std::int64_t first = 0;
  for (; first + (kLanes * std::int64_t{kVectors}) <= channels; first += kLanes * kVectors) {
    std::array<WholeVector, kVectors> group;
    HWY_UNROLL(4)
    for (std::int64_t i = 0; i < std::int64_t{kVectors}; ++i) group[i] = {i * kLanes};
    body(first, group);
  }
  for (; first < channels; first += kLanes) {
    const auto count = static_cast<std::size_t>(std::min(kLanes, channels - first));
    body(first, std::array{PartialVector{0, count}});
  }
}

template <std::size_t kPixels, std::size_t kVectors>
HWY_INLINE void convolve_pixels(const PixelRun run, std::int64_t pixel, const float* weights,
                                const float* bias, const float* residual,
                                const ir::Activation activation) {
  for_each_group<kVectors>(run.channels, [&](std::int64_t channel, auto group) HWY_ATTR {
    constexpr std::size_t kWidth = group.size();
    std::array<Vector, kPixels * kWidth> sums;
    HWY_UNROLL(12)
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] = bias != nullptr ? group[i % kWidth].load(bias + channel) : hn::Zero(kFloats);
    const float* const first = run.source + (pixel * run.source_step) + channel;
    if constexpr (kPixels > 1) {
      // Prefetches for the last tap only, since earlier pixels have read the other taps' rows.
      const std::int64_t last_tap = run.taps.empty() ? 0 : run.taps.back().source;
      HWY_UNROLL(4)
      for (std::size_t i = kPixels; i < 2 * kPixels; ++i) {
        prefetch_far(first + last_tap + ((i + kPixels) * run.source_step));
        prefetch_far(run.target + ((pixel + i) * run.target_step) + channel);
      }
    }
    for (const Tap& tap : run.taps) {
      const float* const source = first + tap.source;
      HWY_UNROLL(4)
      for (std::size_t v = 0; v < kWidth; ++v) {
        const Vector weight = group[v].load(weights + channel + tap.weights);
        HWY_UNROLL(6)
        for (std::size_t i = 0; i < kPixels; ++i) {
          Vector& sum = sums[(i * kWidth) + v];
          sum = hn::MulAdd(weight, group[v].load(source + (i * run.source_step)), sum);
        }
      }
    }
    const std::int64_t offset = (pixel * run.target_step) + channel;
    if (residual != nullptr) {
      HWY_UNROLL(12)
      for (std::size_t i = 0; i < sums.size(); ++i)
        sums[i] += group[i % kWidth].load(residual + offset + (i / kWidth * run.target_step));
    }
    activate_inline(activation, sums);
    HWY_UNROLL(12)
    for (std::size_t i = 0; i < sums.size(); ++i)
      group[i % kWidth].store(sums[i], run.target + offset + (i / kWidth * run.target_step));
  });
}

void convolve(const PixelRun& run, const float* weights, const float* bias, const float* residual,
              const ir::Activation& activation) {
  std::int64_t pixel = 0;
  for (; pixel + 4 <= run.count; pixel += 4)
    convolve_pixels<4, 2>(run, pixel, weights, bias, residual, activation);
  for (; pixel < run.count; ++pixel)
    convolve_pixels<1, 4>(run, pixel, weights, bias, residual, activation);
}

template <std::size_t kTaps>
HWY_INLINE void correlate_taps(const PixelRun run, const Tap* taps, float* totals) {
  for_each_group<2>(run.channels, [&](std::int64_t channel, auto group) HWY_ATTR {
    constexpr std::size_t kWidth = group.size();
    std::array<Vector, kTaps * kWidth> sums;
    std::array<const float*, kTaps> sources;
    HWY_UNROLL(6)
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sums[i] = hn::Zero(kFloats);
      sources[i / kWidth] = run.source + taps[i / kWidth].source + channel;
    }
    for (std::int64_t pixel = 0; pixel < run.count; ++pixel) {
      HWY_UNROLL(6)
      for (std::size_t i = 0; i < sums.size(); ++i) {
        const auto lanes = group[i % kWidth];
        sums[i] = hn::MulAdd(lanes.load(run.target + channel + (pixel * run.target_step)),
                             lanes.load(sources[i / kWidth] + (pixel * run.source_step)), sums[i]);
      }
    }
    HWY_UNROLL(6)
    for (std::size_t i = 0; i < sums.size(); ++i) {
      float* const total = totals + taps[i / kWidth].weights + channel;
      group[i % kWidth].store(group[i % kWidth].load(total) + sums[i], total);
    }
  });
}

// A few pixels at a time, so that all taps find them in the L1 cache.
void correlate(const PixelRun& run, float* sums) {
  constexpr std::int64_t kPixels = 16;
  for (PixelRun rest = run; rest.count > 0; rest.count -= kPixels) {
    PixelRun piece = rest;
    piece.count = std::min(kPixels, rest.count);
    std::size_t tap = 0;
    for (; tap + 3 <= run.taps.size(); tap += 3) correlate_taps<3>(piece, &run.taps[tap], sums);
    for (; tap < run.taps.size(); ++tap) correlate_taps<1>(piece, &run.taps[tap], sums);
    rest.source += piece.count * run.source_step;
    rest.target += piece.count * run.target_step;
  }
}

}  // namespace

const DepthwiseLoops* depthwise_loops_of_target() {
  static constexpr DepthwiseLoops kLoops = {convolve, correlate};
  return &kLoops;
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(depthwise_loops_of_target);

const DepthwiseLoops& depthwise_loops() {
  return *HWY_DYNAMIC_DISPATCH(depthwise_loops_of_target)();
}

}  // namespace emmex::backend::cpu
#endif
