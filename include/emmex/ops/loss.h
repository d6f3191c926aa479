#pragma once

// Output layers and losses.

#include "emmex/function.h"

namespace emmex::op {

// An output layer starts the backward pass itself: it ignores the gradient of its output.

enum class Normalization { kBatch, kNull, kValid };

/// Takes data and labels, and returns probabilities; its gradient is that of the cross entropy.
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
/// Returns softmax, and sends back the gradient of its cross entropy with the labels. Inputs: data,
/// label.
inline constexpr Function<SoftmaxOutput> softmax_output{"SoftmaxOutput"};

/// Takes data and labels, and returns the prediction.
struct RegressionOutput {
  double grad_scale = 1;
};
/// Returns the data, and sends back the gradient of half the mean squared error. Inputs: data,
/// label.
inline constexpr Function<RegressionOutput> linear_regression_output{"LinearRegressionOutput"};
/// Returns the sigmoid, and sends back the gradient of the mean logistic loss. Inputs: data, label.
inline constexpr Function<RegressionOutput> logistic_regression_output{"LogisticRegressionOutput"};
/// Returns the data, and sends back the gradient of the mean absolute error. Inputs: data, label.
inline constexpr Function<RegressionOutput> mae_regression_output{"MAERegressionOutput"};

struct MakeLoss {
  double grad_scale = 1;
  double valid_thresh = 0;
  Normalization normalization = Normalization::kNull;
};
/// Returns the data, and treats its sum as the loss.
inline constexpr Function<MakeLoss> make_loss{"MakeLoss"};

/// The cross entropy of each row's softmax with its label, summed. Inputs: data, label.
inline constexpr Function<> softmax_cross_entropy{"softmax_cross_entropy"};

// Returns the data, and a gradient of ones.
/// Returns the data, and treats its sum as the loss.
inline constexpr Function<> plain_make_loss{"make_loss"};

/// Takes scores and classes.
struct SVMOutput {
  double margin = 1;
  double regularization_coefficient = 1;
  bool use_linear = false;
};
/// Returns the data, and sends back the gradient of the hinge loss. Inputs: data, label.
inline constexpr Function<SVMOutput> svm_output{"SVMOutput"};

/// Takes activations and their moving average, which it updates in training.
struct SparsenessPenalty {
  double sparseness_target = 0.1;
  double penalty = 0.001;
  double momentum = 0.9;
};
/// Returns the data, and adds a penalty on its mean activation to the gradient. Inputs: data,
/// moving_avg.
inline constexpr Function<SparsenessPenalty> identity_attach_kl_sparse_reg{
    "IdentityAttachKLSparseReg"};

}  // namespace emmex::op
