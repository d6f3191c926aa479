#pragma once

#include <cstdint>

#include "emmex/dtype.h"
#include "emmex/function.h"

namespace emmex::op {

// Functions of one tensor.
inline constexpr Function<> negative{"negative"};
inline constexpr Function<> abs{"abs"};
inline constexpr Function<> sign{"sign"};
inline constexpr Function<> square{"square"};
inline constexpr Function<> sqrt{"sqrt"};
inline constexpr Function<> rsqrt{"rsqrt"};
inline constexpr Function<> reciprocal{"reciprocal"};
inline constexpr Function<> exp{"exp"};
inline constexpr Function<> expm1{"expm1"};
inline constexpr Function<> log{"log"};
inline constexpr Function<> log1p{"log1p"};
inline constexpr Function<> sin{"sin"};
inline constexpr Function<> cos{"cos"};
inline constexpr Function<> tanh{"tanh"};
inline constexpr Function<> erf{"erf"};
inline constexpr Function<> floor{"floor"};
inline constexpr Function<> ceil{"ceil"};
inline constexpr Function<> trunc{"trunc"};
inline constexpr Function<> relu{"relu"};
inline constexpr Function<> sigmoid{"sigmoid"};
inline constexpr Function<> softsign{"softsign"};
inline constexpr Function<> log2{"log2"};
inline constexpr Function<> log10{"log10"};
inline constexpr Function<> cbrt{"cbrt"};
inline constexpr Function<> rcbrt{"rcbrt"};
inline constexpr Function<> tan{"tan"};
inline constexpr Function<> arcsin{"arcsin"};
inline constexpr Function<> arccos{"arccos"};
inline constexpr Function<> arctan{"arctan"};
inline constexpr Function<> sinh{"sinh"};
inline constexpr Function<> cosh{"cosh"};
inline constexpr Function<> arcsinh{"arcsinh"};
inline constexpr Function<> arccosh{"arccosh"};
inline constexpr Function<> arctanh{"arctanh"};
inline constexpr Function<> degrees{"degrees"};
inline constexpr Function<> radians{"radians"};
inline constexpr Function<> erfinv{"erfinv"};
inline constexpr Function<> gamma{"gamma"};
inline constexpr Function<> gammaln{"gammaln"};
inline constexpr Function<> round{"round"};
inline constexpr Function<> rint{"rint"};
inline constexpr Function<> fix{"fix"};
inline constexpr Function<> logical_not{"logical_not"};
inline constexpr Function<> round_ste{"_contrib_round_ste"};
inline constexpr Function<> sign_ste{"_contrib_sign_ste"};
inline constexpr Function<> div_sqrt_dim{"_contrib_div_sqrt_dim"};
inline constexpr Function<> zeros_like{"zeros_like"};
inline constexpr Function<> ones_like{"ones_like"};
inline constexpr Function<> identity{"_copy"};
inline constexpr Function<> block_grad{"BlockGrad"};

// Functions of two tensors of one shape.
inline constexpr Function<> elemwise_add{"elemwise_add"};
inline constexpr Function<> elemwise_sub{"elemwise_sub"};
inline constexpr Function<> elemwise_mul{"elemwise_mul"};
inline constexpr Function<> elemwise_div{"elemwise_div"};
inline constexpr Function<> elemwise_power{"_power"};
inline constexpr Function<> elemwise_maximum{"_maximum"};
inline constexpr Function<> elemwise_minimum{"_minimum"};
inline constexpr Function<> elemwise_equal{"_equal"};
inline constexpr Function<> elemwise_not_equal{"_not_equal"};
inline constexpr Function<> elemwise_greater{"_greater"};
inline constexpr Function<> elemwise_greater_equal{"_greater_equal"};
inline constexpr Function<> elemwise_lesser{"_lesser"};
inline constexpr Function<> elemwise_lesser_equal{"_lesser_equal"};
inline constexpr Function<> elemwise_mod{"_mod"};
inline constexpr Function<> elemwise_hypot{"_hypot"};
inline constexpr Function<> elemwise_logical_and{"_logical_and"};
inline constexpr Function<> elemwise_logical_or{"_logical_or"};
inline constexpr Function<> elemwise_logical_xor{"_logical_xor"};
inline constexpr Function<> grad_add{"_grad_add"};
inline constexpr Function<> scatter_elemwise_div{"_scatter_elemwise_div"};
inline constexpr Function<> identity_with_attr_like_rhs{"_identity_with_attr_like_rhs"};

// Functions of two tensors that broadcast.
inline constexpr Function<> broadcast_add{"broadcast_add"};
inline constexpr Function<> broadcast_sub{"broadcast_sub"};
inline constexpr Function<> broadcast_mul{"broadcast_mul"};
inline constexpr Function<> broadcast_div{"broadcast_div"};
inline constexpr Function<> broadcast_power{"broadcast_power"};
inline constexpr Function<> broadcast_maximum{"broadcast_maximum"};
inline constexpr Function<> broadcast_minimum{"broadcast_minimum"};
inline constexpr Function<> broadcast_equal{"broadcast_equal"};
inline constexpr Function<> broadcast_not_equal{"broadcast_not_equal"};
inline constexpr Function<> broadcast_greater{"broadcast_greater"};
inline constexpr Function<> broadcast_greater_equal{"broadcast_greater_equal"};
inline constexpr Function<> broadcast_lesser{"broadcast_lesser"};
inline constexpr Function<> broadcast_lesser_equal{"broadcast_lesser_equal"};
inline constexpr Function<> broadcast_mod{"broadcast_mod"};
inline constexpr Function<> broadcast_hypot{"broadcast_hypot"};
inline constexpr Function<> broadcast_logical_and{"broadcast_logical_and"};
inline constexpr Function<> broadcast_logical_or{"broadcast_logical_or"};
inline constexpr Function<> broadcast_logical_xor{"broadcast_logical_xor"};

/// The number that a function of a tensor and a number takes.
struct Scalar {
  double scalar = 1;
  bool is_int = true;
};
inline constexpr Function<Scalar> plus_scalar{"_plus_scalar"};
inline constexpr Function<Scalar> minus_scalar{"_minus_scalar"};
inline constexpr Function<Scalar> rminus_scalar{"_rminus_scalar"};
inline constexpr Function<Scalar> mul_scalar{"_mul_scalar"};
inline constexpr Function<Scalar> div_scalar{"_div_scalar"};
inline constexpr Function<Scalar> rdiv_scalar{"_rdiv_scalar"};
inline constexpr Function<Scalar> power_scalar{"_power_scalar"};
inline constexpr Function<Scalar> rpower_scalar{"_rpower_scalar"};
inline constexpr Function<Scalar> maximum_scalar{"_maximum_scalar"};
inline constexpr Function<Scalar> minimum_scalar{"_minimum_scalar"};
inline constexpr Function<Scalar> equal_scalar{"_equal_scalar"};
inline constexpr Function<Scalar> not_equal_scalar{"_not_equal_scalar"};
inline constexpr Function<Scalar> greater_scalar{"_greater_scalar"};
inline constexpr Function<Scalar> greater_equal_scalar{"_greater_equal_scalar"};
inline constexpr Function<Scalar> lesser_scalar{"_lesser_scalar"};
inline constexpr Function<Scalar> lesser_equal_scalar{"_lesser_equal_scalar"};
inline constexpr Function<Scalar> mod_scalar{"_mod_scalar"};
inline constexpr Function<Scalar> rmod_scalar{"_rmod_scalar"};
inline constexpr Function<Scalar> hypot_scalar{"_hypot_scalar"};
inline constexpr Function<Scalar> logical_and_scalar{"_logical_and_scalar"};
inline constexpr Function<Scalar> logical_or_scalar{"_logical_or_scalar"};
inline constexpr Function<Scalar> logical_xor_scalar{"_logical_xor_scalar"};
inline constexpr Function<Scalar> scatter_plus_scalar{"_scatter_plus_scalar"};
inline constexpr Function<Scalar> scatter_minus_scalar{"_scatter_minus_scalar"};
inline constexpr Function<Scalar> gradient_multiplier{"_contrib_gradientmultiplier"};

struct SmoothL1 {
  double scalar = 1;
};
inline constexpr Function<SmoothL1> smooth_l1{"smooth_l1"};

struct HardSigmoid {
  double alpha = 0.2;
  double beta = 0.5;
};
inline constexpr Function<HardSigmoid> hard_sigmoid{"hard_sigmoid"};

struct Quadratic {
  double a = 0;
  double b = 0;
  double c = 0;
};
inline constexpr Function<Quadratic> quadratic{"_contrib_quadratic"};

struct Cast {
  DType dtype = DType::kFloat32;
};
inline constexpr Function<Cast> cast{"Cast"};
inline constexpr Function<Cast> amp_cast{"amp_cast"};

struct AmpMulticast {
  std::int64_t num_outputs = 0;
  bool cast_narrow = false;
};
inline constexpr Function<AmpMulticast> amp_multicast{"amp_multicast"};

enum class StorageType { kCsr, kDefault, kRowSparse };

struct CastStorage {
  StorageType stype = StorageType::kDefault;
};
inline constexpr Function<CastStorage> cast_storage{"cast_storage"};

struct Clip {
  double a_min = 0;
  double a_max = 0;
};
inline constexpr Function<Clip> clip{"clip"};

/// The options of an operator that only counts its inputs; 0 means as many as it is given.
struct InputCount {
  std::int64_t num_args = 0;
};
inline constexpr Function<InputCount> add_n{"add_n"};

/// Takes a condition, the elements where it is not zero, and the elements where it is.
inline constexpr Function<> where{"where"};

/// Copies into an array of any dtype and context: call it with `into`.
inline constexpr Function<> copy_to{"_copyto"};

inline constexpr Function<InputCount> khatri_rao{"khatri_rao"};

}  // namespace emmex::op
