// Pooling, with the channels across a vector.
// Included once for each target by vector_kernels.cc.

#if defined(EMMEX_VECTOR_POOLING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef EMMEX_VECTOR_POOLING_INL_H
#undef EMMEX_VECTOR_POOLING_INL_H
#else
#define EMMEX_VECTOR_POOLING_INL_H
#endif

#include <limits>

#include "backend/cpu/vector_kernels.h"
#include "backend/cpu/vector_lanes-inl.h"
#include "base/element.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

/// Calls body(channels, the window's offset in the data, its offset in the pooled result).
template <class Body>
HWY_INLINE void for_each_window(const WindowRun run, Body body) {
  for (std::int64_t window = 0; window < run.count; ++window) {
    for_each_vector(run.channels,
                    [&](auto at) HWY_ATTR { body(at, window * run.step, window * run.channels); });
  }
}

/// Returns the maximum, and tells `on_better` in which lanes each tap beats those before it.
template <class At, class T, class OnBetter>
HWY_INLINE Vector find_maximum(std::span<const std::int64_t> taps, At at, const T* data,
                               OnBetter on_better) {
  Vector best = as_floats(at.load(data + taps[0]));
  for (std::size_t i = 1; i < taps.size(); ++i) {
    const Vector x = as_floats(at.load(data + taps[i]));
    const auto is_better = hn::AndNot(hn::Le(x, best), hn::Eq(best, best));
    best = hn::IfThenElse(is_better, x, best);
    on_better(is_better, i);
  }
  return best;
}

inline void pool_sum(const WindowRun& run, const float* data, float* pooled) {
  for_each_window(run, [=](auto at, std::int64_t from, std::int64_t to) HWY_ATTR {
    Vector total = splat(0);
    for (const std::int64_t tap : run.taps) total += at.load(data + from + tap);
    at.store(total, pooled + to);
  });
}

inline void pool_max(const WindowRun& run, const float* data, float* pooled) {
  for_each_window(run, [=](auto at, std::int64_t from, std::int64_t to) HWY_ATTR {
    at.store(run.taps.empty() ? splat(std::numeric_limits<float>::lowest())
                              : find_maximum(run.taps, at, data + from, [](auto, auto) HWY_ATTR {}),
             pooled + to);
  });
}

template <class T>
void pool_byte_max(const WindowRun& given, const T* data, T* pooled) {
  const WindowRun run = given;  // Byte stores could alias the original.
  const hn::ScalableTag<T> bytes;
  for (std::int64_t window = 0; window < run.count; ++window) {
    for (std::int64_t first = 0; first < run.channels; first += 4 * kLanes) {
      const auto count = static_cast<std::size_t>(run.channels - first);
      auto best = hn::Set(bytes, std::numeric_limits<T>::lowest());
      for (const std::int64_t tap : run.taps)
        best = hn::Max(best, hn::LoadN(bytes, data + (window * run.step) + tap + first, count));
      hn::StoreN(best, bytes, pooled + (window * run.channels) + first, count);
    }
  }
}

inline void pool_bfloat16_max(const WindowRun& run, const hwy::bfloat16_t* data,
                              hwy::bfloat16_t* pooled) {
  const auto lowest = static_cast<float>(lowest_of(DType::kBfloat16));
  for_each_window(run, [=](auto at, std::int64_t from, std::int64_t to) HWY_ATTR {
    const Vector best = run.taps.empty()
                            ? splat(lowest)
                            : find_maximum(run.taps, at, data + from, [](auto, auto) HWY_ATTR {});
    at.store(hn::DemoteTo(hn::Rebind<hwy::bfloat16_t, Floats>(), best), pooled + to);
  });
}

inline void pool_low_precision_max(DType dtype, const WindowRun& run, const std::byte* data,
                                   std::byte* pooled) {
  const auto pool = [&]<class T>(void (*loop)(const WindowRun&, const T*, T*)) {
    loop(run, reinterpret_cast<const T*>(data), reinterpret_cast<T*>(pooled));
  };
  if (dtype == DType::kBfloat16) return pool(pool_bfloat16_max);
  dtype == DType::kInt8 ? pool(pool_byte_max<std::int8_t>) : pool(pool_byte_max<std::uint8_t>);
}

inline void pick_at_max(const WindowRun& run, const float* data, const float* values,
                        float* pooled) {
  for_each_window(run, [=](auto at, std::int64_t from, std::int64_t to) HWY_ATTR {
    Vector picked = splat(0);
    if (!run.taps.empty()) {
      picked = at.load(values + from + run.taps[0]);
      find_maximum(run.taps, at, data + from, [&](auto is_better, std::size_t i) HWY_ATTR {
        picked = hn::IfThenElse(is_better, at.load(values + from + run.taps[i]), picked);
      });
    }
    at.store(picked, pooled + to);
  });
}

inline void unpool_sum(const WindowRun& run, const float* pooled, float* target) {
  for_each_window(run, [=](auto at, std::int64_t to, std::int64_t from) HWY_ATTR {
    const Vector x = at.load(pooled + from);
    for (const std::int64_t tap : run.taps)
      at.store(at.load(target + to + tap) + x, target + to + tap);
  });
}

inline void unpool_max(const WindowRun& run, const float* pooled, const float* data,
                       float* target) {
  if (run.taps.empty()) return;
  const hn::RebindToUnsigned<Floats> indices;
  for_each_window(run, [=](auto at, std::int64_t to, std::int64_t from) HWY_ATTR {
    auto winner = hn::Zero(indices);
    find_maximum(run.taps, at, data + to, [&](auto is_better, std::size_t i) HWY_ATTR {
      winner = hn::IfThenElse(hn::RebindMask(indices, is_better), hn::Set(indices, i), winner);
    });
    const Vector x = at.load(pooled + from);
    for (std::size_t i = 0; i < run.taps.size(); ++i) {
      const auto won = hn::RebindMask(kFloats, hn::Eq(winner, hn::Set(indices, i)));
      float* const place = target + to + run.taps[i];
      at.store(at.load(place) + hn::IfThenElseZero(won, x), place);
    }
  });
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
