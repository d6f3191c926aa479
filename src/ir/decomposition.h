#pragma once

#include "ir/primitives.h"

namespace emmex::ir {

bool has_decomposition(const Primitive& primitive);

/// The same results from simpler primitives, for a back end without a kernel for this one.
Values decomposition(const Primitive& primitive, const Values& inputs);

}  // namespace emmex::ir
