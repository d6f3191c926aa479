#pragma once

// Deferred compute: operators on arrays build a graph, and run only if their results are read.
// Gluon 2 hybridizes a block that way.

#include "base/function_ref.h"
#include "emmex/ndarray.h"
#include "ops/operator.h"

namespace emmex::deferred {

bool is_on();
/// Turns deferred compute on or off for this thread, and returns the previous setting.
bool set_on(bool defers);

/// Makes each array stand for a variable.
void set_variables(const std::vector<NDArray>& arrays, const std::vector<Symbol>& variables);
/// Takes the array out of its graph; it keeps its value.
void clear(const NDArray& array);
/// The recorded graph whose outputs are these arrays.
Symbol symbol_of(const std::vector<NDArray>& arrays);

/// Adds an operator to the graph of its inputs. It runs at once if only that tells the types of
/// its results, or if it must write `outputs`.
std::vector<NDArray> invoke(const ops::Operator& op, const std::vector<NDArray>& inputs,
                            const Attrs& attrs, const std::vector<NDArray>& outputs,
                            const std::vector<Symbol>& subgraphs = {});
/// A result through which no gradient flows, or a plain handle if the array is in no graph.
NDArray detached(const NDArray& array);
/// Records a copy of a whole graph; `run` computes its outputs.
std::vector<NDArray> record_graph(const Symbol& graph, const std::vector<NDArray>& inputs,
                                  FunctionRef<std::vector<NDArray>()> run);

/// Submits the recorded calls that the array depends on. Call it before any read or write.
void compute(const NDArray& array);

}  // namespace emmex::deferred
