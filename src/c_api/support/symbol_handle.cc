#include "c_api/support/symbol_handle.h"

#include "base/collections.h"
#include "c_api/support/arguments.h"
#include "c_api/support/results.h"
#include "c_api/support/version.h"
#include "graph/editing.h"

namespace emmex::c_api {
namespace {

// In 0.9, a few operators such as sort called their data "src".
std::string input_name(const ops::Operator& op, const std::string& key) {
  return kApi == Api::k0_9 && key == "src" && op.input_names == std::vector<std::string>{"data"}
             ? "data"
             : key;
}

}  // namespace

void SymbolBox::compose(const std::string& name, const std::vector<Symbol>& inputs,
                        const std::vector<std::string>& keys) {
  std::vector<graph::Entry> positional;
  ByName<graph::Entry> named;
  // An operator's subgraphs come as its first inputs.
  const std::size_t first = atom ? std::min(atom->op->subgraph_names.size(), inputs.size()) : 0;
  if (first > 0 && !keys.empty()) fail("{}: subgraphs and inputs must be given by position", name);
  for (std::size_t i = first; i < inputs.size(); ++i) {
    const graph::Entry& entry = graph::single_output(
        inputs[i], text("{}: input {}", name, keys.empty() ? std::to_string(i) : keys[i]));
    if (keys.empty()) {
      positional.push_back(entry);
    } else if (!named.emplace(atom ? input_name(*atom->op, keys[i]) : keys[i], entry).second) {
      fail("{}: input '{}' is given twice", name, keys[i]);
    }
  }
  symbol = atom ? Symbol(graph::outputs_of(
                      graph::make_node(*atom->op, name, atom->attrs, std::move(positional), named,
                                       {inputs.begin(), inputs.begin() + first})))
                : graph::applied(symbol, name, positional, named);
  atom.reset();
}

std::optional<std::string> SymbolBox::attribute(const std::string& key) const {
  if (atom) return atom->attrs.contains(key) ? std::optional(atom->attrs.at(key)) : std::nullopt;
  const graph::Node* const node = graph::head_node(symbol);
  if (node == nullptr) return std::nullopt;
  if (key == "name") return node->name;
  if (key == "op_name") return node->is_variable() ? "null" : node->call.op->name;
  if (key == "_value_index")
    return join_text(symbol.heads(), ", ", [](const auto& x) { return std::to_string(x.index); });
  const Attrs attrs = graph::listed_attributes(*node);
  return attrs.contains(key) ? std::optional(attrs.at(key)) : std::nullopt;
}

void SymbolBox::set_attribute(const std::string& key, const std::string& value) {
  if (atom) {
    atom->attrs[key] = value;
    return;
  }
  graph::Node* const node = graph::head_node(symbol);
  if (node == nullptr) fail("a group of several nodes has no attributes to set");
  if (key == "name") {
    node->name = value;
  } else {
    graph::set_attribute(*node, key, value);
  }
}

SymbolBox& box_of(void* handle) { return object_of<SymbolBox>(handle, "symbol"); }

const Symbol& symbol_of(void* handle) {
  const SymbolBox& box = box_of(handle);
  if (box.atom) fail("this {} symbol has no inputs yet; compose it first", box.atom->op->name);
  return box.symbol;
}

std::vector<Symbol> symbols_of(void* const* handles, std::int64_t count) {
  return map_to_vector(list_of(handles, count, "symbols"), symbol_of);
}

void return_symbol(void** out, Symbol symbol) { return_handle(out, SymbolBox{std::move(symbol)}); }

void return_entries(const std::vector<graph::Entry>& entries, int* count, void*** out) {
  thread_local Handles store;
  const auto box_for = [](const graph::Entry& entry) { return SymbolBox{Symbol({entry})}; };
  store.write(map_to_vector(entries, box_for), count, out);
}

}  // namespace emmex::c_api
