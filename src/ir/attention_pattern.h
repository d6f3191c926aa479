#pragma once

// Finds attention among matmuls, a softmax and the elementwise ops around it.

#include "ir/graph.h"

namespace emmex::ir {

struct FoundAttention {
  Attention attention;
  /// The primitive's inputs, but with the keys transposed, and with any axes for the batch.
  Values operands;
  /// The axes that keep grouped heads and masks mere views.
  Shape batch;
  /// Whether the scores are rounded to another dtype on their way.
  bool has_casts = false;

  /// Adds the primitive, for operands that stand for those above. Returns its result in that
  /// shape, or no value if the back end has no kernel.
  Value build(Values given, const Shape& shape, FunctionRef<bool(const Node&)> has_kernel) const;
};

/// The attention whose last matmul is this node, if nothing else reads its scores.
std::optional<FoundAttention> attention_ending_in(const Node& node, const ValueMap<int>& uses);

}  // namespace emmex::ir
