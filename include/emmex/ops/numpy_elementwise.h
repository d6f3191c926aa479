#pragma once

// NumPy's elementwise operators.

#include <cstdint>
#include <optional>

#include "emmex/function.h"
#include "emmex/ops/elementwise.h"

namespace emmex::op::np {

// Functions of one tensor.
/// Changes each element's sign. Inputs: x.
inline constexpr Function<> negative{"_npi_negative"};
/// The absolute value. Inputs: x.
inline constexpr Function<> absolute{"_npi_absolute"};
/// -1, 0 or 1, by each element's sign. Inputs: x.
inline constexpr Function<> sign{"_npi_sign"};
/// Each element times itself. Inputs: x.
inline constexpr Function<> square{"_npi_square"};
/// The square root. Inputs: x.
inline constexpr Function<> sqrt{"_npi_sqrt"};
/// The cube root. Inputs: x.
inline constexpr Function<> cbrt{"_npi_cbrt"};
/// One over each element. Inputs: x.
inline constexpr Function<> reciprocal{"_npi_reciprocal"};
/// e to the power of each element. Inputs: x.
inline constexpr Function<> exp{"_npi_exp"};
/// exp(x) - 1, precise near zero. Inputs: x.
inline constexpr Function<> expm1{"_npi_expm1"};
/// The natural logarithm. Inputs: x.
inline constexpr Function<> log{"_npi_log"};
/// log(1 + x), precise near zero. Inputs: x.
inline constexpr Function<> log1p{"_npi_log1p"};
/// The logarithm to base 2. Inputs: x.
inline constexpr Function<> log2{"_npi_log2"};
/// The logarithm to base 10. Inputs: x.
inline constexpr Function<> log10{"_npi_log10"};
/// The sine of an angle in radians. Inputs: x.
inline constexpr Function<> sin{"_npi_sin"};
/// The cosine of an angle in radians. Inputs: x.
inline constexpr Function<> cos{"_npi_cos"};
/// The tangent of an angle in radians. Inputs: x.
inline constexpr Function<> tan{"_npi_tan"};
/// The inverse sine. Inputs: x.
inline constexpr Function<> arcsin{"_npi_arcsin"};
/// The inverse cosine. Inputs: x.
inline constexpr Function<> arccos{"_npi_arccos"};
/// The inverse tangent. Inputs: x.
inline constexpr Function<> arctan{"_npi_arctan"};
/// The hyperbolic sine. Inputs: x.
inline constexpr Function<> sinh{"_npi_sinh"};
/// The hyperbolic cosine. Inputs: x.
inline constexpr Function<> cosh{"_npi_cosh"};
/// The hyperbolic tangent. Inputs: x.
inline constexpr Function<> tanh{"_npi_tanh"};
/// The inverse hyperbolic sine. Inputs: x.
inline constexpr Function<> arcsinh{"_npi_arcsinh"};
/// The inverse hyperbolic cosine. Inputs: x.
inline constexpr Function<> arccosh{"_npi_arccosh"};
/// The inverse hyperbolic tangent. Inputs: x.
inline constexpr Function<> arctanh{"_npi_arctanh"};
/// Radians as degrees. Inputs: x.
inline constexpr Function<> degrees{"_npi_degrees"};
/// Degrees as radians. Inputs: x.
inline constexpr Function<> radians{"_npi_radians"};
/// Rounds down. Inputs: x.
inline constexpr Function<> floor{"_npi_floor"};
/// Rounds up. Inputs: x.
inline constexpr Function<> ceil{"_npi_ceil"};
/// Rounds towards zero. Inputs: x.
inline constexpr Function<> trunc{"_npi_trunc"};
/// Rounds towards zero. Inputs: x.
inline constexpr Function<> fix{"_npi_fix"};
/// Rounds to the nearest integer, and halves down. Inputs: x.
inline constexpr Function<> rint{"_npi_rint"};
/// max(x, 0).
inline constexpr Function<> relu{"_npx_relu"};
/// 1 / (1 + exp(-x)).
inline constexpr Function<> sigmoid{"_npx_sigmoid"};
/// The derivative of gammaln.
inline constexpr Function<> digamma{"digamma"};
/// Inverts each bit. Inputs: x.
inline constexpr Function<> bitwise_not{"_npi_bitwise_not"};
/// Whether each element is zero. Inputs: x.
inline constexpr Function<> logical_not{"_npi_logical_not"};
/// Whether each element is NaN. Inputs: x.
inline constexpr Function<> is_nan{"_npi_isnan"};
/// Whether each element is infinite. Inputs: x.
inline constexpr Function<> is_inf{"_npi_isinf"};
/// Whether each element is plus infinity. Inputs: x.
inline constexpr Function<> is_posinf{"_npi_isposinf"};
/// Whether each element is minus infinity. Inputs: x.
inline constexpr Function<> is_neginf{"_npi_isneginf"};
/// Whether each element is finite. Inputs: x.
inline constexpr Function<> is_finite{"_npi_isfinite"};

// Functions of two tensors that broadcast, and may differ in dtype.
/// The sum. Inputs: lhs, rhs.
inline constexpr Function<> add{"_npi_add"};
/// The difference. Inputs: lhs, rhs.
inline constexpr Function<> subtract{"_npi_subtract"};
/// The product. Inputs: lhs, rhs.
inline constexpr Function<> multiply{"_npi_multiply"};
/// The quotient; that of integers is float32. Inputs: lhs, rhs.
inline constexpr Function<> true_divide{"_npi_true_divide"};
/// The remainder, with the divisor's sign; 0 for a zero divisor. Inputs: lhs, rhs.
inline constexpr Function<> mod{"_npi_mod"};
/// The first operand to the power of the second. Inputs: lhs, rhs.
inline constexpr Function<> power{"_npi_power"};
/// The root of the sum of the squares. Inputs: x1, x2.
inline constexpr Function<> hypot{"_npi_hypot"};
/// The angle of the point (second operand, first operand). Inputs: x1, x2.
inline constexpr Function<> arctan2{"_npi_arctan2"};
/// The first operand with the sign of the second. Inputs: lhs, rhs.
inline constexpr Function<> copysign{"_npi_copysign"};
/// The first operand times 2 to the power of the second. Inputs: lhs, rhs.
inline constexpr Function<> ldexp{"_npi_ldexp"};
/// The least common multiple. Inputs: lhs, rhs.
inline constexpr Function<> lcm{"_npi_lcm"};
/// The bits that both operands have. Inputs: lhs, rhs.
inline constexpr Function<> bitwise_and{"_npi_bitwise_and"};
/// The bits that either operand has. Inputs: lhs, rhs.
inline constexpr Function<> bitwise_or{"_npi_bitwise_or"};
/// The bits that just one operand has. Inputs: lhs, rhs.
inline constexpr Function<> bitwise_xor{"_npi_bitwise_xor"};
/// The quotient, rounded down. Inputs: lhs, rhs.
inline constexpr Function<> floor_divide{"_npi_floor_divide"};
/// The remainder, with the dividend's sign; 0 for a zero divisor. Inputs: lhs, rhs.
inline constexpr Function<> fmod{"_npi_fmod"};
/// The larger operand, or the one that is not NaN. Inputs: lhs, rhs.
inline constexpr Function<> fmax{"_npi_fmax"};
/// The smaller operand, or the one that is not NaN. Inputs: lhs, rhs.
inline constexpr Function<> fmin{"_npi_fmin"};
/// The logarithm of the sum of the exponentials. Inputs: x1, x2.
inline constexpr Function<> logaddexp{"_npi_logaddexp"};
/// The greatest common divisor. Inputs: lhs, rhs.
inline constexpr Function<> gcd{"_npi_gcd"};
/// Whether neither operand is zero. Inputs: lhs, rhs.
inline constexpr Function<> logical_and{"_npi_logical_and"};
/// Whether either operand is not zero. Inputs: lhs, rhs.
inline constexpr Function<> logical_or{"_npi_logical_or"};
/// Whether just one operand is zero. Inputs: lhs, rhs.
inline constexpr Function<> logical_xor{"_npi_logical_xor"};
/// The first operand's bits, moved up. Inputs: lhs, rhs.
inline constexpr Function<> bitwise_left_shift{"_npi_bitwise_left_shift"};
/// The first operand's bits, moved down. Inputs: lhs, rhs.
inline constexpr Function<> bitwise_right_shift{"_npi_bitwise_right_shift"};
/// Whether the operands are equal. Inputs: lhs, rhs.
inline constexpr Function<> equal{"_npi_equal"};
/// Whether the operands differ. Inputs: lhs, rhs.
inline constexpr Function<> not_equal{"_npi_not_equal"};
/// Whether the first operand is greater. Inputs: lhs, rhs.
inline constexpr Function<> greater{"_npi_greater"};
/// Whether the first operand is greater or equal. Inputs: lhs, rhs.
inline constexpr Function<> greater_equal{"_npi_greater_equal"};
/// Whether the first operand is less. Inputs: lhs, rhs.
inline constexpr Function<> less{"_npi_less"};
/// Whether the first operand is less or equal. Inputs: lhs, rhs.
inline constexpr Function<> less_equal{"_npi_less_equal"};

// Functions of a tensor and a number, which comes first if the name starts with an r.
/// The sum.
inline constexpr Function<Scalar> add_scalar{"_npi_add_scalar"};
/// The difference.
inline constexpr Function<Scalar> subtract_scalar{"_npi_subtract_scalar"};
/// The difference.
inline constexpr Function<Scalar> rsubtract_scalar{"_npi_rsubtract_scalar"};
/// The product.
inline constexpr Function<Scalar> multiply_scalar{"_npi_multiply_scalar"};
/// The quotient; that of integers is float32.
inline constexpr Function<Scalar> true_divide_scalar{"_npi_true_divide_scalar"};
/// The quotient; that of integers is float32.
inline constexpr Function<Scalar> rtrue_divide_scalar{"_npi_rtrue_divide_scalar"};
/// The quotient, rounded down.
inline constexpr Function<Scalar> floor_divide_scalar{"_npi_floor_divide_scalar"};
/// The remainder, with the dividend's sign; 0 for a zero divisor.
inline constexpr Function<Scalar> fmod_scalar{"_npi_fmod_scalar"};
/// The larger operand, or the one that is not NaN.
inline constexpr Function<Scalar> fmax_scalar{"_npi_fmax_scalar"};
/// The smaller operand, or the one that is not NaN.
inline constexpr Function<Scalar> fmin_scalar{"_npi_fmin_scalar"};
/// The logarithm of the sum of the exponentials.
inline constexpr Function<Scalar> logaddexp_scalar{"_npi_logaddexp_scalar"};
/// The greatest common divisor.
inline constexpr Function<Scalar> gcd_scalar{"_npi_gcd_scalar"};
/// Whether neither operand is zero.
inline constexpr Function<Scalar> logical_and_scalar{"_npi_logical_and_scalar"};
/// Whether either operand is not zero.
inline constexpr Function<Scalar> logical_or_scalar{"_npi_logical_or_scalar"};
/// Whether just one operand is zero.
inline constexpr Function<Scalar> logical_xor_scalar{"_npi_logical_xor_scalar"};
/// The first operand's bits, moved up.
inline constexpr Function<Scalar> bitwise_left_shift_scalar{"_npi_bitwise_left_shift_scalar"};
/// The first operand's bits, moved down.
inline constexpr Function<Scalar> bitwise_right_shift_scalar{"_npi_bitwise_right_shift_scalar"};
/// The quotient, rounded down.
inline constexpr Function<Scalar> rfloor_divide_scalar{"_npi_rfloor_divide_scalar"};
/// The remainder, with the dividend's sign; 0 for a zero divisor.
inline constexpr Function<Scalar> rfmod_scalar{"_npi_rfmod_scalar"};
/// The first operand's bits, moved up.
inline constexpr Function<Scalar> rbitwise_left_shift_scalar{"_npi_rbitwise_left_shift_scalar"};
/// The first operand's bits, moved down.
inline constexpr Function<Scalar> rbitwise_right_shift_scalar{"_npi_rbitwise_right_shift_scalar"};
/// The remainder, with the divisor's sign; 0 for a zero divisor.
inline constexpr Function<Scalar> mod_scalar{"_npi_mod_scalar"};
/// The remainder, with the divisor's sign; 0 for a zero divisor.
inline constexpr Function<Scalar> rmod_scalar{"_npi_rmod_scalar"};
/// The first operand to the power of the second.
inline constexpr Function<Scalar> power_scalar{"_npi_power_scalar"};
/// The first operand to the power of the second.
inline constexpr Function<Scalar> rpower_scalar{"_npi_rpower_scalar"};
/// The angle of the point (second operand, first operand).
inline constexpr Function<Scalar> arctan2_scalar{"_npi_arctan2_scalar"};
/// The angle of the point (second operand, first operand).
inline constexpr Function<Scalar> rarctan2_scalar{"_npi_rarctan2_scalar"};
/// The first operand with the sign of the second.
inline constexpr Function<Scalar> copysign_scalar{"_npi_copysign_scalar"};
/// The first operand with the sign of the second.
inline constexpr Function<Scalar> rcopysign_scalar{"_npi_rcopysign_scalar"};
/// The first operand times 2 to the power of the second.
inline constexpr Function<Scalar> ldexp_scalar{"_npi_ldexp_scalar"};
/// The first operand times 2 to the power of the second.
inline constexpr Function<Scalar> rldexp_scalar{"_npi_rldexp_scalar"};
/// The least common multiple.
inline constexpr Function<Scalar> lcm_scalar{"_npi_lcm_scalar"};
/// The bits that both operands have.
inline constexpr Function<Scalar> bitwise_and_scalar{"_npi_bitwise_and_scalar"};
/// The bits that either operand has.
inline constexpr Function<Scalar> bitwise_or_scalar{"_npi_bitwise_or_scalar"};
/// The bits that just one operand has.
inline constexpr Function<Scalar> bitwise_xor_scalar{"_npi_bitwise_xor_scalar"};
/// Whether the operands are equal.
inline constexpr Function<Scalar> equal_scalar{"_npi_equal_scalar"};
/// Whether the operands differ.
inline constexpr Function<Scalar> not_equal_scalar{"_npi_not_equal_scalar"};
/// Whether the first operand is greater.
inline constexpr Function<Scalar> greater_scalar{"_npi_greater_scalar"};
/// Whether the first operand is greater or equal.
inline constexpr Function<Scalar> greater_equal_scalar{"_npi_greater_equal_scalar"};
/// Whether the first operand is less.
inline constexpr Function<Scalar> less_scalar{"_npi_less_scalar"};
/// Whether the first operand is less or equal.
inline constexpr Function<Scalar> less_equal_scalar{"_npi_less_equal_scalar"};

struct Around {
  std::int64_t decimals = 0;
};
/// Rounds to some decimals, and halves to the even neighbour. Inputs: x.
inline constexpr Function<Around> around{"_npi_around"};

struct NanToNum {
  bool copy = true;
  double nan = 0;
  std::optional<double> posinf{};
  std::optional<double> neginf{};
};
/// Replaces NaN and the infinities by numbers.
inline constexpr Function<NanToNum> nan_to_num{"_npi_nan_to_num"};

/// The polynomial with coefficients p, the highest power's first, at each x. Inputs: p, x.
inline constexpr Function<> polyval{"_npi_polyval"};

/// Takes x where the condition is not zero, and y elsewhere. Inputs: condition, x, y.
inline constexpr Function<> where{"_npi_where"};

struct WhereScalar {
  double scalar = 0;
};
/// Takes a number where the condition is not zero, and the array elsewhere. Inputs: condition, x.
inline constexpr Function<WhereScalar> where_lscalar{"_npi_where_lscalar"};
/// Takes the array where the condition is not zero, and a number elsewhere. Inputs: condition, y.
inline constexpr Function<WhereScalar> where_rscalar{"_npi_where_rscalar"};

struct WhereScalars {
  double x = 0;
  double y = 0;
};
/// Takes x where the condition is not zero, and y elsewhere. Inputs: condition.
inline constexpr Function<WhereScalars> where_scalar2{"_npi_where_scalar2"};

}  // namespace emmex::op::np
