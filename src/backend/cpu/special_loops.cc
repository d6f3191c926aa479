// The transcendental functions of float32 and float64, on vectors. Each formula holds over a range,
// and lanes outside it, NaN included, go to special_function(). The common functions of float32
// have formulas in float32. The others are computed in float64 and rounded, so that log2(8) is 3.

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <utility>

#include "backend/cpu/element_loops.h"
#include "backend/cpu/vector_targets.h"
#include "backend/special_functions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backend/cpu/special_loops.cc"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
// foreach_target.h must come first.
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include "backend/cpu/vector_activation-inl.h"
#include "backend/cpu/vector_elementwise-inl.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {
namespace {

using enum ir::Opcode;
using Doubles = hn::ScalableTag<double>;
using Wide = hn::Vec<Doubles>;
constexpr Doubles kDoubles;

template <class V>
struct Attempt {
  V value;
  hn::Mask<hn::DFromV<V>> holds;
};

template <class V>
HWY_INLINE auto within(V x, double low, double high) {
  const hn::DFromV<V> d;
  return hn::And(hn::Ge(x, hn::Set(d, low)), hn::Le(x, hn::Set(d, high)));
}

template <class V>
HWY_NOINLINE V patched(ir::Opcode op, V x, V y, Attempt<V> attempt) {
  const hn::DFromV<V> d;
  std::array<std::array<hn::TFromV<V>, hn::MaxLanes(d)>, 4> lanes;
  auto& [xs, ys, values, fails] = lanes;
  hn::StoreU(x, d, xs.data());
  hn::StoreU(y, d, ys.data());
  hn::StoreU(attempt.value, d, values.data());
  hn::StoreU(hn::IfThenZeroElse(attempt.holds, hn::Set(d, 1)), d, fails.data());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (fails[i] != 0) values[i] = static_cast<hn::TFromV<V>>(special_function(op, xs[i], ys[i]));
  }
  return hn::LoadU(d, values.data());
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

// For a normal, positive x. Highway's takes three times as long, for its division and its
// denormals.
HWY_INLINE Vector logarithm(Vector x) {
  // The Chebyshev fit of (log(1 + f) - f + f^2 / 2) / f^3, for 1 + f from sqrt(1/2) to sqrt(2).
  constexpr std::array<float, 8> kFit = {-0.0790274377F, 0.126223198F, -0.129981838F, 0.142144959F,
                                         -0.166412815F,  0.200010451F, -0.250003064F, 0.333333307F};
  const hn::RebindToSigned<Floats> words;
  const auto bits = hn::BitCast(words, x);
  const auto power =
      hn::ShiftRight<23>(bits - hn::BitCast(words, splat(std::numbers::sqrt2_v<float> / 2)));
  const Vector f = hn::BitCast(kFloats, bits - hn::ShiftLeft<23>(power)) - splat(1);
  const Vector near = hn::MulAdd(f * f, hn::MulAdd(f, polynomial(f, kFit), splat(-0.5F)), f);
  return hn::MulAdd(hn::ConvertTo(kFloats, power), splat(std::numbers::ln2_v<float>), near);
}

template <ir::Opcode kOp>
HWY_INLINE Attempt<Vector> attempt(Vector x, Vector /*y*/) {
  using Limits = std::numeric_limits<float>;
  const auto always = hn::Eq(splat(0), splat(0));
  switch (kOp) {
    case kExp:
      // The formula holds up to 88, but gives 0 for the denormal results.
      return {exp_of_negative(x), hn::Or(within(x, -87, 88), hn::Lt(x, splat(-104)))};
    case kExpm1:
      return {hn::Expm1(kFloats, x), within(x, -100, 88)};
    case kLog:
      return {logarithm(x), within(x, Limits::min(), Limits::max())};
    case kLog1p: {
      const Vector sum = splat(1) + x;  // The second term makes up for its rounding.
      return {hn::CopySign(logarithm(sum) + ((x - (sum - splat(1))) / sum), x),
              within(x, -0.999, 1e30)};
    }
    case kSin:
      return {hn::Sin(kFloats, x), within(x, -1000, 1000)};
    case kCos:
      return {hn::Cos(kFloats, x), within(x, -1000, 1000)};
    case kTanh:
      return {hyperbolic_tangent(x), always};
    case kErf:
      return {error_function(x), always};
    default:
      return {logistic(x), always};
  }
}

HWY_INLINE Wide wide(double value) { return hn::Set(kDoubles, value); }
HWY_INLINE auto is_positive(Wide x) { return within(x, 1e-300, 1e300); }
// Many formulas need these two, which are compiled once.
HWY_NOINLINE Wide logarithm(Wide x) { return hn::Log(kDoubles, x); }
HWY_NOINLINE Wide exponential(Wide x) { return hn::Exp(kDoubles, x); }

template <std::size_t kCount>
HWY_INLINE Wide wide_polynomial(Wide x, const std::array<double, kCount>& highest_first) {
  Wide total = wide(highest_first[0]);
  for (std::size_t i = 1; i < kCount; ++i) total = hn::MulAdd(total, x, wide(highest_first[i]));
  return total;
}

// erfinv(x) / x is smooth in w = -log(1 - x^2). This is its Chebyshev fit for w up to 6.25.
HWY_INLINE Attempt<Wide> inverse_error_function(Wide x) {
  constexpr std::array kFit = {
      3.240704459379902e-21,   -1.113483769832702e-21, -3.4996044354754177e-19,
      1.150022252066253e-18,   1.557432024623325e-17,  -1.3016928016796445e-16,
      -4.0282154327661744e-17, 6.596407712420834e-15,  -4.001237735091896e-14,
      -8.118399443074353e-14,  2.6304834740560442e-12, -1.2976885526532075e-11,
      -5.414287198084716e-11,  1.0512181539804126e-09, -4.11266082002324e-09,
      -2.9070382262927266e-08, 4.234788173782339e-07,  -1.3654691850603575e-06,
      -1.3882523394405316e-05, 0.00018673420802464837, -0.000740702534154477,
      -0.00603367087142785,    0.2401581824255883,     1.6536545626831027};
  const Wide w = hn::Neg(logarithm((wide(1) - x) * (wide(1) + x)));
  const auto is_inside = within(x, -0.999, 0.999);
  const Wide beyond = hn::IfThenElse(hn::Eq(hn::Abs(x), wide(1)), wide(INFINITY), wide(NAN));
  return {x * hn::IfThenElse(is_inside, wide_polynomial(w - wide(3.125), kFit), beyond),
          hn::Or(is_inside, hn::Ge(hn::Abs(x), wide(1)))};
}

// Stirling's series at x + 8, for a positive x.
HWY_INLINE Wide log_gamma(Wide x) {
  constexpr std::array kSeries = {1.0 / 156,  -691.0 / 360360, 1.0 / 1188, -1.0 / 1680,
                                  1.0 / 1260, -1.0 / 360,      1.0 / 12};
  Wide product = x;
  for (int i = 1; i < 8; ++i) product *= x + wide(i);
  const Wide z = x + wide(8);
  const Wide inverse = wide(1) / z;
  const Wide total = ((z - wide(0.5)) * logarithm(z)) - z +
                     wide(std::log(2 * std::numbers::pi) / 2) +
                     (inverse * wide_polynomial(inverse * inverse, kSeries)) - logarithm(product);
  return hn::IfThenZeroElse(hn::Or(hn::Eq(x, wide(1)), hn::Eq(x, wide(2))), total);
}

// The first two derivatives of that, by the same means. The terms of the recurrence share a
// denominator.
HWY_INLINE Attempt<Wide> polygamma(Wide x, Wide order) {
  constexpr int kSteps = 14;
  constexpr std::array kFirst = {691.0 / 32760, -1.0 / 132, 1.0 / 240,
                                 -1.0 / 252,    1.0 / 120,  -1.0 / 12};
  constexpr std::array kSecond = {-691.0 / 2730, 5.0 / 66, -1.0 / 30, 1.0 / 42,
                                  -1.0 / 30,     1.0 / 6,  1.0};
  const auto is_first = hn::Eq(order, wide(0));
  Wide numerator = wide(0);
  Wide denominator = wide(1);
  for (int i = kSteps - 1; i >= 0; --i) {
    const Wide at = x + wide(i);
    const Wide term = hn::IfThenElse(is_first, at, at * at);
    numerator = hn::MulAdd(numerator, term, denominator);
    denominator *= term;
  }
  const Wide steps = numerator / denominator;
  const Wide inverse = wide(1) / (x + wide(kSteps));
  const Wide square = inverse * inverse;
  const Wide first = logarithm(x + wide(kSteps)) - (wide(0.5) * inverse) +
                     (square * wide_polynomial(square, kFirst)) - steps;
  const Wide second = (inverse * wide_polynomial(square, kSecond)) + (wide(0.5) * square) + steps;
  const auto is_pole = hn::Eq(x, wide(0));
  return {
      hn::IfThenElse(is_pole, wide(INFINITY), hn::IfThenElse(is_first, first, second)),
      hn::And(hn::Or(is_pole, within(x, 1e-100, 1e9)), hn::Or(is_first, hn::Eq(order, wide(1))))};
}

HWY_INLINE Attempt<Wide> power(Wide x, Wide y) {
  const Wide exponent = y * logarithm(hn::Abs(x));
  const auto is_whole = hn::Eq(hn::Trunc(y), y);
  const auto is_odd = hn::And(is_whole, hn::Ne(hn::Trunc(y * wide(0.5)) * wide(2), y));
  const auto is_zero = hn::And(hn::Eq(x, wide(0)), hn::Gt(y, wide(0)));
  const Wide size = hn::IfThenZeroElse(is_zero, exponential(exponent));
  const auto has_base = hn::Or(is_positive(x), hn::And(is_positive(hn::Neg(x)), is_whole));
  return {hn::IfThenElse(is_odd, hn::CopySign(size, x), size),
          hn::Or(is_zero, hn::And(has_base, within(exponent, -700, 700)))};
}

// The remainder is exact with a fused multiply-add, or else for operands of 24 bits and a quotient
// of 27. It has the wrong sign where the quotient was rounded up to a whole number.
HWY_INLINE Attempt<Wide> modulo(Wide x, Wide y) {
  const Wide size = hn::Abs(y);
  const Wide quotient = hn::Trunc(hn::Abs(x) / size);
  const Wide near = hn::NegMulAdd(quotient, size, hn::Abs(x));
  const Wide rest = hn::CopySign(hn::IfThenElse(hn::Lt(near, wide(0)), near + size, near), x);
  const auto has_other_sign = hn::Lt(rest * hn::CopySign(wide(1), y), wide(0));
  return {hn::IfThenElse(has_other_sign, rest + y, rest),
          hn::And(within(quotient, 0, HWY_NATIVE_FMA ? 0x1p50 : 0x1p27), is_positive(size))};
}

template <ir::Opcode kOp>
HWY_INLINE Attempt<Wide> attempt(Wide x, Wide y) {
  const Wide size = hn::Abs(x);
  switch (kOp) {
    case kExp:
      return {hn::Exp(kDoubles, x), within(x, -700, 700)};
    case kLog:
      return {logarithm(x), is_positive(x)};
    case kTanh:
      return {hn::Tanh(kDoubles, x), within(x, -700, 700)};
    case kSigmoid:
      return {wide(1) / (wide(1) + exponential(hn::Neg(x))), within(x, -700, 700)};
    case kErfinv:
      return inverse_error_function(x);
    case kPower:
      return power(x, y);
    case kLog2:
      return {logarithm(x) * wide(std::numbers::log2e), is_positive(x)};
    case kLog10:
      return {logarithm(x) * wide(std::numbers::log10e), is_positive(x)};
    case kCbrt:
      return {hn::CopySign(exponential(logarithm(size) * wide(1.0 / 3)), x), is_positive(size)};
    case kTan:
      return {hn::Sin(kDoubles, x) / hn::Cos(kDoubles, x), within(x, -1000, 1000)};
    case kAsin:
      return {hn::Asin(kDoubles, x), within(x, -1, 1)};
    case kAcos:
      return {hn::Acos(kDoubles, x), within(x, -1, 1)};
    case kAtan:
      return {hn::Atan(kDoubles, x), within(x, -1e300, 1e300)};
    case kSinh:
      return {hn::Sinh(kDoubles, x), within(x, -300, 300)};
    case kCosh: {
      const Wide half = wide(0.5) * exponential(size);
      return {half + (wide(0.25) / half), within(x, -700, 700)};
    }
    case kAsinh:
      return {hn::Asinh(kDoubles, x), within(x, -1e300, 1e300)};
    case kAcosh:
      return {hn::Acosh(kDoubles, x), within(x, 1, 1e300)};
    case kAtanh:
      return {hn::Atanh(kDoubles, x), hn::Lt(size, wide(1))};
    case kGamma:
      return {exponential(log_gamma(x)), within(x, 1e-30, 100)};
    case kLogGamma:
      return {log_gamma(x), within(x, 1e-30, 1e30)};
    case kModulo:
      return modulo(x, y);
    case kPolygamma:
      return polygamma(x, y);
    case kAtan2:
      return {hn::Atan2(kDoubles, x, y), hn::And(is_positive(size), is_positive(hn::Abs(y)))};
    default:
      return {hn::Sqrt((x * x) + (y * y)),
              hn::Or(within(size + hn::Abs(y), 1e-140, 1e140), hn::Eq(size + hn::Abs(y), wide(0)))};
  }
}

template <ir::Opcode kOp>
struct Formula {
  template <class D, class V>
  static HWY_INLINE V of(D d, V x, V y) {
    const Attempt<V> result = attempt<kOp>(x, y);
    return HWY_LIKELY(hn::AllTrue(d, result.holds)) ? result.value : patched(kOp, x, y, result);
  }
  template <class D, class V>
  static HWY_INLINE V of(D d, V x) {
    return of(d, x, x);
  }
};

template <ir::Opcode kOp>
struct InFloat64 {
  template <class D, class... V>
  static HWY_INLINE hn::Vec<D> of(D d, V... operands) {
    return hn::DemoteTo(d, Formula<kOp>::of(kDoubles, hn::PromoteTo(kDoubles, operands)...));
  }
};

template <ir::Opcode kOp, class T>
void one_by_one(const void* x, const void* y, const void* /*z*/, void* target, std::int64_t count) {
  const auto* const second = static_cast<const T*>(ir::arity_of(kOp) == 1 ? x : y);
  for (std::int64_t i = 0; i < count; ++i) {
    static_cast<T*>(target)[i] =
        static_cast<T>(special_function(kOp, static_cast<const T*>(x)[i], second[i]));
  }
}

// An exponent is an argument of the launch, so no pass knows that it is 2.
template <class T, MapLoop kGeneral>
void power_loop(const void* x, const void* y, const void* z, void* target, std::int64_t count) {
  const auto* const exponents = static_cast<const T*>(y);
  const bool squares = count > 0 && exponents[0] == 2 &&
                       std::memcmp(exponents, exponents + 1, (count - 1) * sizeof(T)) == 0;
  if (!squares) return kGeneral(x, y, z, target, count);
  map_loop(kMultiply, dtype_of<T>())(x, x, nullptr, target, count);
}

template <ir::Opcode kOp, class T>
constexpr MapLoop loop_of() {
  constexpr int kArity = ir::arity_of(kOp);
  // The other formulas lose more than a few of float64's bits.
  constexpr bool kSuitsFloat64 = kOp == kExp || kOp == kLog || kOp == kTanh || kOp == kSigmoid ||
                                 kOp == kErfinv || kOp == kHypot ||
                                 (kOp == kModulo && HWY_NATIVE_FMA);
  if constexpr (!ir::is_transcendental(kOp) || kOp == kSqrt) {
    return nullptr;
  } else if constexpr (sizeof(T) == 8 && !kSuitsFloat64) {
    return one_by_one<kOp, T>;
  } else if constexpr (sizeof(T) == 8 || kOp < kAdd) {
    return elementwise<Formula<kOp>, kArity, T>;
  } else {
    return elementwise<InFloat64<kOp>, kArity, float, float, double>;
  }
}

template <class T, int... kOps>
MapLoop loop_among(ir::Opcode op, std::integer_sequence<int, kOps...>) {
  static constexpr std::array kLoops = {loop_of<ir::Opcode{kOps}, T>()...};
  return op == kPower ? power_loop<T, loop_of<kPower, T>()> : kLoops[static_cast<int>(op)];
}

}  // namespace

MapLoop special_loop_of_target(ir::Opcode op, DType dtype) {
  const auto all = std::make_integer_sequence<int, ir::kOpcodeCount>();
  return dtype == DType::kFloat32 ? loop_among<float>(op, all) : loop_among<double>(op, all);
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace emmex::backend::cpu {

HWY_EXPORT(special_loop_of_target);

MapLoop special_loop(ir::Opcode op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(special_loop_of_target)(op, dtype);
}

}  // namespace emmex::backend::cpu
#endif
