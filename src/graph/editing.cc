#include "graph/editing.h"

#include <algorithm>
#include <set>

#include "base/collections.h"
#include "base/error.h"
#include "base/function_ref.h"

namespace emmex::graph {
namespace {

// `replacement` gets each old entry with its node's new inputs, and may return another to use.
Symbol copied(
    const Symbol& symbol,
    FunctionRef<std::optional<Entry>(const Entry&, const std::vector<Entry>&)> replacement) {
  const NodeOrder order(symbol);
  std::vector<Entry> renamed(order.entry_count());
  const auto all_renamed = [&](const std::vector<Entry>& entries) {
    return map_to_vector(entries,
                         [&](const Entry& entry) { return renamed[order.entry_id(entry)]; });
  };
  for (const auto& node : order.nodes()) {
    const std::shared_ptr<Node> copy = with_inputs(*node, all_renamed(node->inputs));
    for (int i = 0, count = node->output_count(); i < count; ++i) {
      renamed[order.entry_id(*node, i)] =
          replacement({node, i}, copy->inputs).value_or(Entry{copy, i});
    }
  }
  return Symbol(all_renamed(symbol.heads()));
}

std::optional<std::string> subgraph_of(const Node& node) {
  const auto found = node.attrs.find("__subgraph_name__");
  return found == node.attrs.end() ? std::nullopt : std::optional(found->second);
}

std::string node_text(const Node& node) {
  if (node.is_variable()) return text("Variable:{}\n", node.name);
  std::string out =
      text("--------------------\nOp:{}, Name={}\nInputs:\n", node.call.op->name, node.name);
  const std::vector<ops::Input> declared = node.call.inputs();
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const auto& [source, index] = node.inputs[i];
    out += text("\targ[{}]={}({})", i, source->name, index);
    if (source->is_variable())
      out += declared[i].role == ops::InputRole::kState ? " version=1" : " version=0";
    out += '\n';
  }
  if (!node.attrs.empty()) out += "Attrs:\n";
  for (const auto& [key, value] : node.attrs) out += text("\t{}={}\n", key, value);
  return out;
}

}  // namespace

std::shared_ptr<Node> with_inputs(const Node& node, std::vector<Entry> inputs) {
  auto copy = std::make_shared<Node>();
  copy->call = node.call;
  copy->name = node.name;
  copy->attrs = node.attrs;
  copy->inputs = std::move(inputs);
  return copy;
}

Symbol substituted(const Symbol& symbol,
                   const std::unordered_map<const Node*, Entry>& replacements) {
  return copied(symbol, [&](const Entry& entry, const std::vector<Entry>& /*inputs*/) {
    const auto found = replacements.find(entry.node.get());
    return found == replacements.end() ? std::nullopt : std::optional(found->second);
  });
}

Symbol applied(const Symbol& symbol, const std::string& name, const std::vector<Entry>& positional,
               const ByName<Entry>& named) {
  const NodeOrder order(symbol);
  if (positional.size() > order.variables().size())
    fail("the symbol has {} variables, but got {} inputs", order.variables().size(),
         positional.size());
  std::unordered_map<const Node*, Entry> replacements;
  ByName<Entry> unused = named;
  for (std::size_t i = 0; const Node* variable : order.variables()) {
    if (i < positional.size()) {
      replacements[variable] = positional[i++];
    } else if (const auto found = named.find(variable->name); found != named.end()) {
      replacements[variable] = found->second;
      unused.erase(variable->name);
    }
  }
  if (!unused.empty()) fail("the symbol has no variable '{}' to replace", unused.begin()->first);
  Symbol result = substituted(symbol, replacements);
  // A variable's replacement belongs to the caller, and keeps its name.
  if (!name.empty() && !symbol.heads().empty() && !symbol.heads()[0].node->is_variable())
    result.heads()[0].node->name = name;
  return result;
}

