// An epilogue's activation, on vectors. Each lets NaN through, which shows a diverged model.
// Included once for each target.

#if defined(EMMEX_VECTOR_ACTIVATION_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef EMMEX_VECTOR_ACTIVATION_INL_H
#undef EMMEX_VECTOR_ACTIVATION_INL_H
#else
#define EMMEX_VECTOR_ACTIVATION_INL_H
#endif

#include <algorithm>
#include <array>
#include <numbers>

#include "backend/cpu/vector_lanes-inl.h"
#include "ir/activation.h"

HWY_BEFORE_NAMESPACE();
namespace emmex::backend::cpu::HWY_NAMESPACE {

template <std::size_t kCount>
HWY_INLINE Vector polynomial(Vector x, const std::array<float, kCount>& highest_first) {
  Vector total = splat(highest_first[0]);
  HWY_UNROLL(8)
  for (std::size_t i = 1; i < kCount; ++i) total = hn::MulAdd(total, x, splat(highest_first[i]));
  return total;
}

// Adding this rounds to a whole number, and leaves that plus the exponent's bias in the low bits.
inline constexpr float kRounder = 0x1.8p23F + 127;

// `shifted` holds the power of two of exp(x), as kRounder leaves it, and `factor` is the rest.
HWY_INLINE Vector exp_from_parts(Vector x, Vector shifted, Vector factor) {
  const Vector power =
      hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<Floats>(), shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87)), factor * power);
}

/// For x up to 0, or NaN. Results below 2e-38 are 0.
HWY_INLINE Vector exp_of_negative(Vector x) {
  constexpr float kLog2High = 0.693359375F;
  constexpr auto kLog2Low = static_cast<float>(std::numbers::ln2 - kLog2High);
  constexpr std::array<float, 8> kSeries = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24,
                                            1.0F / 6,    0.5F,       1,          1};
  const Vector shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder));
  const Vector whole = shifted - splat(kRounder);
  const Vector rest =
      hn::NegMulAdd(whole, splat(kLog2Low), hn::NegMulAdd(whole, splat(kLog2High), x));
  return exp_from_parts(x, shifted, polynomial(rest, kSeries));
}

/// Like exp_of_negative(), with a minimax polynomial and one step of reduction. Its relative error
/// is 2e-7 near 0, and grows by 2e-9 for each unit of x.
HWY_INLINE Vector quick_exp_of_negative(Vector x) {
  constexpr std::array<float, 6> kFit = {0.00829030623F, 0.041897976F, 0.166676366F,
                                         0.499991492F,   0.999999707F, 1};
  const Vector shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder));
  const Vector rest =
      hn::NegMulAdd(shifted - splat(kRounder), splat(std::numbers::ln2_v<float>), x);
  return exp_from_parts(x, shifted, polynomial(rest, kFit));
}

// Near 0 it takes the Taylor series, since 1 - exp(-2x) would cancel.
HWY_INLINE Vector hyperbolic_tangent(Vector x) {
  constexpr std::array<float, 7> kSeries = {
      21844.0F / 6081075, -1382.0F / 155925, 62.0F / 2835, -17.0F / 315, 2.0F / 15, -1.0F / 3, 1};
  const Vector square = x * x;
  const Vector small = exp_of_negative(splat(-2) * hn::Abs(x));
  const Vector far = (splat(1) - small) / (splat(1) + small);
  return hn::IfThenElse(hn::Lt(square, splat(0.16F)), x * polynomial(square, kSeries),
                        hn::CopySign(far, x));
}

template <Vector (*kExp)(Vector) = exp_of_negative>
HWY_INLINE Vector logistic(Vector x) {
  const Vector small = kExp(hn::Neg(hn::Abs(x)));
  return hn::IfThenElse(hn::Lt(x, hn::Zero(kFloats)), small, splat(1)) / (splat(1) + small);
}

// Sums `term` over a row's vectors. Lanes add up a block in float32, and blocks add up in double.
template <class Term>
HWY_INLINE double sum_over(std::int64_t size, Term term) {
  constexpr std::int64_t kBlock = 2048;
  double total = 0;
  for (std::int64_t first = 0; first < size;) {
    const std::int64_t end = std::min(size, first + kBlock);
    Vector even = hn::Zero(kFloats);
    Vector odd = even;
    for (; first + (2 * kLanes) <= end; first += 2 * kLanes) {
      even += term(WholeVector{first});
      odd += term(WholeVector{first + kLanes});
    }
    for (; first < end; first += kLanes) {
      const auto count = static_cast<std::size_t>(std::min(kLanes, end - first));
      even += hn::IfThenElseZero(hn::FirstN(kFloats, count), term(PartialVector{first, count}));
    }
    total += hn::ReduceSum(kFloats, even + odd);
  }
  return total;
}

// It may miss a NaN, which then spoils the sum all the same.
HWY_INLINE Vector largest_of(const float* source, std::int64_t size) {
  std::array<Vector, 4> parts;
  parts.fill(splat(source[0]));
  std::int64_t first = 0;
  for (; first + (4 * kLanes) <= size; first += 4 * kLanes) {
    HWY_UNROLL(4)
    for (std::int64_t i = 0; i < 4; ++i)
      parts[i] = hn::Max(parts[i], hn::LoadU(kFloats, source + first + (i * kLanes)));
  }
  Vector all = hn::Max(hn::Max(parts[0], parts[1]), hn::Max(parts[2], parts[3]));
  for (; first < size; first += kLanes)
    all = hn::Max(all, hn::LoadNOr(all, kFloats, source + first, size - first));
  return hn::MaxOfLanes(kFloats, all);
}

/// 1 - erf(|x|), by formula 7.1.26 of Abramowitz and Stegun.
HWY_INLINE Vector error_tail(Vector x) {
  constexpr std::array<float, 6> kTail = {1.061405429F,  -1.453152027F, 1.421413741F,
                                          -0.284496736F, 0.254829592F,  0};
  const Vector t = splat(1) / hn::MulAdd(hn::Abs(x), splat(0.3275911F), splat(1));
  return polynomial(t, kTail) * exp_of_negative(hn::Neg(x * x));
}

HWY_INLINE Vector gelu(Vector x) {
  const Vector tail = splat(0.5F) * error_tail(x * splat(std::numbers::sqrt2_v<float> / 2));
  return x * hn::IfThenElse(hn::Lt(x, hn::Zero(kFloats)), tail, splat(1) - tail);
}

HWY_INLINE Vector clamped(Vector x, Vector low, Vector high) {
#if HWY_ARCH_X86
  return hn::Min(high, hn::Max(low, x));  // Here these give their second operand for a NaN.
#else
  return hn::IfThenElse(hn::Lt(x, low), low, hn::IfThenElse(hn::Gt(x, high), high, x));
#endif
}

/// Applies any activation but GELU, whose code is too long to inline into every kernel.
template <std::size_t kCount>
HWY_INLINE void activate_inline(const ir::Activation& activation,
                                std::array<Vector, kCount>& values) {
  if (activation.kind == ir::Activation::Kind::kClamp) {
    const Vector low = splat(activation.low);
    const Vector high = splat(activation.high);
    HWY_UNROLL(16)
    for (Vector& x : values) x = clamped(x, low, high);
  } else if (activation.kind == ir::Activation::Kind::kLeaky) {
    const Vector slope = splat(activation.slope);
    HWY_UNROLL(16)
    for (Vector& x : values) x = hn::IfThenElse(hn::Gt(x, hn::Zero(kFloats)), x, x * slope);
  }
}

}  // namespace emmex::backend::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
