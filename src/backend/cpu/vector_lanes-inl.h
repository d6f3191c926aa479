// Whole and partial vectors under one interface.
// Included once for each target.

#if defined(EMMEX_VECTOR_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef EMMEX_VECTOR_LANES_INL_H
#undef EMMEX_VECTOR_LANES_INL_H
#else
#define EMMEX_VECTOR_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <cstdint>
#include <type_traits>

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;
inline constexpr std::int64_t kLanes = hn::MaxLanes(kFloats);
template <class T>
inline constexpr std::int64_t kLanesOf = hn::MaxLanes(hn::ScalableTag<T>());
inline constexpr std::int64_t kLineBytes = 64;

HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }

// Prefetch into L1, and into L2. Neither faults on an invalid address.
HWY_INLINE void prefetch_near(const void* address) { __builtin_prefetch(address, 0, 3); }
HWY_INLINE void prefetch_far(const void* address) { __builtin_prefetch(address, 0, 2); }

/// Keeps the compiler from working out an offset for each unrolled step, and spilling them.
HWY_INLINE void keep_apart(const float*& first, const float*& second, const float*& third) {
  asm("" : "+r"(first), "+r"(second), "+r"(third));
}

/// Keeps an address in a register, where the compiler would add it up anew from its parts.
template <class T>
HWY_INLINE void keep_whole(const T*& address) {
  asm("" : "+r"(address));
}

/// Stores the lanes that fall before `end`. A whole store is much faster than a partial one.
template <class T, class V>
HWY_INLINE void store_before(const T* end, V vector, T* target) {
  if (end - target >= kLanesOf<T>) return hn::StoreU(vector, hn::DFromV<V>(), target);
  hn::StoreN(vector, hn::DFromV<V>(), target, end - target);
}

template <class T>
HWY_INLINE T dot_product(const T* x, const T* y, std::int64_t count) {
  const hn::ScalableTag<T> d;
  std::array sums = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
  std::int64_t i = 0;
  while (i + (4 * kLanesOf<T>) <= count) {
    HWY_UNROLL(4)
    for (auto& sum : sums) {
      sum = hn::MulAdd(hn::LoadU(d, x + i), hn::LoadU(d, y + i), sum);
      i += kLanesOf<T>;
    }
  }
  for (; i < count; i += kLanesOf<T>)
    sums[0] = hn::MulAdd(hn::LoadN(d, x + i, count - i), hn::LoadN(d, y + i, count - i), sums[0]);
  return hn::ReduceSum(d, (sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/// sum + x * y. Left to itself, GCC moves running sums between registers, and spills some on the
/// way.
HWY_INLINE Vector accumulated(Vector sum, Vector x, Vector y) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  auto raw = sum.raw;
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(x.raw), "v"(y.raw));
  return {raw};
#else
  return hn::MulAdd(x, y, sum);
#endif
}

/// Converts a vector of as many lanes, of any type of up to 32 bits.
template <class V>
HWY_INLINE Vector as_floats(V x) {
  using T = hn::TFromV<V>;
  if constexpr (std::is_same_v<T, float>) {
    return x;
  } else if constexpr (hwy::IsSpecialFloat<T>()) {
    return hn::PromoteTo(kFloats, x);
  } else if constexpr (sizeof(T) == 4) {
    return hn::ConvertTo(kFloats, x);
  } else {
    return hn::ConvertTo(kFloats, hn::PromoteTo(hn::RebindToSigned<Floats>(), x));
  }
}

/// As many elements as a vector has lanes of that type.
template <class Lane>
struct WholeVectorOf {
  std::int64_t first;

  template <class T>
  HWY_INLINE auto load(const T* data) const {
    return hn::LoadU(hn::Rebind<T, hn::ScalableTag<Lane>>(), data + first);
  }
  template <class V, class T>
  HWY_INLINE void store(V vector, T* data) const {
    hn::StoreU(vector, hn::DFromV<V>(), data + first);
  }
};

template <class Lane>
struct PartialVectorOf {
  std::int64_t first;
  std::size_t count;

  template <class T>
  HWY_INLINE auto load(const T* data) const {
    return hn::LoadN(hn::Rebind<T, hn::ScalableTag<Lane>>(), data + first, count);
  }
  template <class V, class T>
  HWY_INLINE void store(V vector, T* data) const {
    hn::StoreN(vector, hn::DFromV<V>(), data + first, count);
  }
};

using WholeVector = WholeVectorOf<float>;
using PartialVector = PartialVectorOf<float>;

/// Calls `body` with a whole vector for each that fits, then with a partial one for the rest.
template <class Lane = float, class Body>
HWY_INLINE void for_each_vector(std::int64_t count, Body body) {
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(hn::ScalableTag<Lane>()));
  std::int64_t first = 0;
  for (; first + lanes <= count; first += lanes) body(WholeVectorOf<Lane>{first});
  if (first < count) body(PartialVectorOf<Lane>{first, static_cast<std::size_t>(count - first)});
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
