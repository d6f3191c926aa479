// Conversions between any two dtypes. A pair that has no loop of its own goes through a third.

#include <algorithm>
#include <array>
#include <cstring>

#include "backend/cpu/element_loops.h"
#include "backend/cpu/vector_targets.h"
#include "base/element.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/conversion_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/highway.h>

#include "backend/cpu/vector_elementwise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

using enum DType;
using hwy::MakeUnsigned;

// Without an instruction for it, Highway's float16 loses infinities and NaN.
constexpr bool kHasFloat16 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

// Floats become int32 and int64 with saturation, and NaN as 0.
struct Convert {
  template <class D, class V>
  static HWY_INLINE hn::Vec<D> of(D to, V x) {
    using From = hn::TFromV<V>;
    using To = hn::TFromD<D>;
    if constexpr (hwy::IsFloat<From>() && hwy::IsInteger<To>())
      x = hn::IfThenZeroElse(hn::IsNaN(x), x);
    if constexpr (hwy::IsInteger<From>() && sizeof(From) < 4 && hwy::IsFloat<To>()) {
      return of(to, hn::PromoteTo(hn::Rebind<std::int32_t, D>(), x));
    } else if constexpr (sizeof(From) == sizeof(To)) {
      return hn::ConvertTo(to, x);
    } else if constexpr (sizeof(From) < sizeof(To)) {
      return hn::PromoteTo(to, x);
    } else if constexpr (hwy::IsInteger<From>() && hwy::IsInteger<To>()) {
      return hn::TruncateTo(to, x);
    } else {
      return hn::DemoteTo(to, x);
    }
  }
};

// Before AVX-512 the exact way takes a dozen steps, which most numbers don't need.
struct FromInt64 {
  template <class D, class V>
  static HWY_INLINE hn::Vec<D> of(D to, V x) {
    const hn::DFromV<V> from;
    const hn::RebindToUnsigned<decltype(from)> bits;
    const auto shifted = hn::BitCast(bits, hn::Add(x, hn::Set(from, std::int64_t{1} << 31)));
    if (!hn::AllTrue(bits, hn::Eq(hn::ShiftRight<32>(shifted), hn::Zero(bits))))
      return Convert::of(to, x);
    const auto low = hn::TruncateTo(hn::Rebind<std::uint32_t, D>(), hn::BitCast(bits, x));
    return Convert::of(to, hn::BitCast(hn::Rebind<std::int32_t, D>(), low));
  }
};

// To 0 and 1.
struct IsNotZero {
  template <class D, class V>
  static HWY_INLINE hn::Vec<D> of(D to, V x) {
    const hn::DFromV<V> from;
    const hn::RebindToUnsigned<decltype(from)> bits;
    const auto is_zero = hn::RebindMask(bits, hn::Eq(x, hn::Zero(from)));
    const auto flag = hn::IfThenZeroElse(is_zero, hn::Set(bits, 1));
    if constexpr (std::is_same_v<hn::TFromD<D>, hn::TFromD<decltype(bits)>>) {
      return flag;
    } else {
      return Convert::of(to, flag);
    }
  }
};

// A float64 as a float32 whose last bit is set if any was lost, so that it rounds to 16 bits as
// the float64 would.
struct RoundToOdd {
  template <class D, class V>
  static HWY_INLINE hn::Vec<D> of(D to, V x) {
    const hn::DFromV<V> from;
    const hn::RebindToUnsigned<decltype(from)> bits;
    const auto lost = hn::Set(bits, (std::uint64_t{1} << 29) - 1);
    const auto given = hn::BitCast(bits, x);
    const auto odd = hn::AndNot(lost, hn::Or(given, hn::Add(hn::And(given, lost), lost)));
    return hn::DemoteTo(to, hn::BitCast(from, odd));
  }
};

// Every comparison of float32 ends with this. Four vectors pack into one for as little as one does.
void floats_to_bools(const void* x, const void* /*y*/, const void* /*z*/, void* target,
                     std::int64_t count) {
  const hn::RebindToSigned<Floats> words;
  const hn::Repartition<std::int16_t, Floats> halves;
  const hn::Repartition<std::int8_t, Floats> bytes;
  const auto* const source = static_cast<const float*>(x);
  auto* const flags = static_cast<std::int8_t*>(target);
  const auto zeros_from = [&](std::int64_t i) HWY_ATTR {
    const auto at = [&](std::int64_t k) HWY_ATTR {
      return hn::BitCast(
          words, hn::VecFromMask(kFloats, hn::Eq(hn::LoadU(kFloats, source + k), splat(0))));
    };
    return hn::OrderedDemote2To(halves, at(i), at(i + kLanes));
  };
  std::int64_t i = 0;
  for (; i + (4 * kLanes) <= count; i += 4 * kLanes) {
    const auto is_zero = hn::OrderedDemote2To(bytes, zeros_from(i), zeros_from(i + (2 * kLanes)));
    hn::StoreU(hn::AndNot(is_zero, hn::Set(bytes, 1)), bytes, flags + i);
  }
  elementwise<IsNotZero, 1, float, std::uint8_t>(source + i, nullptr, nullptr, flags + i,
                                                 count - i);
}

template <class From, class To>
constexpr MapLoop kConvert = elementwise<Convert, 1, From, To>;

template <class From, class To>
constexpr MapLoop integer_loop() {
  if constexpr (sizeof(From) == sizeof(To)) {
    return nullptr;
  } else if constexpr (sizeof(From) > sizeof(To)) {
    return kConvert<MakeUnsigned<From>, MakeUnsigned<To>>;
  } else {
    return kConvert<
        From, std::conditional_t<hwy::IsSigned<From>(), hwy::MakeSigned<To>, MakeUnsigned<To>>>;
  }
}

