#pragma once

// Prepares a graph's head for training: its loss layers, and its number of classes.

#include <string>
#include <vector>

#include "base/function_ref.h"
#include "emmex/io.h"
#include "emmex/symbol.h"
#include "train/metrics.h"

namespace emmex::train {

/// A classifier's graph in the form that can be trained: each output is a loss layer's.
struct Objective {
  Symbol symbol;
  Loss loss = Loss::kCrossEntropy;
  /// The variables that take the targets.
  std::vector<std::string> labels{};
  /// Whether the gradients are sums over the batch, and not means.
  bool sums_over_batch = true;
};

/// Keeps a graph's own loss layers. A graph without one gets the cross entropy of its one output,
/// which holds logits unless it comes from a softmax.
Objective objective_of(const Symbol& symbol);

/// For fine-tuning: unless the last layer has that many classes, it gets the new width and loses
/// its weights, and `on_note` is told.
Checkpoint with_classes(Checkpoint checkpoint, int class_count,
                        FunctionRef<void(const std::string&)> on_note);

}  // namespace emmex::train
