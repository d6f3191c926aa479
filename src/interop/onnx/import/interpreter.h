#pragma once

// Walks an ONNX model and records its nodes on the tracer, for inputs of fixed shapes. Where ONNX
// computes a shape, an axis or a condition as a tensor, that tensor is computed now.

#include <set>
#include <unordered_map>

#include "array/tracer/tracer.h"
#include "interop/onnx/model.h"

namespace emmex::onnx {

using tracer::Proxies;
using tracer::Proxy;

/// Loops are unrolled and functions inlined, so a small file could ask for any amount of work.
struct Limits {
  /// Nodes, bodies and the steps of recurrent layers, each as often as it runs.
  std::int64_t steps = 1'000'000;
  std::int64_t primitives = 1 << 23;
  /// The inputs, outputs and attribute items of those nodes, and the entries of their tables.
  std::int64_t items = 1 << 28;
  /// Of any one tensor that must be computed to know a shape or a condition.
  std::int64_t computed_elements = std::int64_t{1} << 32;
};

class Interpreter {
 public:
  /// `arrays` has one for each input of the model, and then one for each initializer. If some are
  /// placeholders, the trace is for an export.
  Interpreter(const Model& model, Proxies arrays, const Limits& limits = {});

  /// Gets each node of the main graph, its outputs, and the calls that it recorded.
  std::function<void(const Node&, const Proxies&, const tracer::Operations&)> observer;

  /// Returns the model's outputs.
  Proxies trace();
  /// The positions of the arrays whose elements, and not only whose types, shaped the trace. None
  /// if that took so much data that part of the model has run, and the trace can't serve again.
  std::optional<std::set<int>> inspected() const;
  /// The source's position among the arrays; none for a constant.
  std::optional<int> position_of(const Proxy& source) const;

  // For the nodes.
  std::int64_t opset() const { return model_.opset; }
  tracer::Tracer& tracer() { return tracer_; }
  std::vector<NDArray> evaluate(const Proxies& proxies);
  /// For an export: replaces the outputs by their arrays if the inputs are constants.
  void fold_constants(const Proxies& inputs, Proxies& outputs);
  bool is_export() const { return is_export_; }
  /// Traces a subgraph's nodes, which see the names around them.
  Proxies inline_graph(const Graph& body, const Proxies& inputs);
  /// Throws unless that many passes of so many steps each are still within the limit.
  void require_steps(std::int64_t passes, std::int64_t steps_each) const;
  void spend_steps(std::int64_t count);
  void spend_items(std::int64_t count);

 private:
  using Scope = std::unordered_map<std::string_view, Proxy>;

  Proxy proxy_named(const std::string& name) const;
  Proxies trace_nodes(const Graph& body, Scope scope);
  Proxies trace_node(const Node& node, const std::string& place);
  Proxies call(const Graph& function, Proxies inputs, Attributes attributes);

  const Model& model_;
  Proxies arrays_;
  Limits limits_;
  bool is_export_;
  tracer::Tracer tracer_;
  std::unordered_map<const Proxy::Slot*, int> positions_;
  std::set<int> inspected_;
  std::size_t inspected_bytes_ = 0;
  bool has_run_ = false;
  std::vector<Scope> scopes_;
  Attributes function_attributes_;
  std::int64_t step_count_ = 0;
  std::int64_t primitive_count_ = 0;
  std::int64_t item_count_ = 0;
};

/// The operators that the model needs and Emmex lacks.
std::set<std::string> missing_operators(const Model& model);

}  // namespace emmex::onnx
