#pragma once

// Decompositions of the larger primitives into simpler ones, which may have their own.

#include "ir/primitives.h"

namespace emmex::ir {

/// The plain form is the textbook's, for export. The one that runs reads large arrays less often,
/// and keeps sums of squares in range.
enum class Form { kPlain, kToRun };

bool has_decomposition(const Primitive& primitive);

/// The same results from simpler primitives, for a back end without a kernel for this one. Those
/// that only the gradient's kernel reads are left off.
Values decomposition(const Primitive& primitive, const Values& inputs, Form form = Form::kPlain);

}  // namespace emmex::ir
