#pragma once

// Elementwise and broadcasting operators.

#include <cstdint>

#include "emmex/dtype.h"
#include "emmex/function.h"

namespace emmex::op {

// Functions of one tensor.
/// Changes each element's sign.
inline constexpr Function<> negative{"negative"};
/// The absolute value.
inline constexpr Function<> abs{"abs"};
/// -1, 0 or 1, by each element's sign.
inline constexpr Function<> sign{"sign"};
/// Each element times itself.
inline constexpr Function<> square{"square"};
/// The square root.
inline constexpr Function<> sqrt{"sqrt"};
/// One over the square root.
inline constexpr Function<> rsqrt{"rsqrt"};
/// One over each element.
inline constexpr Function<> reciprocal{"reciprocal"};
/// e to the power of each element.
inline constexpr Function<> exp{"exp"};
/// exp(x) - 1, precise near zero.
inline constexpr Function<> expm1{"expm1"};
/// The natural logarithm.
inline constexpr Function<> log{"log"};
/// log(1 + x), precise near zero.
inline constexpr Function<> log1p{"log1p"};
/// The sine of an angle in radians.
inline constexpr Function<> sin{"sin"};
/// The cosine of an angle in radians.
inline constexpr Function<> cos{"cos"};
/// The hyperbolic tangent.
inline constexpr Function<> tanh{"tanh"};
/// The Gauss error function.
inline constexpr Function<> erf{"erf"};
/// Rounds down.
inline constexpr Function<> floor{"floor"};
/// Rounds up.
inline constexpr Function<> ceil{"ceil"};
/// Rounds towards zero.
inline constexpr Function<> trunc{"trunc"};
/// max(x, 0).
inline constexpr Function<> relu{"relu"};
/// 1 / (1 + exp(-x)).
inline constexpr Function<> sigmoid{"sigmoid"};
/// x / (1 + |x|).
inline constexpr Function<> softsign{"softsign"};
/// The logarithm to base 2.
inline constexpr Function<> log2{"log2"};
/// The logarithm to base 10.
inline constexpr Function<> log10{"log10"};
/// The cube root.
inline constexpr Function<> cbrt{"cbrt"};
/// One over the cube root.
inline constexpr Function<> rcbrt{"rcbrt"};
/// The tangent of an angle in radians.
inline constexpr Function<> tan{"tan"};
/// The inverse sine.
inline constexpr Function<> arcsin{"arcsin"};
/// The inverse cosine.
inline constexpr Function<> arccos{"arccos"};
/// The inverse tangent.
inline constexpr Function<> arctan{"arctan"};
/// The hyperbolic sine.
inline constexpr Function<> sinh{"sinh"};
/// The hyperbolic cosine.
inline constexpr Function<> cosh{"cosh"};
/// The inverse hyperbolic sine.
inline constexpr Function<> arcsinh{"arcsinh"};
/// The inverse hyperbolic cosine.
inline constexpr Function<> arccosh{"arccosh"};
/// The inverse hyperbolic tangent.
inline constexpr Function<> arctanh{"arctanh"};
/// Radians as degrees.
inline constexpr Function<> degrees{"degrees"};
/// Degrees as radians.
inline constexpr Function<> radians{"radians"};
/// The inverse of the error function.
inline constexpr Function<> erfinv{"erfinv"};
/// The gamma function.
inline constexpr Function<> gamma{"gamma"};
/// The logarithm of the gamma function's absolute value.
inline constexpr Function<> gammaln{"gammaln"};
/// Rounds to the nearest integer, and halves away from zero.
inline constexpr Function<> round{"round"};
/// Rounds to the nearest integer, and halves down.
inline constexpr Function<> rint{"rint"};
/// Rounds towards zero.
inline constexpr Function<> fix{"fix"};
/// 1 for zero, else 0.
inline constexpr Function<> logical_not{"logical_not"};
/// Rounds, and passes the gradient on unchanged.
inline constexpr Function<> round_ste{"_contrib_round_ste"};
/// The sign, with the gradient passed on unchanged.
inline constexpr Function<> sign_ste{"_contrib_sign_ste"};
/// Divides by the square root of the last axis's size.
inline constexpr Function<> div_sqrt_dim{"_contrib_div_sqrt_dim"};
/// Zeros of the input's shape and dtype.
inline constexpr Function<> zeros_like{"zeros_like"};
/// Ones of the input's shape and dtype.
inline constexpr Function<> ones_like{"ones_like"};
/// A copy of the input.
inline constexpr Function<> identity{"_copy"};
/// A copy through which no gradient flows.
inline constexpr Function<> block_grad{"BlockGrad"};

// Functions of two tensors of one shape.
/// The sum. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_add{"elemwise_add"};
/// The difference. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_sub{"elemwise_sub"};
/// The product. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_mul{"elemwise_mul"};
/// The quotient; that of integers is truncated. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_div{"elemwise_div"};
/// The first operand to the power of the second. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_power{"_power"};
/// The larger operand. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_maximum{"_maximum"};
/// The smaller operand. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_minimum{"_minimum"};
/// Whether the operands are equal. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_equal{"_equal"};
/// Whether the operands differ. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_not_equal{"_not_equal"};
/// Whether the first operand is greater. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_greater{"_greater"};
/// Whether the first operand is greater or equal. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_greater_equal{"_greater_equal"};
/// Whether the first operand is less. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_lesser{"_lesser"};
/// Whether the first operand is less or equal. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_lesser_equal{"_lesser_equal"};
/// The remainder, with the divisor's sign; 0 for a zero divisor. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_mod{"_mod"};
/// The root of the sum of the squares, whose gradient at 0 is NaN. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_hypot{"_hypot"};
/// Whether neither operand is zero. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_logical_and{"_logical_and"};
/// Whether either operand is not zero. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_logical_or{"_logical_or"};
/// Whether just one operand is zero. Inputs: lhs, rhs.
inline constexpr Function<> elemwise_logical_xor{"_logical_xor"};
/// The sum. Inputs: lhs, rhs.
inline constexpr Function<> grad_add{"_grad_add"};
/// The quotient; that of integers is truncated. Inputs: lhs, rhs.
inline constexpr Function<> scatter_elemwise_div{"_scatter_elemwise_div"};
/// A copy of lhs, whose shape and dtype rhs shares. Inputs: lhs, rhs.
inline constexpr Function<> identity_with_attr_like_rhs{"_identity_with_attr_like_rhs"};

// Functions of two tensors that broadcast.
/// The sum. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_add{"broadcast_add"};
/// The difference. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_sub{"broadcast_sub"};
/// The product. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_mul{"broadcast_mul"};
/// The quotient; that of integers is truncated. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_div{"broadcast_div"};
/// The first operand to the power of the second. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_power{"broadcast_power"};
/// The larger operand. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_maximum{"broadcast_maximum"};
/// The smaller operand. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_minimum{"broadcast_minimum"};
/// Whether the operands are equal. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_equal{"broadcast_equal"};
/// Whether the operands differ. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_not_equal{"broadcast_not_equal"};
/// Whether the first operand is greater. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_greater{"broadcast_greater"};
/// Whether the first operand is greater or equal. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_greater_equal{"broadcast_greater_equal"};
/// Whether the first operand is less. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_lesser{"broadcast_lesser"};
/// Whether the first operand is less or equal. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_lesser_equal{"broadcast_lesser_equal"};
/// The remainder, with the divisor's sign; 0 for a zero divisor. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_mod{"broadcast_mod"};
/// The root of the sum of the squares. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_hypot{"broadcast_hypot"};
/// Whether neither operand is zero. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_logical_and{"broadcast_logical_and"};
/// Whether either operand is not zero. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_logical_or{"broadcast_logical_or"};
/// Whether just one operand is zero. Inputs: lhs, rhs.
inline constexpr Function<> broadcast_logical_xor{"broadcast_logical_xor"};

/// The number that a function of a tensor and a number takes.
struct Scalar {
  double scalar = 1;
  bool is_int = true;
};
/// The sum.
inline constexpr Function<Scalar> plus_scalar{"_plus_scalar"};
/// The difference.
inline constexpr Function<Scalar> minus_scalar{"_minus_scalar"};
/// The difference.
inline constexpr Function<Scalar> rminus_scalar{"_rminus_scalar"};
/// The product.
inline constexpr Function<Scalar> mul_scalar{"_mul_scalar"};
/// The quotient; that of integers is truncated.
inline constexpr Function<Scalar> div_scalar{"_div_scalar"};
/// The quotient; that of integers is truncated.
inline constexpr Function<Scalar> rdiv_scalar{"_rdiv_scalar"};
/// The first operand to the power of the second.
inline constexpr Function<Scalar> power_scalar{"_power_scalar"};
/// The first operand to the power of the second.
inline constexpr Function<Scalar> rpower_scalar{"_rpower_scalar"};
/// The larger operand.
inline constexpr Function<Scalar> maximum_scalar{"_maximum_scalar"};
/// The smaller operand.
inline constexpr Function<Scalar> minimum_scalar{"_minimum_scalar"};
/// Whether the operands are equal.
inline constexpr Function<Scalar> equal_scalar{"_equal_scalar"};
/// Whether the operands differ.
inline constexpr Function<Scalar> not_equal_scalar{"_not_equal_scalar"};
/// Whether the first operand is greater.
inline constexpr Function<Scalar> greater_scalar{"_greater_scalar"};
/// Whether the first operand is greater or equal.
inline constexpr Function<Scalar> greater_equal_scalar{"_greater_equal_scalar"};
/// Whether the first operand is less.
inline constexpr Function<Scalar> lesser_scalar{"_lesser_scalar"};
/// Whether the first operand is less or equal.
inline constexpr Function<Scalar> lesser_equal_scalar{"_lesser_equal_scalar"};
/// The remainder, with the divisor's sign; 0 for a zero divisor.
inline constexpr Function<Scalar> mod_scalar{"_mod_scalar"};
/// The remainder, with the divisor's sign; 0 for a zero divisor.
inline constexpr Function<Scalar> rmod_scalar{"_rmod_scalar"};
/// The root of the sum of the squares.
inline constexpr Function<Scalar> hypot_scalar{"_hypot_scalar"};
/// Whether neither operand is zero.
inline constexpr Function<Scalar> logical_and_scalar{"_logical_and_scalar"};
/// Whether either operand is not zero.
inline constexpr Function<Scalar> logical_or_scalar{"_logical_or_scalar"};
/// Whether just one operand is zero.
inline constexpr Function<Scalar> logical_xor_scalar{"_logical_xor_scalar"};
/// The sum.
inline constexpr Function<Scalar> scatter_plus_scalar{"_scatter_plus_scalar"};
/// The difference.
inline constexpr Function<Scalar> scatter_minus_scalar{"_scatter_minus_scalar"};
/// A copy that scales the gradient on its way back.
inline constexpr Function<Scalar> gradient_multiplier{"_contrib_gradientmultiplier"};

struct SmoothL1 {
  double scalar = 1;
};
/// Quadratic within 1 / scalar^2 of 0, then linear.
inline constexpr Function<SmoothL1> smooth_l1{"smooth_l1"};

struct HardSigmoid {
  double alpha = 0.2;
  double beta = 0.5;
};
/// alpha * x + beta, limited to the range from 0 to 1.
inline constexpr Function<HardSigmoid> hard_sigmoid{"hard_sigmoid"};

struct Quadratic {
  double a = 0;
  double b = 0;
  double c = 0;
};
/// a * x^2 + b * x + c.
inline constexpr Function<Quadratic> quadratic{"_contrib_quadratic"};

struct Cast {
  DType dtype = DType::kFloat32;
};
/// Converts to another dtype.
inline constexpr Function<Cast> cast{"Cast"};
/// Converts floating-point data to another dtype.
inline constexpr Function<Cast> amp_cast{"amp_cast"};

struct AmpMulticast {
  std::int64_t num_outputs = 0;
  bool cast_narrow = false;
};
/// Converts all inputs to the widest of their dtypes. Inputs: data (a list).
inline constexpr Function<AmpMulticast> amp_multicast{"amp_multicast"};

enum class StorageType { kCsr, kDefault, kRowSparse };

struct CastStorage {
  StorageType stype = StorageType::kDefault;
};
/// A copy in a given storage type.
inline constexpr Function<CastStorage> cast_storage{"cast_storage"};

struct Clip {
  double a_min = 0;
  double a_max = 0;
};
/// Limits each element to a range.
inline constexpr Function<Clip> clip{"clip"};

/// The options of an operator that only counts its inputs; 0 means as many as it is given.
struct InputCount {
  std::int64_t num_args = 0;
};
/// The sum of any number of inputs. Inputs: args (a list).
inline constexpr Function<InputCount> add_n{"add_n"};

/// Takes x where the condition is not zero, and y elsewhere. Inputs: condition, x, y.
inline constexpr Function<> where{"where"};

// Copies into an array of any dtype and context: call it with `into`.
/// A copy, converted to the dtype of the output array if there is one.
inline constexpr Function<> copy_to{"_copyto"};

/// The Kronecker product of matrices, column by column. Inputs: args (a list).
inline constexpr Function<InputCount> khatri_rao{"khatri_rao"};

}  // namespace emmex::op
