#pragma once

// Automatic differentiation of primitives.

#include "ir/graph.h"

namespace emmex::ir {

/// Adds to the graph the gradients of `sources`, given those of `heads` (none means zero).
/// A source that no head depends on gets zeros.
Values differentiate(const Values& heads, const Values& head_gradients, const Values& sources);

/// A gradient or none for each input of a node, from a gradient or none for each of its outputs.
Values input_gradients(const Node& node, const Values& output_gradients);

}  // namespace emmex::ir
