#pragma once

// Primitives that need no operator of their own in another format.

#include <optional>

#include "emmex/ndarray.h"
#include "ir/graph.h"

namespace emmex::onnx {

/// Whether the result is the first input, in a format that broadcasts and has no gradients.
bool passes_through(const ir::Node& node);
/// Whether the kernel is ir::provided's, whose result is its second input.
bool is_check(const ir::Host& kernel);
/// The result of a host kernel that has no inputs.
std::optional<NDArray> table_of(const ir::Node& node);

}  // namespace emmex::onnx
