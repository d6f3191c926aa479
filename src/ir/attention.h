#pragma once

// The Attention primitive: its types, its gradient and its decomposition.

#include "ir/primitives.h"

namespace emmex::ir {

/// The queries, keys and values, and the inputs of the steps.
int operand_count(const Attention& p);

std::vector<Type> attention_types(const Attention& p, const Values& inputs);
/// Those of the queries, the keys and the values.
Values attention_gradients(const Attention& p, const Values& inputs, const Values& results,
                           Value gradient);
/// The first result, from matmuls that store their scores.
Value attention_as_matmuls(const Attention& p, const Values& inputs);

}  // namespace emmex::ir
