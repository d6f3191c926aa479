#include "passes/rewriting.h"

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/error.h"
#include "graph/editing.h"

namespace emmex::passes {

std::string_view operator_of(const Node& node) {
  return node.is_variable() ? std::string_view("null") : node.call.op->name;
}

NameSet operators_named(const std::vector<std::string>& names) {
  NameSet own_names;
  for (const std::string& name : names) {
    const ops::Operator* const op = ops::find_operator(name);
    own_names.insert(op != nullptr ? op->name : name);
  }
  return own_names;
}

std::optional<std::string> parameter_of(const Node& node, std::string_view name) {
  if (node.is_variable()) return std::nullopt;
  const std::vector<ops::Param>& params = node.call.op->params;
  const auto found = std::ranges::find(params, name, &ops::Param::name);
  if (found == params.end()) return std::nullopt;
  return found->format(node.call.options.get());
}

NodePointer new_node(std::string_view op, std::string name, Attrs attrs, Entries inputs,
                     std::vector<Symbol> subgraphs) {
  return graph::make_node(ops::operator_named(op), std::move(name), std::move(attrs),
                          std::move(inputs), {}, std::move(subgraphs));
}

NodePointer with_parameters(const Node& node, const Attrs& parameters) {
  Attrs attrs = parameters;
  attrs.insert(node.attrs.begin(), node.attrs.end());
  return new_node(operator_of(node), node.name, attrs, node.inputs, node.call.subgraphs);
}

Topology::Topology(const Symbol& symbol)
    : NodeOrder(symbol), symbol_(symbol), readers_(nodes().size()), is_head_(nodes().size()) {
  for (const NodePointer& node : nodes()) {
    for (const Entry& input : node->inputs) readers_[index_of(*input.node)].push_back(node);
  }
  for (const Entry& head : symbol.heads()) is_head_[index_of(*head.node)] = true;
}

NodePointer Topology::only_reader_of(const Node& node) const {
  const std::vector<NodePointer>& readers = readers_of(node);
  if (is_head(node) || std::ranges::count(readers, readers[0]) != std::ssize(readers))
    return nullptr;
  return readers[0];
}

// All nodes are made first and linked afterwards, since a group's node has no place in the order.
Symbol with_replacements(const Topology& topology, const std::vector<Replacement>& replacements) {
  Entries renamed(topology.entry_count());
  std::vector<NodePointer> made;
  for (const NodePointer& node : topology.nodes()) {
    made.push_back(graph::with_inputs(*node, node->inputs));
    for (int i = 0, count = node->output_count(); i < count; ++i)
      renamed[topology.entry_id(*node, i)] = {made.back(), i};
  }
  for (const auto& [node, outputs] : replacements) {
    made.push_back(node);
    for (int i = 0; const Entry& output : outputs) renamed[topology.entry_id(output)] = {node, i++};
  }
  const auto link = [&](Entries& entries) {
    for (Entry& entry : entries) entry = renamed[topology.entry_id(entry)];
  };
  for (const NodePointer& node : made) link(node->inputs);
  Entries heads = topology.symbol().heads();
  link(heads);
  return Symbol(std::move(heads));
}

Excerpt excerpt_of(const std::vector<NodePointer>& members, const Entries& outputs,
                   bool shares_inputs) {
  std::unordered_map<const Node*, NodePointer> copies;
  std::map<std::pair<const Node*, int>, std::vector<NodePointer>> variables;
  std::unordered_map<const Node*, Entry> sources;
  const auto inside = [&](const Entry& entry) -> Entry {
    if (const auto copy = copies.find(entry.node.get()); copy != copies.end())
      return {copy->second, entry.index};
    std::vector<NodePointer>& made = variables[{entry.node.get(), entry.index}];
    if (made.empty() || !shares_inputs) {
      made.push_back(graph::make_variable(text("{}{}", graph::name_of(entry), made.size()), {}));
      sources[made.back().get()] = entry;
    }
    return {made.back()};
  };

  for (const NodePointer& member : members)
    copies.emplace(member.get(),
                   graph::with_inputs(*member, map_to_vector(member->inputs, inside)));
  Excerpt excerpt = {Symbol(map_to_vector(outputs, inside)), outputs};
  const graph::NodeOrder order(excerpt.symbol);
  for (const Node* variable : order.variables()) excerpt.inputs.push_back(sources.at(variable));
  return excerpt;
}

}  // namespace emmex::passes
