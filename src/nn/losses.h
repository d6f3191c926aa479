#pragma once

// Losses for classification, and the logarithms of probabilities that they take.

#include <optional>

#include "ir/value.h"

namespace emmex::nn {

/// log(sum(exp(x))) in ir::as_real's dtype, without overflow. The axes stay, with size 1.
ir::Value log_sum_exp(ir::Value x, const ir::Axes& axes);

/// The maximum over the axes where that is finite, and else 0: the shift that keeps exp in range.
ir::Value finite_maximum(ir::Value x, const ir::Axes& axes);

/// A log softmax that keeps the logarithm of a probability near 1 apart from 0.
ir::Value log_probabilities(ir::Value scores, int axis);

struct NllLoss {
  enum class Reduction { kNone, kMean, kSum };

  /// Of the classes.
  int axis = 1;
  Reduction reduction = Reduction::kMean;
  std::optional<std::int64_t> ignored_label{};
  /// The share of each target that is spread over all classes.
  double smoothing = 0;
};

/// The negative log-likelihood of each label, in float32 for 16-bit floats. `weights` is optional,
/// with one for each class, and a mean divides by the labels' weights.
ir::Value nll_loss(ir::Value logs, ir::Value labels, ir::Value weights, const NllLoss& p);

}  // namespace emmex::nn
