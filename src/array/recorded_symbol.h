#pragma once

// Turns what autograd has recorded into a Symbol.

#include "base/function_ref.h"
#include "emmex/ndarray.h"
#include "emmex/symbol.h"

namespace emmex::autograd {

/// What the arrays were computed by. `variable_for` is called once for each array that this
/// started from.
Symbol recorded_symbol(const std::vector<NDArray>& heads,
                       FunctionRef<Symbol(const NDArray& leaf)> variable_for);

}  // namespace emmex::autograd
