// Whole and partial vectors under one interface.
// Included once for each target by vector_kernels.cc.

#if defined(EMMEX_VECTOR_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef EMMEX_VECTOR_LANES_INL_H
#undef EMMEX_VECTOR_LANES_INL_H
#else
#define EMMEX_VECTOR_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats kFloats;

HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }

struct WholeVector {
  std::int64_t first;

  template <class T>
  HWY_INLINE auto load(const T* data) const {
    return hn::LoadU(hn::Rebind<T, Floats>(), data + first);
  }
  template <class V, class T>
  HWY_INLINE void store(V vector, T* data) const {
    hn::StoreU(vector, hn::Rebind<T, Floats>(), data + first);
  }
};

struct PartialVector {
  std::int64_t first;
  std::size_t count;

  template <class T>
  HWY_INLINE auto load(const T* data) const {
    return hn::LoadN(hn::Rebind<T, Floats>(), data + first, count);
  }
  template <class V, class T>
  HWY_INLINE void store(V vector, T* data) const {
    hn::StoreN(vector, hn::Rebind<T, Floats>(), data + first, count);
  }
};

/// Calls `body` with a WholeVector for each that fits, then with a PartialVector for the rest.
template <class Body>
HWY_INLINE void for_each_vector(std::int64_t count, Body body) {
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(kFloats));
  std::int64_t first = 0;
  for (; first + lanes <= count; first += lanes) body(WholeVector{first});
  if (first < count) body(PartialVector{first, static_cast<std::size_t>(count - first)});
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