// Null if the pair has none.
MapLoop direct_loop(DType from, DType to) {
  if (from == kFloat16 || from == kBfloat16) {
    if (to != kFloat32) return nullptr;
    return from == kFloat16 ? kConvert<hwy::float16_t, float> : kConvert<hwy::bfloat16_t, float>;
  }
  if (to == kFloat16 || to == kBfloat16) {
    if (from != kFloat32) return nullptr;
    return to == kFloat16 ? kConvert<float, hwy::float16_t> : kConvert<float, hwy::bfloat16_t>;
  }
  if (from == kBool && to == kFloat32) return elementwise<IsNotZero, 1, std::uint8_t, float>;
  if (from == kBool) return to == kUint8 ? elementwise<IsNotZero, 1, std::uint8_t> : nullptr;
  if (from == kFloat32 || from == kFloat64) {
    const bool is_single = from == kFloat32;
    if (to == kBool)
      return is_single ? floats_to_bools : elementwise<IsNotZero, 1, double, std::uint8_t>;
    if (!is_floating(to)) return nullptr;
    return is_single ? kConvert<float, double> : kConvert<double, float>;
  }
  if (from == kInt64 && to == kFloat32) return elementwise<FromInt64, 1, std::int64_t, float>;
  return visit_integer(from, [to]<class From>() -> MapLoop {
    if (to == kBool) return elementwise<IsNotZero, 1, MakeUnsigned<From>, std::uint8_t>;
    if (to == kFloat32) return kConvert<From, float>;
    if (to == kFloat64) return kConvert<From, double>;
    return visit_integer(to, []<class To>() { return integer_loop<From, To>(); });
  });
}

// Returns false if an element is NaN or too large, which leaves the target undefined.
template <class T>
bool to_int32(const T* source, std::int32_t* target, std::int64_t count) {
  const hn::ScalableTag<T> d;
  const hn::Rebind<std::int32_t, decltype(d)> whole;
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(d));
  auto fits = hn::Eq(hn::Zero(d), hn::Zero(d));
  for (std::int64_t i = 0; i < count; i += lanes) {
    const auto x =
        i + lanes <= count ? hn::LoadU(d, source + i) : hn::LoadN(d, source + i, count - i);
    fits = hn::And(fits, hn::Lt(hn::Abs(x), hn::Set(d, 0x1p31)));
    if constexpr (sizeof(T) == 4) {
      hn::StoreU(hn::ConvertInRangeTo(whole, x), whole, target + i);
    } else {
      hn::StoreU(hn::DemoteInRangeTo(whole, x), whole, target + i);
    }
  }
  return hn::AllTrue(d, fits);
}

constexpr std::int64_t kPiece = 512;

void convert_one_by_one(DType from, const std::byte* source, DType to, std::byte* target,
                        std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    convert_element(from, source + (i * size_of(from)), to, target + (i * size_of(to)));
}

void convert_piece(DType from, const std::byte* source, DType to, std::byte* target,
                   std::int64_t count) {
  alignas(64) std::array<double, kPiece> buffer;
  const auto through = [&](DType between) {
    convert(from, source, between, buffer.data(), count);
    convert(between, buffer.data(), to, target, count);
  };
  if (from == kBool) return through(kUint8);
  if (working_dtype(from) != from) return through(kFloat32);
  if (from == kFloat64 && is_floating(to)) {
    elementwise<RoundToOdd, 1, double, float>(source, nullptr, nullptr, buffer.data(), count);
    return convert(kFloat32, buffer.data(), to, target, count);
  }
  if (is_floating(to)) return through(size_of(from) < 4 ? kFloat32 : kFloat64);
  auto* const whole = reinterpret_cast<std::int32_t*>(buffer.data());
  if (from == kFloat32 ? to_int32(reinterpret_cast<const float*>(source), whole, count)
                       : to_int32(reinterpret_cast<const double*>(source), whole, count))
    return convert(kInt32, whole, to, target, count);
  if (to == kUint64) return convert_one_by_one(from, source, to, target, count);
  if (from == kFloat64 && to == kInt64)
    return kConvert<double, std::int64_t>(source, nullptr, nullptr, target, count);
  through(from == kFloat32 ? kFloat64 : kInt64);
}

}  // namespace

void convert_on_target(DType from, const std::byte* source, DType to, std::byte* target,
                       std::int64_t count) {
  const auto is_integer = [](DType dtype) { return dtype != kBool && !is_floating(dtype); };
  if (from == to || (is_integer(from) && is_integer(to) && size_of(from) == size_of(to))) {
    std::memmove(target, source, count * size_of(to));
  } else if (!kHasFloat16 && (from == kFloat16 || to == kFloat16)) {
    convert_one_by_one(from, source, to, target, count);
  } else if (const MapLoop loop = direct_loop(from, to)) {
    loop(source, nullptr, nullptr, target, count);
  } else {
    for (std::int64_t i = 0; i < count; i += kPiece) {
      convert_piece(from, source + (i * size_of(from)), to, target + (i * size_of(to)),
                    std::min(kPiece, count - i));
    }
  }
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(convert_on_target);

void convert(DType from, const void* source, DType to, void* target, std::int64_t count) {
  if (count == 0) return;
  HWY_DYNAMIC_DISPATCH(convert_on_target)(from, static_cast<const std::byte*>(source), to,
                                          static_cast<std::byte*>(target), count);
}

}  // namespace emmex::backend::cpu
#endif
