#pragma once

// An ONNX model as primitives, for inputs of fixed shapes. Where ONNX computes a shape, an axis or
// a condition as a tensor, that tensor is computed now.

#include <set>
#include <unordered_map>

#include "graph/program.h"
#include "interop/onnx/model.h"

namespace emmex::onnx {

/// One of MXNet's operators, whose lowering gave a value.
struct Layer {
  std::string op;
  Attrs attrs;
  ir::Values inputs;
};

/// Loops are unrolled and functions inlined, so a small file could ask for any amount of work.
struct TranslationLimits {
  /// Nodes, bodies and the steps of recurrent layers, each as often as it runs.
  std::int64_t steps = 1'000'000;
  std::int64_t primitives = 1 << 23;
  /// The inputs, outputs and attribute items of those nodes, and the entries of their tables.
  std::int64_t items = 1 << 28;
  /// Of any one tensor that must be computed to know a shape or a condition.
  std::int64_t computed_elements = std::int64_t{1} << 32;
};

class Translation {
 public:
  /// What one node of the main graph became.
  struct Record {
    const Node* node;
    ir::Values outputs;
    /// The range of its primitives.
    int first_primitive;
    int end_primitive;
  };

  /// `arrays` has one for each input of the model, and then one for each initializer.
  Translation(const Model& model, const std::vector<NDArray>& arrays,
              const TranslationLimits& limits = {});

  /// Its inputs are those arrays and then the constants.
  ir::Graph& graph() { return graph_; }
  const ir::Graph& graph() const { return graph_; }
  std::int64_t opset() const { return model_.opset; }
  /// One for each input of the graph.
  const std::vector<NDArray>& arrays() const { return arrays_; }
  /// The positions of the arrays whose elements, and not only whose types, shaped the graph.
  const std::set<int>& inspected() const { return inspected_; }
  const std::vector<Record>& records() const { return records_; }
  /// Null for a value that is no operator's result.
  const Layer* layer_of(ir::Value value) const;

  /// A function of all arrays, of which the first `varying` change from call to call.
  graph::Program program(int varying) const;

  // For the operators.
  ir::Value constant(const NDArray& array);
  std::vector<NDArray> evaluate(const ir::Values& values);
  ir::Value apply(Layer layer);
  /// Adds a subgraph's nodes, which see the names around them.
  ir::Values inline_graph(const Graph& body, const ir::Values& inputs);
  /// Throws unless that many passes of so many steps each are still within the limit.
  void require_steps(std::int64_t passes, std::int64_t steps_each) const;
  void spend_steps(std::int64_t count);
  void spend_items(std::int64_t count);

 private:
  using Scope = std::unordered_map<std::string_view, ir::Value>;

  ir::Value add_array(const NDArray& array);
  ir::Value value_named(const std::string& name) const;
  ir::Values add_nodes(const Graph& body, Scope scope);
  ir::Values lower(const Node& node);
  ir::Values call(const Graph& function, const ir::Values& inputs, Attributes attributes);

  const Model& model_;
  TranslationLimits limits_;
  ir::Graph graph_;
  std::vector<NDArray> arrays_;
  // By the id of a value.
  std::unordered_map<int, NDArray> computed_;
  std::unordered_map<int, int> positions_;
  std::unordered_map<int, Layer> layers_;
  std::set<int> inspected_;
  std::vector<Record> records_;
  std::vector<Scope> scopes_;
  Attributes function_attributes_;
  std::int64_t step_count_ = 0;
  std::int64_t item_count_ = 0;
};

/// The operators that the model needs and Emmex lacks.
std::set<std::string> missing_operators(const Model& model);

}  // namespace emmex::onnx
