#pragma once

// Imperative execution: runs an operator or a Program on arrays, and records it for autograd.

#include <vector>

#include "array/state.h"
#include "graph/executable.h"

namespace emmex {

struct RunOptions {
  graph::LaunchValues values{};
  /// Where a Program without inputs runs; any other runs where its first input lives.
  Context context = cpu();
  bool training = false;
  /// Whether matmuls on a GPU may use TF32.
  bool allows_tf32_matmul = true;
  /// As in graph::Signature.
  std::vector<Shape> tuples{};
};

/// Submits a Program, and records it if this thread records and an input has history.
/// It overwrites `outputs`, or makes new ones if the list is empty.
std::vector<NDArray> run(const graph::Program& program, std::vector<NDArray> inputs,
                         std::vector<NDArray> outputs, RunOptions options);

/// Runs one operator, which may be opaque, as run() does a Program; `place` names it in errors.
/// Only Custom takes sparse arrays here.
std::vector<NDArray> run_dense(const ops::Call& call, const std::string& place,
                               const std::vector<NDArray>& inputs,
                               const std::vector<NDArray>& outputs, const RunOptions& options,
                               std::shared_ptr<void>& state);
/// Whether the profiler sees the call as a profiler::CompositeOperator. Custom operators and the
/// bodies of loops show the operators inside them instead.
bool is_composite(const ops::Call& call, bool is_sparse);
/// Runs one operator on dense or sparse arrays.
std::vector<NDArray> run_operator(const ops::Call& call, const std::string& place,
                                  const std::vector<NDArray>& inputs,
                                  const std::vector<NDArray>& outputs, RunOptions options,
                                  std::shared_ptr<void>& state);

/// Parses the parameters from text, and runs the operator.
std::vector<NDArray> run_parsed(const ops::Operator& op, const std::vector<NDArray>& inputs,
                                const Attrs& attrs, const std::vector<NDArray>& outputs,
                                const std::vector<Symbol>& subgraphs = {});

/// Where the operator would run, and put new results.
Context context_for(const ops::Call& call, const std::vector<NDArray>& inputs,
                    const std::vector<NDArray>& outputs);

/// Throws unless the caller's arrays may take results of those types.
void check_outputs(const std::vector<NDArray>& outputs, const std::vector<ir::Type>& types);

/// Copies the results into `outputs` and returns those; without any, returns the results.
std::vector<NDArray> delivered(std::vector<NDArray> results, const std::vector<NDArray>& outputs);

/// Records that `view` is a range of the elements of `source`, which must be recorded.
void record_view(const NDArray& source, const NDArray& view);

/// Whether an operator on this array would be recorded.
bool is_recorded(const NDArray& array);

}  // namespace emmex
