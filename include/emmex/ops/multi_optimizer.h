#pragma once

// Optimizer updates of many weights at once.

#include <cstdint>
#include <vector>

#include "emmex/function.h"

namespace emmex::op {

// These take the inputs of the single update for one weight after another, and return each new
// weight. The preloaded ones take vectors of learning rates and of decays last.

struct MultiSgd {
  std::vector<double> lrs{};
  std::vector<double> wds{};
  double rescale_grad = 1;
  double clip_gradient = -1;
  std::int64_t num_weights = 1;
};
/// Many weights after a step of gradient descent. Inputs: data (a list).
inline constexpr Function<MultiSgd> multi_sgd_update{"multi_sgd_update"};
/// Many weights after a step of gradient descent, made on their float32 copies. Inputs: data (a
/// list).
inline constexpr Function<MultiSgd> multi_mp_sgd_update{"multi_mp_sgd_update"};

struct MultiSgdMom {
  std::vector<double> lrs{};
  std::vector<double> wds{};
  double momentum = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
  std::int64_t num_weights = 1;
};
/// Many weights after a step of gradient descent with momentum. Inputs: data (a list).
inline constexpr Function<MultiSgdMom> multi_sgd_mom_update{"multi_sgd_mom_update"};
/// Many weights after a step of gradient descent with momentum, made on their float32 copies.
/// Inputs: data (a list).
inline constexpr Function<MultiSgdMom> multi_mp_sgd_mom_update{"multi_mp_sgd_mom_update"};

struct PreloadedSgd {
  double rescale_grad = 1;
  double clip_gradient = -1;
  std::int64_t num_weights = 1;
};
/// Many weights after a step of gradient descent. Inputs: data (a list).
inline constexpr Function<PreloadedSgd> preloaded_multi_sgd_update{"preloaded_multi_sgd_update"};
/// Many weights after a step of gradient descent, made on their float32 copies. Inputs: data (a
/// list).
inline constexpr Function<PreloadedSgd> preloaded_multi_mp_sgd_update{
    "preloaded_multi_mp_sgd_update"};

struct PreloadedSgdMom {
  double momentum = 0;
  double rescale_grad = 1;
  double clip_gradient = -1;
  std::int64_t num_weights = 1;
};
/// Many weights after a step of gradient descent with momentum. Inputs: data (a list).
inline constexpr Function<PreloadedSgdMom> preloaded_multi_sgd_mom_update{
    "preloaded_multi_sgd_mom_update"};
/// Many weights after a step of gradient descent with momentum, made on their float32 copies.
/// Inputs: data (a list).
inline constexpr Function<PreloadedSgdMom> preloaded_multi_mp_sgd_mom_update{
    "preloaded_multi_mp_sgd_mom_update"};

struct MultiAdamW {
  std::vector<double> lrs{};
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-8;
  std::vector<double> wds{};
  std::vector<double> etas{};
  double clip_gradient = -1;
  std::int64_t num_weights = 1;
};
/// Many weights after a step of Adam with decoupled decay. Inputs: data (a list).
inline constexpr Function<MultiAdamW> multi_adamw_update{"_multi_adamw_update"};
/// Many weights after a step of Adam with decoupled decay, made on their float32 copies. Inputs:
/// data (a list).
inline constexpr Function<MultiAdamW> multi_mp_adamw_update{"_multi_mp_adamw_update"};
/// Many weights after a step of AdaBelief. Inputs: data (a list).
inline constexpr Function<MultiAdamW> multi_adabelief_update{"_multi_adabelief_update"};
/// Many weights after a step of AdaBelief, made on their float32 copies. Inputs: data (a list).
inline constexpr Function<MultiAdamW> multi_mp_adabelief_update{"_multi_mp_adabelief_update"};

struct MultiLamb {
  std::vector<double> learning_rates{};
  double beta1 = 0.9;
  double beta2 = 0.999;
  double epsilon = 1e-6;
  std::vector<double> wds{};
  double rescale_grad = 1;
  double lower_bound = -1;
  double upper_bound = -1;
  double clip_gradient = -1;
  bool bias_correction = true;
  std::vector<double> step_count{};
  std::int64_t num_tensors = 1;
};
/// Many weights after a step of LAMB. Inputs: data (a list).
inline constexpr Function<MultiLamb> multi_lamb_update{"_multi_lamb_update"};
/// Many weights after a step of LAMB, made on their float32 copies. Inputs: data (a list).
inline constexpr Function<MultiLamb> multi_mp_lamb_update{"_multi_mp_lamb_update"};
// These always correct the bias.
/// Many weights after a step of LANS. Inputs: data (a list).
inline constexpr Function<MultiLamb> multi_lans_update{"_multi_lans_update"};
/// Many weights after a step of LANS, made on their float32 copies. Inputs: data (a list).
inline constexpr Function<MultiLamb> multi_mp_lans_update{"_multi_mp_lans_update"};

/// Takes vectors of learning rates, the weights' and gradients' sums of squares, and decays.
struct Lars {
  double eta = 0;
  double eps = 0;
  double rescale_grad = 1;
};
/// Learning rates, each scaled by the ratio of its weight's norm to its gradient's. Inputs: lrs,
/// weights_sum_sq, grads_sum_sq, wds.
inline constexpr Function<Lars> multi_lars{"multi_lars"};

struct ArrayCount {
  std::int64_t num_arrays = 0;
  /// Only for multi_sum_sq.
  double scale = 1;
};
/// Each input's sum of squares, as a float32 vector. Inputs: data (a list).
inline constexpr Function<ArrayCount> multi_sum_sq{"multi_sum_sq"};
// Has no outputs: call it with `all`.
/// Overwrites each input with zeros. Inputs: data (a list).
inline constexpr Function<ArrayCount> reset_arrays{"reset_arrays"};

struct AllFinite {
  bool init_output = true;
};
/// 1 if every element is finite, else 0.
inline constexpr Function<AllFinite> all_finite{"all_finite"};

struct MultiAllFinite {
  std::int64_t num_arrays = 1;
  bool init_output = true;
};
/// 1 if every element is finite, else 0. Inputs: data (a list).
inline constexpr Function<MultiAllFinite> multi_all_finite{"multi_all_finite"};

}  // namespace emmex::op
