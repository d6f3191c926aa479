#pragma once

// A formula is a call that holds its own primitives, for inputs of fixed types. It stands in a
// traced graph where a layer or an option has no operator in MXNet.

#include "graph/node.h"
#include "ir/graph.h"

namespace emmex::graph {

struct Formula {
  ir::Graph primitives;
  /// Equal only for formulas that compute the same.
  std::string key;
};

/// Sets the formula's key.
ops::Call call_of(std::shared_ptr<Formula> formula);
/// Null for the call of an operator.
const Formula* formula_of(const ops::Call& call);

/// Whether the result is the first input, in a format that broadcasts and has no gradients.
bool passes_through(const ir::Node& node);
/// Whether the node is the check of ir::provided, whose result is its second input.
bool is_check(const ir::Node& node);

/// How the entries of a graph hold the types that MXNet 1.9's operators lack.
enum class EntryTypes {
  kExact,
  /// A bool is a float32, and a scalar has the shape (1,).
  kClassic,
};
ir::Type classic_type(const ir::Type& type);

/// If the value is a table of numbers, stores it and returns its variable.
using TableWriter = std::function<std::optional<Symbol>(ir::Value value)>;

/// A copy with MXNet's operators in the place of each formula; throws if one has no such form.
/// Open dimensions are read from the `inputs`, which have those shapes. A formula's own tables are
/// its inputs, but a decomposition may make more.
Symbol without_formulas(const Symbol& symbol, EntryTypes types = EntryTypes::kExact,
                        const std::vector<std::pair<Symbol, Shape>>& inputs = {},
                        const TableWriter& write_table = nullptr);

}  // namespace emmex::graph
