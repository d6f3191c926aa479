#pragma once

// Splits a joint graph into a forward and a backward pass, and decides what is saved or recomputed.

#include <memory>
#include <vector>

#include "ir/graph.h"

namespace emmex::plan {

/// A forward and a backward pass that run at different times.
struct Split {
  /// Returns the forward outputs, and then the residuals: the other values that the backward pass
  /// needs.
  std::unique_ptr<ir::Graph> forward;
  std::unique_ptr<ir::Graph> backward;
  /// For each input of `backward`, a position in: the joint graph's inputs, then `forward`'s
  /// outputs.
  std::vector<int> backward_sources;
};

struct SplitPoint {
  /// The joint graph's first inputs and outputs are the forward pass's.
  std::size_t inputs = 0;
  std::size_t outputs = 0;
  /// This many of the first outputs stay unchanged until the backward pass, which may read them.
  std::size_t lasting_outputs = 0;
};

/// Cuts the joint graph at that point.
Split split(const ir::Graph& joint, const SplitPoint& point);

}  // namespace emmex::plan
