#pragma once

// Walks an ONNX graph and records its nodes on the tracer. Where ONNX computes a shape, an axis or
// a condition as a tensor, that tensor is computed now.

#include <set>
#include <unordered_map>

#include "interop/onnx/import/known_values.h"
#include "interop/onnx/model.h"

namespace emmex::onnx {

using tracer::Proxies;
using tracer::Proxy;

/// Functions are inlined, and some loops traced pass by pass, so a small file could ask for any
/// amount of work.
struct Limits {
  /// Nodes and bodies, each as often as it is traced.
  std::int64_t steps = 1'000'000;
  std::int64_t primitives = 1 << 23;
  /// The inputs, outputs and attribute items of those nodes, and the entries of their tables.
  std::int64_t items = 1 << 28;
  /// Of any one tensor that must be computed to know a shape or a condition.
  std::int64_t computed_elements = std::int64_t{1} << 32;
};

/// Thrown where a trace on placeholders can't go on without their elements.
struct NeedsData {
  /// Of the outermost graph.
  const Node* node = nullptr;
  /// The placeholder, if one is the cause.
  Proxy source{};
};

class Interpreter {
 public:
  enum class Mode {
    /// On placeholders, for a Program.
    kLowering,
    /// On placeholders, for a graph of MXNet's operators.
    kExport,
    /// On arrays, which lets it compute anything.
    kEager,
  };

  /// A subgraph or a function, with what it reads: its inputs, and then all other names.
  struct Body {
    const Node& caller;
    const Graph& graph;
    const Attributes& attributes;
    int depth;
    Names names{};
    Proxies inputs{};
    std::size_t given_count = 0;
  };

  Interpreter(const Model& model, Mode mode, const Limits& limits = {});

  /// Gets each node of the outermost graph, its outputs, and the calls that it recorded.
  std::function<void(const Node&, const Proxies&, const tracer::Operations&)> observer;
  /// In kEager, runs a body in the place of tracing it.
  std::function<std::vector<NDArray>(const Body&)> run_body;

  /// `arrays` has one for each input of the graph, and then one for each initializer. `attributes`
  /// are those of the function that it is part of, and `depth` is how deep it lies.
  Proxies trace(const Graph& graph, const Proxies& arrays, Attributes attributes = {},
                int depth = 0);

  // For the nodes.
  std::int64_t opset() const { return model_.opset; }
  Mode mode() const { return mode_; }
  tracer::Tracer& tracer() { return tracer_; }
  KnownValues& known() { return known_; }
  [[noreturn]] void need_data() const { throw NeedsData{outermost_node_}; }
  /// They may be symbolic.
  Elements elements(const Proxy& proxy);
  std::vector<NDArray> evaluate(const Proxies& proxies);
  /// A constant or a vector of sizes if its elements are known, and else the proxy itself.
  Proxy folded(const Proxy& proxy);
  /// Replaces the outputs by constants or by sizes where their elements are known.
  void fold_constants(const Proxies& inputs, Proxies& outputs);
  /// Traces a subgraph's nodes, which see the names around them.
  Proxies inline_graph(const Graph& body, const Proxies& inputs);
  /// Throws unless that many passes of so many steps each are still within the limit.
  void require_steps(std::int64_t passes, std::int64_t steps_each) const;
  void spend_steps(std::int64_t count);
  void spend_items(std::int64_t count);

 private:
  using Scope = std::unordered_map<std::string_view, Proxy>;

  Proxy proxy_named(const std::string& name) const;

  Proxies run_elsewhere(const Graph& body, const Proxies& inputs);
  Proxies trace_nodes(const Graph& body, Scope scope);
  Proxies trace_node(const Node& node, const std::string& place);
  Proxies call(const Graph& function, Proxies inputs, Attributes attributes);

  const Model& model_;
  Mode mode_;
  Limits limits_;
  tracer::Tracer tracer_;
  KnownValues known_;
  // The slots of the floating-point initializers, which an export keeps.
  std::set<const Proxy::Slot*> weights_;
  std::vector<Scope> scopes_;
  int outer_depth_ = 0;
  const Node* outermost_node_ = nullptr;
  Attributes function_attributes_;
  std::int64_t step_count_ = 0;
  std::int64_t primitive_count_ = 0;
  std::int64_t item_count_ = 0;
};

/// The operators that the model needs and Emmex lacks.
std::set<std::string> missing_operators(const Model& model);

}  // namespace emmex::onnx
