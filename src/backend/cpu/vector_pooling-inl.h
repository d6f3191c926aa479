// Pooling, with the channels across a vector.
// Included once for each target by vector_kernels.cc.

#if defined(EMMEX_VECTOR_POOLING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef EMMEX_VECTOR_POOLING_INL_H
#undef EMMEX_VECTOR_POOLING_INL_H
#else
#define EMMEX_VECTOR_POOLING_INL_H
#endif

#include "backend/cpu/vector_kernels.h"
#include "backend/cpu/vector_lanes-inl.h"
#include "ir/numerics.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

/// Calls body(channels, the window's offset in the data, its offset in the pooled result).
template <class Lane, class Body>
HWY_INLINE void for_each_window(const WindowRun run, Body body) {
  for (std::int64_t window = 0; window < run.count; ++window) {
    for_each_vector<Lane>(run.channels, [&](auto at) HWY_ATTR {
      body(at, window * run.step, window * run.channels);
    });
  }
}

// The elements are T, and the vectors have lanes of Lane.
template <class T, class Lane = T>
struct Pooling {
  static constexpr hn::ScalableTag<Lane> kTag{};
  using V = hn::Vec<hn::ScalableTag<Lane>>;

  /// Returns the maximum, and tells `on_better` in which lanes each tap beats those before it.
  template <class At, class OnBetter>
  static HWY_INLINE V find_maximum(std::span<const std::int64_t> taps, At at, const T* data,
                                   OnBetter on_better) {
    const auto tap = [&](std::size_t i) HWY_ATTR {
      if constexpr (std::is_same_v<T, Lane>) {
        return at.load(data + taps[i]);
      } else {
        return as_floats(at.load(data + taps[i]));
      }
    };
    V best = tap(0);
    V total = best;
    on_better(hn::FirstN(kTag, kLanesOf<Lane>), 0);
    for (std::size_t i = 1; i < taps.size(); ++i) {
      const V x = tap(i);
      on_better(hn::Gt(x, best), i);
      best = hn::Max(x, best);
      if constexpr (hwy::IsFloat<Lane>()) total += x;
    }
    if (hn::AllTrue(kTag, hn::Eq(total, total))) return best;
    // The first NaN wins.
    for (std::size_t i = taps.size(); i-- > 0;) {
      const V x = tap(i);
      on_better(hn::Not(hn::Eq(x, x)), i);
      best = hn::IfThenElse(hn::Not(hn::Eq(x, x)), x, best);
    }
    return best;
  }

  static void sum(const WindowRun& run, const void* data, const void* /*second*/, void* pooled) {
    for_each_window<Lane>(run, [=](auto at, std::int64_t from, std::int64_t to) HWY_ATTR {
      V total = hn::Zero(kTag);
      for (const std::int64_t tap : run.taps)
        total += at.load(static_cast<const T*>(data) + from + tap);
      at.store(total, static_cast<T*>(pooled) + to);
    });
  }

  static void max(const WindowRun& run, const void* data, const void* /*second*/, void* pooled) {
    for_each_window<Lane>(run, [=](auto at, std::int64_t from, std::int64_t to) HWY_ATTR {
      const V best = run.taps.empty()
                         ? hn::Set(kTag, static_cast<Lane>(run.lowest))
                         : find_maximum(run.taps, at, static_cast<const T*>(data) + from,
                                        [](auto, auto) HWY_ATTR {});
      if constexpr (std::is_same_v<T, Lane>) {
        at.store(best, static_cast<T*>(pooled) + to);
      } else {
        at.store(hn::DemoteTo(hn::Rebind<T, Floats>(), best), static_cast<T*>(pooled) + to);
      }
    });
  }

  static void pick_at_max(const WindowRun& run, const void* data, const void* values,
                          void* pooled) {
    for_each_window<Lane>(run, [=](auto at, std::int64_t from, std::int64_t to) HWY_ATTR {
      const T* const choices = static_cast<const T*>(values) + from;
      V picked = hn::Zero(kTag);
      if (!run.taps.empty()) {
        find_maximum(run.taps, at, static_cast<const T*>(data) + from,
                     [&](auto is_better, std::size_t i) HWY_ATTR {
                       picked = hn::IfThenElse(is_better, at.load(choices + run.taps[i]), picked);
                     });
      }
      at.store(picked, static_cast<T*>(pooled) + to);
    });
  }

