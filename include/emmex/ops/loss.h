#pragma once

#include "emmex/function.h"

namespace emmex::op {

// An output layer starts the backward pass itself: it ignores the gradient of its output.

enum class Normalization { kBatch, kNull, kValid };

/// Takes data and labels, and gives probabilities; its gradient is that of the cross entropy.
struct SoftmaxOutput {
  double grad_scale = 1;
  double ignore_label = -1;
  bool multi_output = false;
  bool use_ignore = false;
  bool preserve_shape = false;
  Normalization normalization = Normalization::kNull;
  bool out_grad = false;
  double smooth_alpha = 0;
};
inline constexpr Function<SoftmaxOutput> softmax_output{"SoftmaxOutput"};

/// Takes data and labels, and gives the prediction.
struct RegressionOutput {
  double grad_scale = 1;
};
inline constexpr Function<RegressionOutput> linear_regression_output{"LinearRegressionOutput"};
inline constexpr Function<RegressionOutput> logistic_regression_output{"LogisticRegressionOutput"};
inline constexpr Function<RegressionOutput> mae_regression_output{"MAERegressionOutput"};

struct MakeLoss {
  double grad_scale = 1;
  double valid_thresh = 0;
  Normalization normalization = Normalization::kNull;
};
inline constexpr Function<MakeLoss> make_loss{"MakeLoss"};

/// Takes rows of logits and a class for each, and gives the summed cross entropy.
inline constexpr Function<> softmax_cross_entropy{"softmax_cross_entropy"};

/// Gives the data, and a gradient of ones.
inline constexpr Function<> plain_make_loss{"make_loss"};

/// Takes scores and classes.
struct SVMOutput {
  double margin = 1;
  double regularization_coefficient = 1;
  bool use_linear = false;
};
inline constexpr Function<SVMOutput> svm_output{"SVMOutput"};

/// Takes activations and their moving average, which it updates in training.
struct SparsenessPenalty {
  double sparseness_target = 0.1;
  double penalty = 0.001;
  double momentum = 0.9;
};
inline constexpr Function<SparsenessPenalty> identity_attach_kl_sparse_reg{
    "IdentityAttachKLSparseReg"};

}  // namespace emmex::op