Symbol without_amp_casts(const Symbol& symbol) {
  return copied(symbol, [](const Entry& entry, const std::vector<Entry>& inputs) {
    const ops::Operator* const op = entry.node->call.op;
    const bool is_cast = op != nullptr && (op->name == "amp_cast" || op->name == "amp_multicast");
    return is_cast ? std::optional(inputs[entry.index]) : std::nullopt;
  });
}

Node* head_node(const Symbol& symbol) {
  const std::vector<Entry>& heads = symbol.heads();
  const auto is_other = [&](const Entry& head) { return head.node != heads[0].node; };
  return heads.empty() || std::ranges::any_of(heads, is_other) ? nullptr : heads[0].node.get();
}

std::vector<Entry> variables_of(const Symbol& symbol) {
  const NodeOrder order(symbol);
  std::vector<Entry> variables;
  for (const auto& node : order.nodes()) {
    if (node->is_variable()) variables.push_back({node});
  }
  return variables;
}

Symbol children(const Symbol& symbol) {
  std::set<const Node*> seen;
  std::vector<Entry> entries;
  for (const auto& [node, index] : symbol.heads()) {
    if (seen.insert(node.get()).second)
      entries.insert(entries.end(), node->inputs.begin(), node->inputs.end());
  }
  return Symbol(std::move(entries));
}

void set_attribute(Node& node, const std::string& key, const std::string& value) {
  const std::string stored = is_bare_annotation(key) ? text("__{}__", key) : key;
  if (!node.is_variable() && !ops::is_annotation(stored)) {
    Attrs attrs = node.attrs;
    attrs[stored] = value;
    const std::shared_ptr<Node> changed =
        make_node(*node.call.op, node.name, std::move(attrs), node.inputs, {}, node.call.subgraphs);
    if (changed->inputs.size() != node.inputs.size() ||
        changed->output_count() != node.output_count()) {
      fail("{}: {}={} would change its inputs or outputs", place_of(node), key, value);
    }
    node.call = changed->call;
  }
  node.attrs[stored] = value;
}

Attrs listed_attributes(const Node& node) {
  Attrs attrs = node.attrs;
  for (const auto& [key, value] : node.attrs) {
    if (!ops::is_annotation(key)) continue;
    const std::string bare = key.substr(2, key.size() - 4);
    if (is_bare_annotation(bare)) attrs.emplace(bare, value);
  }
  return attrs;
}

std::vector<Entry> cut_subgraph(const Symbol& symbol) {
  const auto subgraph =
      symbol.heads().empty() ? std::nullopt : subgraph_of(*symbol.heads()[0].node);
  if (!subgraph) return {};
  const NodeOrder order(symbol);
  std::vector<Entry> cut;
  std::vector<Entry> variables(order.entry_count());
  for (const auto& node : order.nodes()) {
    if (subgraph_of(*node) != subgraph) continue;
    for (Entry& input : node->inputs) {
      if (subgraph_of(*input.node) == subgraph) continue;
      Entry& variable = variables[order.entry_id(input)];
      if (variable.node == nullptr)
        variable = {make_variable(name_of(cut.emplace_back(input)), {})};
      input = variable;
    }
  }
  return cut;
}

std::string debug_text(const Symbol& symbol) {
  std::string out = "Symbol Outputs:\n";
  for (int i = 0; const auto& [node, index] : symbol.heads())
    out += text("\toutput[{}]={}({})\n", i++, node->name, index);
  const NodeOrder order(symbol);
  for (const auto& node : order.nodes()) out += node_text(*node);
  return out;
}

Shape foreach_places(const Shape& data, const Shape& states, const Shape& rest) {
  const Shape variables = data.followed_by(states).followed_by(rest);
  Shape places = Shape::filled(variables.rank(), -1);
  for (int input = 0; input < variables.rank(); ++input) {
    if (variables[input] < 0 || variables[input] >= places.rank())
      fail("the body has no variable {}", variables[input]);
    places[static_cast<int>(variables[input])] = input;
  }
  return places;
}

}  // namespace emmex::graph
