#pragma once

// Gradients as graphs. The operator `_gradient` holds the forward graph, and lowers by
// differentiating it.

#include <functional>

#include "graph/node.h"
#include "ops/registry.h"

namespace emmex::graph {

/// The gradients of the sum of all outputs, for the arguments of those names.
Symbol gradient_of(const Symbol& symbol, const std::vector<std::string>& arguments);

/// The gradients of the wanted inputs of `forward`. `all` has its inputs, and then a gradient for
/// each of its outputs.
std::vector<Entry> replay_gradient(
    const std::function<std::vector<Entry>(std::vector<Entry>)>& forward,
    const std::vector<bool>& wanted, const std::vector<Entry>& all);

/// Registers the operator `_gradient`.
void add_gradient_op(ops::Registry& registry);

}  // namespace emmex::graph
