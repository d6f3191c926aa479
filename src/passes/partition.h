#pragma once

// Groups of neighbouring operators, each as one node that holds them as its subgraph.

#include <functional>

#include "passes/rewriting.h"

namespace emmex::passes {

/// Says which nodes belong together. Nodes are given by their place in the graph's order.
class Partitioner {
 public:
  virtual ~Partitioner() = default;

  /// Whether a group may start from it.
  virtual bool starts(int node) = 0;
  virtual bool takes_input(int /*member*/, int input) { return starts(input); }
  virtual bool takes_reader(int /*member*/, int reader) { return starts(reader); }
  /// Ends the growth of a group, and may drop some of it.
  virtual std::vector<int> kept_of(std::vector<int> members) { return members; }
  /// The node for a group, with the excerpt's inputs; null leaves the group's nodes as they are.
  virtual NodePointer node_for(const Excerpt& excerpt, int number) = 0;
};

/// A group never holds two nodes with a path between them that leaves it.
Symbol partitioned(const Topology& topology, Partitioner& partitioner, bool shares_inputs);

/// With the nodes that `is_wanted` picks in nodes of _CachedOp.
Symbol partitioned(const Symbol& symbol, const std::function<bool(const Node&)>& is_wanted,
                   bool shares_inputs);

}  // namespace emmex::passes
