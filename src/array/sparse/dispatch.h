#pragma once

// Operators on sparse arrays. A Plan is dense, so these calls are steps of their own: a sparse
// kernel where there is one, and else the dense form between conversions.

#include "array/invoke.h"
#include "emmex/sparse.h"

namespace emmex::sparse {

/// Whether the call returns a sparse result or gradient even for dense inputs.
bool makes_sparse(const ops::Call& call);

/// For each visible output.
std::vector<Storage> result_storages(const ops::Call& call, const std::vector<Storage>& inputs);
/// Whether the gradient that the call sends to that input has few rows.
bool has_row_sparse_gradient(const ops::Call& call, const std::vector<Storage>& inputs, int input);

/// As run_opaque, for any operator, with outputs as for run.
std::vector<NDArray> run_call(const ops::Call& call, const std::string& place,
                              const std::vector<NDArray>& inputs,
                              const std::vector<NDArray>& outputs, const RunOptions& options,
                              std::shared_ptr<void>& state);

}  // namespace emmex::sparse
