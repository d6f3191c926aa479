#pragma once

// Optimizer updates of one weight.

#include <cstdint>

#include "emmex/function.h"

namespace emmex::op {

// An update returns the new weight and changes its state in place:
// `op::sgd_update.into(weight, {weight, gradient}, {.lr = 0.1})`.
// A negative clip_gradient means no clipping. lazy_update concerns sparse gradients only.

/// Takes weight and gradient.
struct SgdUpdate {
  double lr = 0;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
  bool lazy_update = true;
};
/// The weight after a step of gradient descent. Inputs: weight, grad.
inline constexpr Function<SgdUpdate> sgd_update{"sgd_update"};

/// Takes weight, gradient and the momentum's state.
struct SgdMomUpdate {
  double lr = 0;
  double momentum = 0;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
  bool lazy_update = true;
};
/// The weight after a step of gradient descent with momentum. Inputs: weight, grad, mom.
inline constexpr Function<SgdMomUpdate> sgd_mom_update{"sgd_mom_update"};

/// Takes weight, gradient, mean and variance. The caller folds the bias correction into lr.
struct AdamUpdate {
  double lr = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
  bool lazy_update = true;
};
/// The weight after a step of Adam, without bias correction. Inputs: weight, grad, mean, var.
inline constexpr Function<AdamUpdate> adam_update{"adam_update"};

// An update with `mp` in its name also takes a float32 copy of the weight as its last state, and
// computes with that.
/// The weight after a step of gradient descent, made on its float32 copy. Inputs: weight, grad,
/// weight32.
inline constexpr Function<SgdUpdate> mp_sgd_update{"mp_sgd_update"};
/// The weight after a step of gradient descent with momentum, made on its float32 copy. Inputs:
/// weight, grad, mom, weight32.
inline constexpr Function<SgdMomUpdate> mp_sgd_mom_update{"mp_sgd_mom_update"};

/// Takes weight, gradient and the momentum's state.
struct NagUpdate {
  double lr = 0;
  double momentum = 0;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
};
/// The weight after a step of Nesterov's method. Inputs: weight, grad, mom.
inline constexpr Function<NagUpdate> nag_mom_update{"nag_mom_update"};
/// The weight after a step of Nesterov's method, made on its float32 copy. Inputs: weight, grad,
/// mom, weight32.
inline constexpr Function<NagUpdate> mp_nag_mom_update{"mp_nag_mom_update"};

struct SignSgdUpdate {
  double lr = 0;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
};
/// The weight after a step of descent along the gradient's sign. Inputs: weight, grad.
inline constexpr Function<SignSgdUpdate> signsgd_update{"signsgd_update"};

struct SignumUpdate {
  double lr = 0;
  double momentum = 0;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
  double wd_lh = 0;
};
/// The weight after a step of descent along the momentum's sign. Inputs: weight, grad, mom.
inline constexpr Function<SignumUpdate> signum_update{"signum_update"};

struct FtmlUpdate {
  double lr = 0;
  double beta1 = 0.6;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  std::int64_t t = 0;
  double wd = 0;
  double rescale_grad = 1;
  double clip_grad = -1;
};
/// The weight after a step of FTML. Inputs: weight, grad, d, v, z.
inline constexpr Function<FtmlUpdate> ftml_update{"ftml_update"};

struct FtrlUpdate {
  double lr = 0;
  double lamda1 = 0.01;
  double beta = 1;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
};
/// The weight after a step of FTRL. Inputs: weight, grad, z, n.
inline constexpr Function<FtrlUpdate> ftrl_update{"ftrl_update"};

struct RmsPropUpdate {
  double lr = 0;
  double gamma1 = 0.95;
  double epsilon = 1e-8;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
  double clip_weights = -1;
};
/// The weight after a step of RMSProp. Inputs: weight, grad, n.
inline constexpr Function<RmsPropUpdate> rmsprop_update{"rmsprop_update"};

struct CenteredRmsPropUpdate {
  double lr = 0;
  double gamma1 = 0.95;
  double gamma2 = 0.9;
  double epsilon = 1e-8;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
  double clip_weights = -1;
};
/// The weight after a step of centred RMSProp with momentum. Inputs: weight, grad, n, g, delta.
inline constexpr Function<CenteredRmsPropUpdate> rmspropalex_update{"rmspropalex_update"};

struct AdagradUpdate {
  double lr = 0;
  double epsilon = 1e-7;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
};
/// The weight after a step of AdaGrad. Inputs: weight, grad, history.
inline constexpr Function<AdagradUpdate> adagrad_update{"_sparse_adagrad_update"};

struct GroupAdagradUpdate {
  double lr = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
  double epsilon = 1e-5;
};
/// The weight after a step of AdaGrad with one history for each row. Inputs: weight, grad, history.
inline constexpr Function<GroupAdagradUpdate> group_adagrad_update{"_contrib_group_adagrad_update"};

/// Its last input scales the gradient; if that is zero or not finite, nothing changes.
struct AdamWUpdate {
  double lr = 0;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double wd = 0;
  double eta = 0;
  double clip_gradient = -1;
};
/// The weight after a step of Adam with decoupled decay. Inputs: weight, grad, mean, var,
/// rescale_grad.
inline constexpr Function<AdamWUpdate> adamw_update{"_adamw_update"};
/// The weight after a step of Adam with decoupled decay, made on its float32 copy. Inputs: weight,
/// grad, mean, var, weight32, rescale_grad.
inline constexpr Function<AdamWUpdate> mp_adamw_update{"_mp_adamw_update"};
/// The weight after a step of AdaBelief. Inputs: weight, grad, mean, var, rescale_grad.
inline constexpr Function<AdamWUpdate> adabelief_update{"_adabelief_update"};
/// The weight after a step of AdaBelief, made on its float32 copy. Inputs: weight, grad, mean, var,
/// weight32, rescale_grad.
inline constexpr Function<AdamWUpdate> mp_adabelief_update{"_mp_adabelief_update"};

/// Returns the direction of a step.
struct LambDirection {
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-6;
  std::int64_t t = 0;
  bool bias_correction = true;
  double wd = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
};
/// The direction of a step of LAMB. Inputs: weight, grad, mean, var.
inline constexpr Function<LambDirection> lamb_update_phase1{"lamb_update_phase1"};
/// The direction of a step of LAMB. Inputs: weight, grad, mean, var, weight32.
inline constexpr Function<LambDirection> mp_lamb_update_phase1{"mp_lamb_update_phase1"};

/// Takes the weight, the direction, and the norms of both.
struct LambStep {
  double lr = 0;
  double lower_bound = -1;
  double upper_bound = -1;
};
/// The weight after a step of LAMB in direction g, given the norms r1 of the weight and r2 of g.
/// Inputs: weight, g, r1, r2.
inline constexpr Function<LambStep> lamb_update_phase2{"lamb_update_phase2"};
/// The weight after a step of LAMB in direction g, given the norms r1 of the weight and r2 of g.
/// Inputs: weight, g, r1, r2, weight32.
inline constexpr Function<LambStep> mp_lamb_update_phase2{"mp_lamb_update_phase2"};

}  // namespace emmex::op
