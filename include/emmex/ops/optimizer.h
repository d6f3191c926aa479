#pragma once

#include "emmex/function.h"

namespace emmex::op {

// An update gives the new weight and changes its state in place:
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
inline constexpr Function<AdamUpdate> adam_update{"adam_update"};

}  // namespace emmex::op
