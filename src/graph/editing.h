#pragma once

// Copies and edits of graphs. Symbols share nodes, so a function copies unless it says "in place".

#include <optional>
#include <unordered_map>

#include "graph/node.h"

namespace emmex::graph {

/// A copy of the node with other inputs.
std::shared_ptr<Node> with_inputs(const Node& node, std::vector<Entry> inputs);

/// A copy of every node, with those variables replaced.
Symbol substituted(const Symbol& symbol,
                   const std::unordered_map<const Node*, Entry>& replacements);
inline Symbol deep_copy(const Symbol& symbol) { return substituted(symbol, {}); }

/// Composition: a copy whose variables are replaced, by position and by name. A `name` that isn't
/// empty renames the first output's node.
Symbol applied(const Symbol& symbol, const std::string& name, const std::vector<Entry>& positional,
               const ByName<Entry>& named);

/// A copy without the casts that automatic mixed precision inserts.
Symbol without_amp_casts(const Symbol& symbol);

/// The node that produces all of the symbol's outputs, or null.
Node* head_node(const Symbol& symbol);
/// The symbol's variables, in the order of NodeOrder::variables.
std::vector<Entry> variables_of(const Symbol& symbol);
/// The inputs of the nodes that produce the symbol's outputs.
Symbol children(const Symbol& symbol);

/// Changes the node in place; a parameter must leave its inputs and outputs as they are.
void set_attribute(Node& node, const std::string& key, const std::string& value);
/// The attributes, with annotations such as `lr_mult` under their bare names too.
Attrs listed_attributes(const Node& node);

/// Changes in place the nodes that share the first output's `__subgraph_name__`: what they read
/// from other nodes becomes a variable. Returns the entries that were cut off.
std::vector<Entry> cut_subgraph(const Symbol& symbol);

/// The graph as MXNet prints it.
std::string debug_text(const Symbol& symbol);

/// For each variable of a `_foreach` body, the node's input that it stands for. The node's
/// attributes say the reverse, for its data, its states and the rest.
Shape foreach_places(const Shape& data, const Shape& states, const Shape& rest);

}  // namespace emmex::graph
