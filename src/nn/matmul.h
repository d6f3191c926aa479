#pragma once

// Matmul of tensors of any rank.

#include "ir/value.h"

namespace emmex::nn {

/// NumPy's matmul: the axes before the last two broadcast, and a vector is one row or one column.
ir::Value matmul(ir::Value a, ir::Value b);

}  // namespace emmex::nn
