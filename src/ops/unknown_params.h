#pragma once

// What an operator without parameters does with arguments.

#include "ops/operator.h"

namespace emmex::ops {

/// Throws if a call that runs at once has an argument that parse_call() would pass over. A node
/// may have any: its attributes are also the user's notes.
void refuse_unknown_params(const Operator& op, const Attrs& attrs);

}  // namespace emmex::ops
