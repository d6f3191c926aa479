// From a checkpoint to an ONNX model.

#include <algorithm>
#include <ranges>

#include "base/collections.h"
#include "emmex/onnx.h"
#include "graph/inference.h"
#include "interop/onnx/export/builder.h"
#include "io/formats/checkpoint.h"
#include "io/formats/listing.h"
#include "io/formats/variables.h"

namespace emmex {
namespace onnx {
namespace {

// Adds what the graph reads to `used`, also from outer graphs.
void drop_unused(Graph& graph, std::set<std::string>& used) {
  for (const Port& output : graph.outputs) used.insert(output.name);
  const auto is_used = [&](const std::string& name) { return used.contains(name); };
  for (Node& node : graph.nodes | std::views::reverse) {
    if (std::ranges::none_of(node.outputs, is_used)) continue;
    used.insert(node.inputs.begin(), node.inputs.end());
    for (auto& [name, attribute] : node.attributes) {
      if (!attribute.graph) continue;
      auto body = std::make_shared<Graph>(*attribute.graph);
      drop_unused(*body, used);
      attribute.graph = std::move(body);
    }
  }
  std::erase_if(graph.nodes,
                [&](const Node& node) { return std::ranges::none_of(node.outputs, is_used); });
  std::erase_if(graph.initializers, [&](const Initializer& given) { return !is_used(given.name); });
}

class Exporter {
 public:
  Exporter(const Checkpoint& checkpoint, const OnnxOptions& options)
      : symbol_(checkpoint.symbol), order_(symbol_) {
    for (const formats::Variable& variable :
         formats::variables_of(symbol_, formats::shapes_of(checkpoint.arrays))) {
      const std::string& name = variable.name();
      const auto shape = options.shapes.find(name);
      const bool is_saved = checkpoint.arrays.contains(name);
      // A weight that is given a shape and no array is an input too.
      if (variable.kind == formats::VariableKind::kInput ||
          (shape != options.shapes.end() && !is_saved)) {
        inputs_.push_back(name);
        shapes_[name] =
            shape != options.shapes.end() ? shape->second : formats::declared_shape(*variable.node);
      } else if (variable.kind == formats::VariableKind::kParameter) {
        if (!is_saved) fail("the graph needs the weight '{}', which has no array", name);
        weights_.emplace(name, checkpoint.arrays.at(name));
      }
    }
    for (const auto& [name, shape] : options.shapes) require_input(name);
    for (const std::string& name : options.input_order) require_input(name);
    std::ranges::stable_sort(inputs_, {}, [&](const std::string& name) {
      return std::ranges::find(options.input_order, name);
    });
    if (options.dynamic_batch) {
      choose_batch_axes(options.batch_axes);
    } else if (!options.batch_axes.empty()) {
      fail("batch axes apply only to a dynamic batch");
    }
    ByName<DType> dtypes;
    for (const auto& [name, array] : weights_) dtypes.emplace(name, array.dtype());
    dtypes_ = graph::infer_entry_types(order_, dtypes);
  }

  Graph graph(const ByName<Shape>& examples) const {
    std::vector<graph::OpenInput> inputs;
    for (const std::string& name : inputs_) {
      inputs.push_back(
          {name, shapes_.at(name), batch_axes_.contains(name) ? batch_axes_.at(name) : -1});
      if (examples.contains(name)) inputs.back().example = examples.at(name);
    }
    Graph result;
    with_open_shapes(inputs, [&](const graph::OpenShapes& open) { result = graph_for(open); });
    return result;
  }

 private:
  void require_input(const std::string& name) const {
    if (!shapes_.contains(name))
      fail("'{}' is none of the graph's inputs: {}", name, formats::listing(inputs_));
  }

  // A recurrent layer's data and states have the batch second.
  bool is_sequence(const std::string& input) const {
    const auto is_that = [&](const graph::Entry& entry) {
      return entry.node->is_variable() && entry.node->name == input;
    };
    return shapes_.at(input).rank() == 3 &&
           std::ranges::any_of(order_.nodes(), [&](const auto& node) {
             return !node->is_variable() && node->call.op->name == "RNN" &&
                    std::ranges::any_of(node->inputs, is_that);
           });
  }

