#pragma once

// The graph of primitives, and the tools that passes walk and rewrite it with.

#include <deque>
#include <memory>
#include <string>

#include "base/function_ref.h"
#include "ir/primitives.h"

namespace emmex::ir {

/// The operator that a primitive came from, as an error names it; may be null.
using Origin = std::shared_ptr<const std::string>;

struct Node {
  Graph* graph = nullptr;
  /// The node's position in its graph; inputs come before their users.
  int id = 0;
  int first_value_id = 0;
  Primitive primitive;
  Values inputs;
  std::vector<Type> types;
  Origin origin;

  Value output(int index = 0) const { return {this, index}; }
  Values outputs() const;
  /// Whether a dimension of its results or of its parameters is.
  bool is_symbolic() const;
  template <class P>
  const P* as() const {
    return std::get_if<P>(&primitive);
  }
};

/// Primitives in an order in which they can run. A graph only grows; a pass makes a new one.
class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  Values add_node(Primitive primitive, Values inputs);
  Value add(Primitive primitive, Values inputs);
  Value add_input(Type type);

  const std::deque<Node>& nodes() const { return nodes_; }
  int value_count() const { return value_count_; }
  const Values& inputs() const { return inputs_; }

  Values outputs;
  /// Given to the nodes that are added from now on.
  Origin origin;
  /// Whether layer_matmul allows TF32.
  bool allows_tf32_matmul = true;

 private:
  std::deque<Node> nodes_;
  Values inputs_;
  int value_count_ = 0;
};

/// A table with an entry for each value that the graph has now.
template <class T>
class ValueMap {
 public:
  explicit ValueMap(const Graph& graph, const T& initial = {})
      : items_(graph.value_count(), Item{initial}) {}

  T& operator[](Value value) { return items_[value.id()].content; }
  const T& operator[](Value value) const { return items_[value.id()].content; }

  std::vector<T> at(const Values& values) const {
    std::vector<T> result;
    result.reserve(values.size());
    for (const Value value : values) result.push_back((*this)[value]);
    return result;
  }

 private:
  struct Item {  // Keeps std::vector<bool> away.
    T content;
  };
  std::vector<Item> items_;
};

/// The nodes that the outputs depend on, in order, without the inputs.
std::vector<const Node*> live_nodes(const Graph& graph);

/// Adds the graph's nodes to `target`, on these inputs, and returns its outputs there.
Values inlined(const Graph& graph, Graph& target, const Values& inputs);
/// The same for any of its values. An input that those don't need may be no value.
Values inlined(const Graph& graph, Graph& target, const Values& inputs, const Values& wanted);

/// How often live nodes and the outputs read each value.
ValueMap<int> use_counts(const Graph& graph);

/// From an old node and its inputs in the new graph, the new values of its outputs.
using Rewriter = FunctionRef<Values(Graph& target, const Node& node, Values inputs)>;

/// A graph with the same inputs, in which `rewriter` has replaced every live node.
std::unique_ptr<Graph> rewrite(const Graph& graph, Rewriter rewriter);

}  // namespace emmex::ir
