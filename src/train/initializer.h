#pragma once

// The initial values of parameters.

#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "emmex/ndarray.h"
#include "io/formats/variables.h"

namespace emmex::train {

/// A parameter's first value, as float32. It follows the variable's `__init__`; without one, or
/// with a kind that we lack (then `warn` is told), it is He's normal for a weight, ones for a
/// scale or a variance, and zeros for the rest.
NDArray initial_value(const formats::Variable& variable, const Shape& shape,
                      FunctionRef<void(const std::string&)> warn);

}  // namespace emmex::train
