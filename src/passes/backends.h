#pragma once

// What MXNet calls a backend: a named rewriting of a graph, built in or from an extension library.

#include <functional>
#include <optional>

#include "emmex/attrs.h"
#include "emmex/ndarray.h"
#include "emmex/symbol.h"

namespace emmex::passes {

struct BackendRequest {
  Attrs options{};
  /// The values of some of the variables.
  ByName<NDArray> arguments{};
  ByName<NDArray> auxiliary_states{};
  /// Of other variables.
  ByName<Shape> shapes{};
  ByName<DType> dtypes{};
  /// Whether a partitioner is told the shapes and dtypes that follow from all those.
  bool infers = true;
};

struct BackendResult {
  Symbol symbol;
  /// The values of the variables that a pass has added.
  ByName<NDArray> arguments{};
  ByName<NDArray> auxiliary_states{};
};

/// Rewrites a graph with the backend of that name, as MXNet's `optimize_for` does.
BackendResult optimized_for(const Symbol& symbol, const std::string& backend,
                            const BackendRequest& request = {});

using Backend = std::function<BackendResult(const Symbol&, const BackendRequest&)>;
/// Replaces any earlier one of that name.
void add_backend(const std::string& name, Backend backend);

/// With those operators in nodes of _CachedOp. The backend must be "default" or "default_v2".
Symbol partitioned_by_operators(const Symbol& symbol, const std::string& backend,
                                const std::vector<std::string>& operators);
/// Chooses the operators that optimized_for() groups for one of those two backends, or none.
void set_backend_operators(const std::string& backend,
                           std::optional<std::vector<std::string>> operators);

/// Whether the options ask for one input of a subgraph for each entry, and not for each edge.
bool shares_inputs(const Attrs& options);

}  // namespace emmex::passes
