// The elementwise functions and reductions.
// Included once for each target by vector_kernels.cc.

#if defined(EMMEX_VECTOR_MAPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef EMMEX_VECTOR_MAPS_INL_H
#undef EMMEX_VECTOR_MAPS_INL_H
#else
#define EMMEX_VECTOR_MAPS_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>

#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <utility>

#include "backend/cpu/vector_activation-inl.h"
#include "backend/cpu/vector_kernels.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

using enum ir::Opcode;

inline constexpr float kLargest = std::numeric_limits<float>::max();

// Highway's functions hold over a range; lanes outside it, NaN included, go to the C library.
template <class Exact>
HWY_INLINE Vector patched(Vector x, float low, float high, Vector result, Exact exact) {
  const auto is_inside = hn::And(hn::Ge(x, splat(low)), hn::Le(x, splat(high)));
  if (HWY_LIKELY(hn::AllTrue(kFloats, is_inside))) return result;
  std::array<float, hn::MaxLanes(kFloats)> lanes{};
  hn::StoreU(x, kFloats, lanes.data());
  for (float& lane : lanes) lane = exact(lane);
  return hn::IfThenElse(is_inside, result, hn::LoadU(kFloats, lanes.data()));
}

HWY_INLINE Vector exponential(Vector x) {
  const Vector result = hn::Exp(kFloats, hn::Max(x, splat(-105)));
  return patched(x, -INFINITY, 88, result, ::expf);
}

// Near 0 it takes the Taylor series, since the tail would cancel.
HWY_INLINE Vector error_function(Vector x) {
  constexpr std::array<float, 8> kSeries = {-1.0F / 75600, 1.0F / 9360, -1.0F / 1320, 1.0F / 216,
                                            -1.0F / 42,    1.0F / 10,   -1.0F / 3,    1};
  const Vector square = x * x;
  const Vector near =
      x * splat(2 * std::numbers::inv_sqrtpi_v<float>) * polynomial(square, kSeries);
  const Vector far = splat(1) - error_tail(x);
  return hn::IfThenElse(hn::Lt(square, splat(0.5F)), near, hn::CopySign(far, x));
}

HWY_INLINE Vector power(Vector x, Vector y) {
  std::array<float, hn::MaxLanes(kFloats)> bases{};
  std::array<float, hn::MaxLanes(kFloats)> exponents{};
  if (hn::AllTrue(kFloats, hn::Eq(y, splat(2)))) return x * x;
  hn::StoreU(x, kFloats, bases.data());
  hn::StoreU(y, kFloats, exponents.data());
  for (std::size_t i = 0; i < bases.size(); ++i) bases[i] = std::pow(bases[i], exponents[i]);
  return hn::LoadU(kFloats, bases.data());
}

HWY_INLINE Vector number_of(hn::Mask<Floats> mask) { return hn::IfThenElseZero(mask, splat(1)); }

template <ir::Opcode kOp>
HWY_INLINE Vector compute(Vector x) {
  constexpr float kSmallest = std::numeric_limits<float>::min();
  const Vector zero = hn::Zero(kFloats);
  switch (kOp) {
    case kNegate:
      return hn::Neg(x);
    case kAbs:
      return hn::Abs(x);
    case kSign:
      return hn::IfThenElse(hn::Gt(hn::Abs(x), zero), hn::CopySign(splat(1), x), hn::Abs(x));
    case kRelu:
      return hn::IfThenZeroElse(hn::Lt(x, zero), x);
    case kFloor:
      return hn::Floor(x);
    case kCeil:
      return hn::Ceil(x);
    case kTrunc:
      return hn::Trunc(x);
    case kSqrt:
      return hn::Sqrt(x);
    case kExp:
      return exponential(x);
    case kExpm1:
      return patched(x, -100, 88, hn::Expm1(kFloats, x), ::expm1f);
    case kLog:
      return patched(x, kSmallest, kLargest, hn::Log(kFloats, x), ::logf);
    case kLog1p:
      return patched(x, -0.999F, 1e30F, hn::Log1p(kFloats, x), ::log1pf);
    case kSin:
      return patched(x, -1000, 1000, hn::Sin(kFloats, x), ::sinf);
    case kCos:
      return patched(x, -1000, 1000, hn::Cos(kFloats, x), ::cosf);
    case kTanh:
      return hyperbolic_tangent(x);
    case kErf:
      return error_function(x);
    case kSigmoid:
      return logistic(x);
    default:
      return x;
  }
}

template <ir::Opcode kOp>
HWY_INLINE Vector compute(Vector x, Vector y) {
  switch (kOp) {
    case kAdd:
      return x + y;
    case kSubtract:
      return x - y;
    case kMultiply:
      return x * y;
    case kDivide:
      return x / y;
    case kPower:
      return power(x, y);
    case kMaximum:
      return hn::IfThenElse(hn::Or(hn::Gt(x, y), hn::IsNaN(x)), x, y);
    case kMinimum:
      return hn::IfThenElse(hn::Or(hn::Lt(x, y), hn::IsNaN(x)), x, y);
    case kEqual:
      return number_of(hn::Eq(x, y));
    case kNotEqual:
      return number_of(hn::Not(hn::Eq(x, y)));
    case kLess:
      return number_of(hn::Lt(x, y));
    default:
      return number_of(hn::Le(x, y));
  }
}

HWY_INLINE Vector chosen(Vector condition, Vector x, Vector y) {
  return hn::IfThenElse(hn::Eq(condition, splat(0)), y, x);
}

template <ir::Opcode kOp>
void map_loop(const float* x, const float* y, const float* z, float* target, std::int64_t count) {
  for_each_vector(count, [=](auto at) HWY_ATTR {
    if constexpr (ir::arity_of(kOp) == 1) {
      at.store(compute<kOp>(at.load(x)), target);
    } else if constexpr (ir::arity_of(kOp) == 2) {
      at.store(compute<kOp>(at.load(x), at.load(y)), target);
    } else {
      at.store(chosen(at.load(x), at.load(y), at.load(z)), target);
    }
  });
}

template <int... kOps>
constexpr std::array<MapLoop, sizeof...(kOps)> map_loops(std::integer_sequence<int, kOps...>) {
  return {map_loop<static_cast<ir::Opcode>(kOps)>...};
}

template <ir::Opcode kOp>
float reduce_loop(const float* x, std::int64_t count) {
  const Vector neutral = splat(kOp == kAdd ? 0 : kOp == kMultiply ? 1 : x[0]);
  const auto lanes = static_cast<std::int64_t>(hn::Lanes(kFloats));
  Vector total = neutral;
  std::int64_t first = 0;
  for (; first + lanes <= count; first += lanes) {
    total = compute<kOp>(total, hn::LoadU(kFloats, x + first));
  }
  total = compute<kOp>(total, hn::LoadNOr(neutral, kFloats, x + first, count - first));
  if constexpr (kOp == kAdd) return hn::ReduceSum(kFloats, total);
  for (std::int64_t half = lanes / 2; half > 0; half /= 2) {
    total = compute<kOp>(total, hn::SlideDownLanes(kFloats, total, half));
  }
  return hn::GetLane(total);
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
