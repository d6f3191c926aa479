#pragma once

// Control flow on arrays.

#include "emmex/ndarray.h"

namespace emmex::control_flow {

/// Waits for the only element.
bool is_true(const NDArray& condition);

/// The rows along a new first axis, with zeros after them up to `count`.
NDArray stacked(std::vector<NDArray> rows, std::int64_t count);

}  // namespace emmex::control_flow
