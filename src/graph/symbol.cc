// The methods of Symbol, and composition: applying an operator to symbols.

#include "emmex/symbol.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "emmex/function.h"
#include "graph/editing.h"
#include "graph/inference.h"

namespace emmex {
namespace {

using graph::Entry;
using graph::Node;
using graph::NodeOrder;

const Node& only_node(const std::vector<Entry>& heads) {
  const Node* const node = graph::head_node(Symbol(heads));
  if (node == nullptr)
    fail("a symbol of {} outputs that are not of one node has no name or attributes", heads.size());
  return *node;
}

std::vector<std::string> variable_names(const Symbol& symbol, bool auxiliary) {
  const NodeOrder order(symbol);
  std::vector<std::string> names;
  for (const Node* variable : order.variables()) {
    if (order.is_auxiliary(*variable) == auxiliary) names.push_back(variable->name);
  }
  return names;
}

}  // namespace

Symbol Symbol::variable(std::string name, Attrs attrs) {
  if (name.empty()) fail("a variable needs a name");
  return Symbol({{graph::make_variable(std::move(name), std::move(attrs))}});
}

Symbol Symbol::group(const std::vector<Symbol>& symbols) {
  std::vector<Entry> heads;
  for (const Symbol& symbol : symbols)
    heads.insert(heads.end(), symbol.heads_.begin(), symbol.heads_.end());
  return Symbol(std::move(heads));
}

Symbol Symbol::operator[](int index) const {
  if (index < 0 || index >= output_count()) {
    fail("output {} is out of range for a symbol of {} outputs", index, output_count());
  }
  return Symbol({heads_[index]});
}

std::vector<Symbol> Symbol::split() const {
  std::vector<Symbol> outputs;
  outputs.reserve(heads_.size());
  for (const Entry& head : heads_) outputs.emplace_back(std::vector{head});
  return outputs;
}

Symbol Symbol::output(std::string_view name) const {
  const std::vector<std::string> names = outputs();
  const auto count = std::ranges::count(names, name);
  if (count != 1) fail("the symbol has {} outputs named '{}'", count, name);
  return (*this)[static_cast<int>(std::ranges::find(names, name) - names.begin())];
}

Symbol Symbol::internals() const {
  const NodeOrder order(*this);
  std::vector<Entry> entries;
  for (const auto& node : order.nodes())
    std::ranges::move(graph::outputs_of(node), std::back_inserter(entries));
  return Symbol(std::move(entries));
}

const std::string& Symbol::name() const { return only_node(heads_).name; }

std::optional<std::string> Symbol::attr(std::string_view key) const {
  const Attrs& attrs = only_node(heads_).attrs;
  auto found = attrs.find(key);
  if (found == attrs.end()) found = attrs.find(text("__{}__", key));
  return found == attrs.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> Symbol::arguments() const { return variable_names(*this, false); }

std::vector<std::string> Symbol::auxiliary_states() const { return variable_names(*this, true); }

std::vector<std::string> Symbol::outputs() const {
  std::vector<std::string> names;
  names.reserve(heads_.size());
  // A node lists all its outputs at once, and may have very many.
  const graph::Node* listed = nullptr;
  std::vector<ops::Output> declared;
  for (const auto& [node, index] : heads_) {
    if (std::exchange(listed, node.get()) != node.get() && !node->is_variable())
      declared = node->call.outputs();
    names.push_back(node->is_variable() ? node->name : node->name + "_" + declared[index].name);
  }
  return names;
}

Inferred<Shape> Symbol::infer_shapes(const ByName<Shape>& known) const {
  const NodeOrder order(*this);
  const std::vector<Shape> shapes = graph::infer_entry_shapes(order, known);
  graph::require_known_shapes(*this, order, shapes);
  return by_role(*this, order, shapes);
}

Inferred<Shape> Symbol::infer_shapes_partial(const ByName<Shape>& known) const {
  const NodeOrder order(*this);
  return by_role(*this, order, graph::infer_entry_shapes(order, known));
}

Inferred<DType> Symbol::infer_types(const ByName<DType>& known) const {
  const NodeOrder order(*this);
  return by_role(*this, order, graph::infer_entry_types(order, known));
}

Symbol compose(std::string_view op, const std::vector<Symbol>& inputs, const Attrs& attrs,
               std::string name) {
  std::vector<Entry> entries;
  entries.reserve(inputs.size());
  for (const Symbol& input : inputs)
    entries.push_back(graph::single_output(input, text("{}: input {}", op, entries.size())));
  return Symbol(graph::outputs_of(
      graph::make_node(ops::operator_named(op), std::move(name), attrs, std::move(entries))));
}

std::vector<Symbol> op::submit(const Request& request, const std::vector<Symbol>& inputs) {
  Attrs attrs;
  try {
    attrs = ops::attrs_of(ops::typed_call(ops::operator_named(request.op), *request.options_type,
                                          request.options, static_cast<int>(inputs.size())));
  } catch (const Error& error) {
    rethrow_at(request.op, error);
  }
  return compose(request.op, inputs, attrs, std::string(request.node_name)).split();
}

}  // namespace emmex
