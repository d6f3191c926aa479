#pragma once

// An ONNX graph under construction, for fixed shapes. Every number that may depend on the batch
// size goes into a constant, never into an attribute, so that batch_axis.cc can make it vary.

#include <set>
#include <unordered_map>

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
  std::int64_t unrolled_nodes = 0;
  /// The operator that is being written, and its node's name.
  const ops::Call* call = nullptr;
  std::string scope;

  /// The name itself, or with a number if it is taken.
  std::string unique(const std::string& name);

  Names add_node(std::string op, Names inputs, Attributes attributes, int output_count);
  std::string add(std::string op, Names inputs, Attributes attributes = {});
  std::string constant(const NDArray& array);
  std::string scalar(double value, DType dtype);
  /// Adds a constant vector of int64.
  std::string integers(const Shape& items);

  std::string cast(const std::string& x, DType dtype);
  std::string reshape(const std::string& x, const Shape& shape);
  std::string filled(const Shape& shape, double value, DType dtype);
  /// 0, 1, 2 and so on, as int64.
  std::string range(std::int64_t size);

  void bind(ir::Value value, Compact tensor) { tensors_[value.id()] = std::move(tensor); }
  void bind(ir::Value value, std::string name) { bind(value, {std::move(name), value.shape()}); }
  /// A new value of that type for a tensor, so that primitives can go on from it.
  ir::Value value_like(ir::Value like, std::string name);
  /// The value's tensor, perhaps not expanded. First writes the primitives that it depends on.
  Compact compact(ir::Value value);
  /// The value's tensor, expanded to its whole shape.
  std::string full(ir::Value value);
  Names full(const ir::Values& values);

 private:
  std::set<std::string> names_;
  std::unordered_map<std::string, int> repeats_;
  std::unordered_map<int, Compact> tensors_;
};

/// Lowers a graph: takes a value for each variable, and returns one for each output.
ir::Values write_symbol(Builder& out, const Symbol& symbol, const ir::Values& variables);
/// Unrolls a loop or a branch, and returns a value for each output.
ir::Values write_control_flow(Builder& out, const ops::Call& call, ir::Values inputs);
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
