#pragma once

// Reading and writing at positions that tensors hold. The indices of these functions count from 0,
// and the nearest valid one stands for any other, so pass a user's through checked_indices.

#include "emmex/error.h"
#include "ir/value.h"

namespace emmex::nn {

struct IndexCheck {
  /// Whether a negative index counts from the end, or is out of range.
  bool allows_negative = true;
  ErrorKind error = ErrorKind::kIndex;
};

/// The indices as int64 from 0. One outside an axis of that size fails the run.
ir::Value checked_indices(ir::Value indices, const Dim& size, IndexCheck check = {});

/// Checks each slice of `tuples` along `axis` against the next dimension of `indexed`.
ir::Values checked_tuples(ir::Value tuples, int axis, const Shape& indexed);

/// How a scatter combines an element with its updates. With kReplace, the last one stays.
enum class Scatter { kReplace, kAdd, kMultiply, kMax, kMin };

/// NumPy's advanced indexing. `indices` has a tensor or no value for each of the first axes, and
/// the tensors broadcast. Their axes replace the indexed ones if those are neighbours, and else
/// come first.
ir::Value index(ir::Value x, const ir::Values& indices);

/// x with `updates`, which broadcast, where index() would read.
ir::Value index_put(ir::Value x, const ir::Values& indices, ir::Value updates,
                    Scatter how = Scatter::kReplace);

/// For each index, the element that differs from its own position only along `axis`. The indices
/// may cover less than x along the other axes.
ir::Value gather_elements(ir::Value x, ir::Value indices, int axis);

/// x with `updates`, of the indices' shape, where gather_elements() would read.
ir::Value scatter_elements(ir::Value x, ir::Value indices, ir::Value updates, int axis,
                           Scatter how);

/// Bools with a new axis of size `depth`, which are true at each index. One out of range is
/// nowhere.
ir::Value one_hot(ir::Value indices, const Dim& depth, int axis);

}  // namespace emmex::nn
