#pragma once

// Automatic differentiation of primitives.

#include "base/function_ref.h"
#include "ir/graph.h"

namespace emmex::ir {

/// Adds to the graph the gradients of `sources`, given those of `heads` (none means zero).
/// A source that no head depends on gets zeros.
Values differentiate(const Values& heads, const Values& head_gradients, const Values& sources);

/// The gradients of a function's inputs, given those of its results (none means zero). Unlike with
/// differentiate(), each input counts on its own, even if it was computed from another.
Values gradients_through(FunctionRef<Values(const Values&)> function, const Values& inputs,
                         const Values& result_gradients);

/// A gradient or none for each input of a node, from a gradient or none for each of its outputs.
Values input_gradients(const Node& node, const Values& output_gradients);

}  // namespace emmex::ir
