#pragma once

// MXNet 2.0's optimization constraints, which keep nodes out of mixed precision.

#include "graph/node.h"

namespace emmex::graph {

/// The only constraint, as a bit flag.
inline constexpr unsigned kForbidsMixedPrecision = 1;

/// The constraints that this thread puts on the nodes that it records.
unsigned optimization_constraints();
/// Sets this thread's constraints, and returns the previous ones.
unsigned set_optimization_constraints(unsigned constraints);
/// Notes this thread's constraints, if it has any, as the node's `__opt_constraint__`.
void note_constraints(Node& node);
bool forbids_mixed_precision(const Node& node);

}  // namespace emmex::graph
