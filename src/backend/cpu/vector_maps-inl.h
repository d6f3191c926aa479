// The cheap elementwise functions, on vectors of any type.
// Included once for each target.

#if defined(EMMEX_VECTOR_MAPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef EMMEX_VECTOR_MAPS_INL_H
#undef EMMEX_VECTOR_MAPS_INL_H
#else
#define EMMEX_VECTOR_MAPS_INL_H
#endif

#include "backend/cpu/vector_lanes-inl.h"
#include "ir/primitives.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

using enum ir::Opcode;

template <ir::Opcode kOp, class V>
HWY_INLINE V compute(V x) {
  using T = hn::TFromV<V>;
  const hn::DFromV<V> d;
  const hn::RebindToSigned<decltype(d)> with_sign;
  const V zero = hn::Zero(d);
  const V one = hn::Set(d, 1);
  if constexpr (kOp == kNegate && hwy::IsFloat<T>()) {
    return hn::Neg(x);
  } else if constexpr (kOp == kNegate) {
    return hn::BitCast(d, hn::Neg(hn::BitCast(with_sign, x)));
  } else if constexpr (kOp == kAbs && hwy::IsSigned<T>()) {
    return hn::Abs(x);
  } else if constexpr (kOp == kSign && hwy::IsFloat<T>()) {
    return hn::IfThenElse(hn::Gt(hn::Abs(x), zero), hn::CopySign(one, x), hn::Abs(x));
  } else if constexpr (kOp == kSign) {
    return hn::IfThenElse(hn::Lt(x, zero), hn::Not(zero), hn::Min(x, one));
  } else if constexpr (kOp == kRelu) {
    return hn::IfThenZeroElse(hn::Lt(x, zero), x);
  } else if constexpr (kOp == kFloor && hwy::IsFloat<T>()) {
    return hn::Floor(x);
  } else if constexpr (kOp == kCeil && hwy::IsFloat<T>()) {
    return hn::Ceil(x);
  } else if constexpr (kOp == kTrunc && hwy::IsFloat<T>()) {
    return hn::Trunc(x);
  } else if constexpr (kOp == kSqrt) {
    return hn::Sqrt(x);
  } else {
    return x;
  }
}

template <ir::Opcode kOp, class V>
HWY_INLINE V compute(V x, V y) {
  constexpr bool kIsFloat = hwy::IsFloat<hn::TFromV<V>>();
  const V one = hn::Set(hn::DFromV<V>(), 1);
  if constexpr (kOp == kAdd) {
    return hn::Add(x, y);
  } else if constexpr (kOp == kSubtract) {
    return hn::Sub(x, y);
  } else if constexpr (kOp == kMultiply) {
    return hn::Mul(x, y);
  } else if constexpr (kOp == kDivide) {
    return hn::Div(x, y);
  } else if constexpr ((kOp == kMaximum || kOp == kMinimum) && kIsFloat) {
    const auto wins = kOp == kMaximum ? hn::Gt(x, y) : hn::Lt(x, y);
    return hn::IfThenElse(hn::Or(wins, hn::IsNaN(x)), x, y);
  } else if constexpr (kOp == kMaximum) {
    return hn::Max(x, y);
  } else if constexpr (kOp == kMinimum) {
    return hn::Min(x, y);
  } else if constexpr (kOp == kAnd) {
    return hn::And(x, y);
  } else if constexpr (kOp == kOr) {
    return hn::Or(x, y);
  } else if constexpr (kOp == kXor) {
    return hn::Xor(x, y);
  } else if constexpr (kOp == kEqual) {
    return hn::IfThenElseZero(hn::Eq(x, y), one);
  } else if constexpr (kOp == kNotEqual) {
    return hn::IfThenZeroElse(hn::Eq(x, y), one);
  } else if constexpr (kOp == kLess) {
    return hn::IfThenElseZero(hn::Lt(x, y), one);
  } else {
    static_assert(kOp == kLessEqual);
    return hn::IfThenElseZero(hn::Le(x, y), one);
  }
}

template <ir::Opcode kOp, class V>
HWY_INLINE V compute(V condition, V x, V y) {
  static_assert(kOp == kSelect);
  return hn::IfThenElse(hn::Eq(condition, hn::Zero(hn::DFromV<V>())), y, x);
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
