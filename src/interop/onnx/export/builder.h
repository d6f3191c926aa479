#pragma once

// An ONNX graph under construction. A dimension that is open becomes nodes that compute it from the
// inputs' shapes, so it can go into no attribute.

#include <set>
#include <unordered_map>

#include "graph/open_dimensions.h"
#include "interop/onnx/model.h"
#include "ir/graph.h"
#include "ops/operator.h"

namespace emmex::onnx {

inline constexpr int kWrittenOpset = 18;

/// A tensor of the ONNX graph, not yet expanded: its shape broadcasts to that of its ir::Value.
struct Compact {
  std::string name;
  Shape shape;
};

class Builder {
 public:
  Graph graph;
  /// What the operators are lowered to.
  ir::Graph primitives;
  /// Where each symbol can be read, among the graph's inputs.
  std::vector<graph::OpenShapes::Source> symbols;
  /// The operator that is being written, and its node's name.
  const ops::Call* call = nullptr;
  std::string scope;

  /// The name itself, or with a number if it is taken.
  std::string unique(const std::string& name);

  Names add_node(std::string op, Names inputs, Attributes attributes, int output_count);
  std::string add(std::string op, Names inputs, Attributes attributes = {});
  std::string constant(const NDArray& array);
  std::string scalar(double value, DType dtype);
  /// A vector of int64.
  std::string integers(const Shape& items);
  /// An int64 of rank 0.
  std::string integer(const Dim& number);

  std::string cast(const std::string& x, DType dtype);
  std::string reshape(const std::string& x, const Shape& shape);
  std::string filled(const Shape& shape, double value, DType dtype);
  /// 0, 1, 2 and so on, as int64.
  std::string range(const Dim& size);

  /// Writes a subgraph: `write` adds its nodes, and sets its inputs and outputs. It may read the
  /// values that have their tensors by now.
  std::shared_ptr<const Graph> subgraph(FunctionRef<void()> write);
  /// Makes the value an output of the graph.
  void add_output(ir::Value value, const std::string& name);
  /// An open dimension has a name if it is one of the inputs'.
  Port port(std::string name, const ir::Type& type) const;

  void bind(ir::Value value, Compact tensor);
  void bind(ir::Value value, std::string name) { bind(value, {std::move(name), value.shape()}); }
  /// A new value of that type for a tensor, so that primitives can go on from it.
  ir::Value value_for(const ir::Type& type, std::string name);
  /// The value's tensor, perhaps not expanded. First writes the primitives that it depends on.
  Compact compact(ir::Value value);
  /// The value's tensor, expanded to its whole shape.
  std::string full(ir::Value value);
  Names full(const ir::Values& values);

 private:
  // A vector of one int64.
  std::string expression(const ShapeEnv& env, int id);
  std::string polynomial(const ShapeEnv& env, const Expression::Terms& terms);
  Graph& main_graph() { return outer_graphs_.empty() ? graph : outer_graphs_.front(); }
  const Graph& main_graph() const { return outer_graphs_.empty() ? graph : outer_graphs_.front(); }

  std::vector<Graph> outer_graphs_;
  // The values that have got their tensors, in order.
  std::vector<int> bound_;
  std::map<int, std::string> expressions_;
  std::set<std::string> names_;
  std::unordered_map<std::string, int> repeats_;
  std::unordered_map<int, Compact> tensors_;
};

/// Lowers a graph: takes a value for each variable, and returns one for each output.
ir::Values write_symbol(Builder& out, const Symbol& symbol, const ir::Values& variables);
/// Writes a Loop or an If, and returns a value for each output.
ir::Values write_control_flow(Builder& out, const ops::Call& call, const ir::Values& inputs);
ir::Values write_loop(Builder& out, const ir::Loop& p, const ir::Values& inputs);
/// Binds the outputs of a node whose inputs are bound.
void write_primitive(Builder& out, const ir::Node& node);
Compact write_map(Builder& out, ir::Opcode op, const ir::Values& inputs);
/// Writes a detection operator's host kernel as NonMaxSuppression; false for any other kernel.
bool write_suppression(Builder& out, const ir::Node& node);

/// One operator, lowered to the nodes from `first_node` on.
struct Lowering {
  ir::Values inputs;
  ir::Values outputs;
  int first_node = 0;
};

/// Writes the operator as its ONNX counterpart, if that supports these options.
void write_standard_form(Builder& out, const Lowering& lowered);
void write_recurrent_form(Builder& out, const Lowering& lowered);

Attributes window_attributes(const ir::Window& window);
std::string write_convolution(Builder& out, const ir::Node& node, Names inputs);

template <class Options>
const Options& options_of(const Builder& out) {
  return *static_cast<const Options*>(out.call->options.get());
}

}  // namespace emmex::onnx
