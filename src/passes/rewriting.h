#pragma once

// What the rewritings of a Symbol share. None changes a node of the graph that it is given.

#include <optional>
#include <set>

#include "graph/node.h"

namespace emmex::passes {

using graph::Entry;
using graph::Node;
using Entries = std::vector<Entry>;
using NodePointer = std::shared_ptr<Node>;
using NameSet = std::set<std::string, std::less<>>;

/// "null" for a variable.
std::string_view operator_of(const Node& node);
/// The operators' own names, for names that may be aliases. Unknown ones stay as they are.
NameSet operators_named(const std::vector<std::string>& names);
/// The parameter as the operator has read it, or its default; none if it has no such parameter.
std::optional<std::string> parameter_of(const Node& node, std::string_view name);

NodePointer new_node(std::string_view op, std::string name, Attrs attrs, Entries inputs,
                     std::vector<Symbol> subgraphs = {});
/// A copy with more parameters, which may change its outputs.
NodePointer with_parameters(const Node& node, const Attrs& parameters);

/// A graph with the readers of each node.
class Topology : public graph::NodeOrder {
 public:
  explicit Topology(const Symbol& symbol);

  const Symbol& symbol() const { return symbol_; }
  /// Once for each edge.
  const std::vector<NodePointer>& readers_of(const Node& node) const {
    return readers_[index_of(node)];
  }
  bool is_head(const Node& node) const { return is_head_[index_of(node)]; }
  /// The node that reads all that is read of this one, if that is no output of the graph; or null.
  NodePointer only_reader_of(const Node& node) const;

 private:
  Symbol symbol_;
  std::vector<std::vector<NodePointer>> readers_;
  std::vector<bool> is_head_;
};

/// A new node in place of old ones.
struct Replacement {
  /// Its inputs are entries of the old graph.
  NodePointer node;
  /// The old entries that its outputs stand for.
  Entries outputs;
};

/// A copy of the graph, into which it links the replacements' nodes.
Symbol with_replacements(const Topology& topology, const std::vector<Replacement>& replacements);

/// Nodes as a graph of their own.
struct Excerpt {
  Symbol symbol;
  /// The old entries for its outputs, and for its variables in their order.
  Entries outputs;
  Entries inputs{};
};

/// What the members read from other nodes becomes a variable: one for each entry with
/// `shares_inputs`, else one for each edge. The members must be in the graph's order.
Excerpt excerpt_of(const std::vector<NodePointer>& members, const Entries& outputs,
                   bool shares_inputs);

}  // namespace emmex::passes