  static void unpool_sum(const WindowRun& run, const void* pooled, const void* /*second*/,
                         void* target) {
    for_each_window<Lane>(run, [=](auto at, std::int64_t to, std::int64_t from) HWY_ATTR {
      const V x = at.load(static_cast<const T*>(pooled) + from);
      for (const std::int64_t tap : run.taps) {
        T* const place = static_cast<T*>(target) + to + tap;
        at.store(at.load(place) + x, place);
      }
    });
  }

  static void unpool_max(const WindowRun& run, const void* pooled, const void* data, void* target) {
    if (run.taps.empty()) return;
    const hn::RebindToUnsigned<hn::ScalableTag<Lane>> indices;
    for_each_window<Lane>(run, [=](auto at, std::int64_t to, std::int64_t from) HWY_ATTR {
      auto winner = hn::Zero(indices);
      find_maximum(run.taps, at, static_cast<const T*>(data) + to,
                   [&](auto is_better, std::size_t i) HWY_ATTR {
                     winner = hn::IfThenElse(hn::RebindMask(indices, is_better),
                                             hn::Set(indices, i), winner);
                   });
      const V x = at.load(static_cast<const T*>(pooled) + from);
      for (std::size_t i = 0; i < run.taps.size(); ++i) {
        const auto won = hn::RebindMask(kTag, hn::Eq(winner, hn::Set(indices, i)));
        T* const place = static_cast<T*>(target) + to + run.taps[i];
        at.store(at.load(place) + hn::IfThenElseZero(won, x), place);
      }
    });
  }

  static constexpr PoolLoops all(PoolLoop norm = nullptr) {
    return {sum, max, pick_at_max, unpool_sum, unpool_max, norm};
  }
};

// As ir::root_of_squares, but only a vector that has a sum out of range is summed again.
inline void window_norm(const WindowRun& run, const void* data, const void* /*second*/,
                        void* pooled) {
  constexpr ir::SquareRange kRange = ir::square_range(DType::kFloat32);
  const float least = run.epsilon * run.divisor >= kRange.small.limit ? 0 : kRange.small.limit;
  const float inverse = 1 / run.divisor;
  for_each_window<float>(run, [=](auto at, std::int64_t from, std::int64_t to) HWY_ATTR {
    // Under AddressSanitizer, Clang misaligns a vector that is passed by value.
    const auto squares = [&](const Vector& scale) HWY_ATTR {
      Vector total = splat(0);
      for (const std::int64_t tap : run.taps) {
        const Vector x = at.load(static_cast<const float*>(data) + from + tap) * scale;
        total = hn::MulAdd(x, x, total);
      }
      return total;
    };
    const Vector factor = splat(inverse);
    const Vector plain = squares(splat(1));
    const auto is_small = hn::Lt(plain, splat(least));
    const auto is_large = hn::Gt(plain, splat(kRange.large.limit));
    if (hn::AllFalse(kFloats, hn::Or(is_small, is_large)))
      return at.store(hn::Sqrt(hn::MulAdd(plain, factor, splat(run.epsilon))),
                      static_cast<float*>(pooled) + to);
    const Vector scale =
        hn::IfThenElse(is_small, splat(kRange.small.scale),
                       hn::IfThenElse(is_large, splat(kRange.large.scale), splat(1)));
    at.store(
        hn::Sqrt(hn::MulAdd(squares(scale), factor, splat(run.epsilon) * scale * scale)) / scale,
        static_cast<float*>(pooled) + to);
  });
}

inline PoolLoops pool_loops(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return Pooling<float>::all(window_norm);
    case DType::kFloat64:
      return Pooling<double>::all();
    case DType::kInt64:
      return Pooling<std::int64_t>::all();
    case DType::kUint64:
      return Pooling<std::uint64_t>::all();
    case DType::kInt8:
      return {.max = Pooling<std::int8_t>::max};
    case DType::kUint8:
      return {.max = Pooling<std::uint8_t>::max};
    case DType::kBfloat16:
      return {.max = Pooling<hwy::bfloat16_t, float>::max};
    default:
      return {};
  }
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
