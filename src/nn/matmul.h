#pragma once

// Matmul of tensors of any rank.

#include "ir/value.h"

namespace emmex::nn {

/// NumPy's matmul: the axes before the last two broadcast, and a vector is one row or one column.
ir::Value matmul(ir::Value a, ir::Value b);

/// Sums the products over pairs of axes, for each position of the paired batch axes. The result has
/// the batch axes, then the other axes of a, then those of b.
ir::Value tensordot(ir::Value a, ir::Value b, const ir::Axes& a_summed, const ir::Axes& b_summed,
                    const ir::Axes& a_batch = {}, const ir::Axes& b_batch = {});

}  // namespace emmex::nn
