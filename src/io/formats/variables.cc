// Classifies a graph's variables by the operator inputs that they feed.

#include "io/formats/variables.h"

#include <set>

#include "base/parse.h"

namespace emmex::formats {
namespace {

struct Use {
  bool feeds_outputs = false;
  std::string role;
};

// Returns how each node is used, indexed by NodeOrder::index_of.
std::vector<Use> uses_of(const Symbol& symbol, const graph::NodeOrder& order) {
  std::vector<Use> uses(order.nodes().size());
  for (const graph::Entry& head : symbol.heads()) {
    uses[order.index_of(*head.node)].feeds_outputs = true;
  }
  for (std::size_t index = uses.size(); index-- > 0;) {
    const graph::Node& node = *order.nodes()[index];
    if (node.is_variable() || !uses[index].feeds_outputs) continue;
    const std::vector<ops::Input> inputs = node.call.inputs();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i].role == ops::InputRole::kLabel) continue;
      Use& use = uses[order.index_of(*node.inputs[i].node)];
      use.feeds_outputs = true;
      if (inputs[i].role != ops::InputRole::kData) use.role = inputs[i].name;
    }
  }
  return uses;
}

VariableKind kind_of(const graph::Node& variable, const Use& use, const ByName<Shape>& saved) {
  if (!use.feeds_outputs) return VariableKind::kLabel;
  if (!use.role.empty()) return VariableKind::kParameter;
  // Some scripts save all of an executor's arrays, the last batch among them.
  if (variable.name == "data") return VariableKind::kInput;
  // Gluon sets `__wd_mult__` on each of its parameters.
  const bool is_learned = saved.contains(variable.name) || variable.attrs.contains("__init__") ||
                          variable.attrs.contains("__wd_mult__");
  return is_learned ? VariableKind::kParameter : VariableKind::kInput;
}

}  // namespace

std::vector<Variable> variables_of(const Symbol& symbol, const ByName<Shape>& saved) {
  const graph::NodeOrder order(symbol);
  const std::vector<Use> uses = uses_of(symbol, order);
  std::vector<Variable> variables;
  std::set<std::string_view> seen;
  for (const auto& node : order.nodes()) {
    if (!node->is_variable() || !seen.insert(node->name).second) continue;
    const Use& use = uses[order.index_of(*node)];
    variables.push_back({node, kind_of(*node, use, saved), use.role});
  }
  return variables;
}

std::vector<std::string> names_of(const std::vector<Variable>& variables, VariableKind kind) {
  std::vector<std::string> names;
  for (const Variable& variable : variables) {
    if (variable.kind == kind) names.push_back(variable.name());
  }
  return names;
}

Shape declared_shape(const graph::Node& variable) {
  const auto attr = variable.attrs.find("__shape__");
  Shape shape = attr != variable.attrs.end() ? parse_shape(attr->second) : Shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] <= 0) shape[axis] = kUnknownDimension;
  }
  return shape.rank() > 0 ? shape : Shape::unknown();
}

}  // namespace emmex::formats