  void choose_batch_axes(const ByName<int>& given) {
    for (const auto& [name, axis] : given) {
      require_input(name);
      if (axis < -1 || axis >= std::max(shapes_.at(name).rank(), 0))
        fail("'{}' is {}, so its batch axis can't be {}", name, shapes_.at(name), axis);
    }
    for (const std::string& name : inputs_) {
      const Shape& shape = shapes_.at(name);
      const int axis = given.contains(name) ? given.at(name) : (is_sequence(name) ? 1 : 0);
      if (axis < 0 || axis >= shape.rank()) continue;
      if (batch_size_ == kUnknownDimension) batch_size_ = shape[axis];
      if (shape[axis] == batch_size_ || shape[axis] == kUnknownDimension) {
        batch_axes_[name] = axis;
      } else if (given.contains(name)) {
        fail("'{}' is {}, so its axis {} is not the batch of {}", name, shape, axis, batch_size_);
      }
    }
  }

  Graph graph_for(const graph::OpenShapes& open) const {
    ByName<Shape> known = formats::shapes_of(weights_);
    for (std::size_t i = 0; i < inputs_.size(); ++i) known[inputs_[i]] = open.shapes[i];
    const std::vector<Shape> shapes = graph::infer_entry_shapes(order_, known);
    graph::require_known_variables(order_, shapes);
    Builder out;
    out.symbols = open.sources;
    for (const std::string& name : inputs_) out.graph.inputs.push_back({name});
    ir::Values variables;
    std::set<std::string_view> declared;
    ByName<ir::Type> input_types;
    for (const graph::Node* variable : order_.variables()) {
      const int entry = order_.entry_id(*variable, 0);
      const std::string& name = variable->name;
      out.bind(variables.emplace_back(out.primitives.add_input({dtypes_[entry], shapes[entry]})),
               name);
      if (!declared.insert(name).second) continue;
      if (out.unique(name) != name) fail("ONNX needs a name for each variable");
      if (weights_.contains(name)) out.graph.initializers.push_back({name, weights_.at(name)});
      if (shapes_.contains(name)) input_types[name] = variables.back().type();
    }
    const Names names = map_to_vector(symbol_.heads(), [&](const graph::Entry& head) {
      return out.unique(graph::name_of(head));
    });
    for (auto name = names.begin(); const ir::Value value : write_symbol(out, symbol_, variables))
      out.add_output(value, *name++);
    // Only now is it known which of the open dimensions must be equal.
    for (Port& input : out.graph.inputs) input = out.port(input.name, input_types.at(input.name));
    std::set<std::string> used;
    drop_unused(out.graph, used);
    return std::move(out.graph);
  }

  const Symbol& symbol_;
  graph::NodeOrder order_;
  Names inputs_;
  ByName<Shape> shapes_;
  // Of the inputs that have one.
  ByName<int> batch_axes_;
  std::int64_t batch_size_ = kUnknownDimension;
  ByName<NDArray> weights_;
  std::vector<DType> dtypes_;
};

Model exported(const Checkpoint& checkpoint, const OnnxOptions& options,
               const ByName<Shape>& examples = {}) {
  if (checkpoint.symbol.output_count() == 0) fail("the graph has no output");
  return {kWrittenOpset, Exporter(checkpoint, options).graph(examples)};
}

// An input that nothing reads is left out.
Model exported(const emmex::Graph& graph, OnnxOptions options) {
  const Names variables = graph.checkpoint.symbol.arguments();
  ByName<Shape> examples;
  for (const emmex::Graph::Value& input : graph.inputs) {
    if (std::ranges::count(variables, input.name) == 0) {
      options.shapes.erase(input.name);
      continue;
    }
    examples.emplace(input.name, input.shape);
    options.shapes.emplace(input.name, input.shape);
    options.input_order.push_back(input.name);
    if (!options.dynamic_batch || input.shape.rank() == 0) continue;
    const Shape& first = graph.inputs[0].shape;
    options.batch_axes.emplace(input.name, first.rank() > 0 && first[0] == input.shape[0] ? 0 : -1);
  }
  return exported(graph.checkpoint, options, examples);
}

}  // namespace
}  // namespace onnx

Bytes to_onnx(const Checkpoint& checkpoint, const OnnxOptions& options) {
  return onnx::write_model(onnx::exported(checkpoint, options));
}

Bytes to_onnx(const Graph& graph, const OnnxOptions& options) {
  return onnx::write_model(onnx::exported(graph, options));
}

void save_onnx(const Path& path, const Checkpoint& checkpoint, const OnnxOptions& options) {
  write_file(path, to_onnx(checkpoint, options));
}

std::string to_onnx_text(const Graph& graph) {
  return onnx::to_text(onnx::exported(graph, {.dynamic_batch = false}));
}

}  // namespace emmex
