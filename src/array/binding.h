#pragma once

// The ways in which MXNet's frontends find the arrays of a BoundGraph.

#include <set>

#include "array/bound_graph.h"

namespace emmex {

/// A graph's arrays in the order of Symbol::arguments and Symbol::auxiliary_states.
struct ArraysByRole {
  std::vector<NDArray> arguments{};
  /// One for each argument; none where no gradient is wanted.
  std::vector<NDArray> gradients{};
  std::vector<NDArray> auxiliary_states{};
};

ArraysByRole arrays_by_role(const BoundGraph& graph);

/// `requests` has one for each argument. The outputs may share memory with those of `donor`.
BoundGraph bind_by_role(const Symbol& symbol, Placement placement, const ArraysByRole& arrays,
                        const std::vector<GradReq>& requests, const BoundGraph* donor);

/// What is known of the variables. As in MXNet, names that the graph lacks are skipped: one list of
/// names serves all the graphs of a bucketed model.
struct Binding {
  ByName<Shape> shapes{};
  ByName<DType> types{};
  ByName<Storage> storages{};
  /// Arrays to bind as they are.
  ByName<NDArray> given{};
  /// Arguments that aren't listed get no gradient.
  ByName<GradReq> requests{};
  /// Lends its auxiliary states, and the arguments in `shared_names` with their gradients.
  const BoundGraph* donor = nullptr;
  std::set<std::string, std::less<>> shared_names{};
  /// Lends memory for the other arguments, and gets those that had to be allocated.
  ByName<NDArray>* pool = nullptr;
};

/// Binds zeros of the inferred shapes and dtypes to the variables that get no array otherwise.
BoundGraph allocate_and_bind(const Symbol& symbol, Placement placement, const Binding& binding);

struct Reshaping {
  ByName<Shape> shapes;
  /// Whether variables that `shapes` doesn't name may change shape too.
  bool changes_others = false;
  /// Whether an array may be replaced by a larger one.
  bool may_grow = false;
};

/// The same graph over the same memory, with other shapes.
BoundGraph reshaped(const BoundGraph& graph, Placement placement, const Reshaping& reshaping);

}  // namespace emmex
