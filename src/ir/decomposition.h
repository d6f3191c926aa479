#pragma once

#include "ir/primitives.h"

namespace emmex::ir {

/// The plain form is the same for all extents; the fast one reads large arrays less often.
enum class Form { kPlain, kFast };

bool has_decomposition(const Primitive& primitive);

/// The same results from simpler primitives, for a back end without a kernel for this one.
Values decomposition(const Primitive& primitive, const Values& inputs, Form form = Form::kPlain);

}  // namespace emmex::ir
