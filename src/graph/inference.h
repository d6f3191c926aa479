#pragma once

// Shape and dtype inference for graphs. Results are indexed by NodeOrder::entry_id, and a conflict
// throws. What is given for a variable wins over its `__shape__` or `__dtype__`.

#include <vector>

#include "graph/node.h"

namespace emmex::graph {

/// `given` has a shape, which may be unknown, for each of NodeOrder::variables.
std::vector<Shape> infer_entry_shapes(const NodeOrder& order, const std::vector<Shape>& given);
/// Also infers backwards from what is known of the symbol's outputs.
std::vector<Shape> infer_entry_shapes(const Symbol& symbol, const NodeOrder& order,
                                      const std::vector<Shape>& given,
                                      const std::vector<Shape>& outputs);
/// Throws for a name that no variable has.
std::vector<Shape> infer_entry_shapes(const NodeOrder& order, const ByName<Shape>& known);

/// A variable that nothing decides gets `fallback`, which may be kUnknown.
std::vector<DType> infer_entry_types(const NodeOrder& order, const std::vector<DType>& given,
                                     DType fallback = DType::kFloat32);
std::vector<DType> infer_entry_types(const NodeOrder& order, const ByName<DType>& known,
                                     DType fallback = DType::kFloat32);

/// Throws unless the shapes of all variables are known.
void require_known_variables(const NodeOrder& order, const std::vector<Shape>& entries);
/// Throws unless the shapes of all variables and heads are known.
void require_known_shapes(const Symbol& symbol, const NodeOrder& order,
                          const std::vector<Shape>& entries);

/// Sorts the results of inference into arguments, auxiliary states and outputs.
template <class T>
Inferred<T> by_role(const Symbol& symbol, const NodeOrder& order, const std::vector<T>& entries) {
  Inferred<T> inferred;
  for (const Node* variable : order.variables()) {
    (order.is_auxiliary(*variable) ? inferred.auxiliary_states : inferred.arguments)
        .push_back(entries[order.entry_id(*variable, 0)]);
  }
  for (const Entry& head : symbol.heads())
    inferred.outputs.push_back(entries[order.entry_id(head)]);
  return inferred;
}

}  // namespace emmex::graph
