#include "cli/layers.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/unicode.h"
#include "cli/table.h"
#include "emmex/ops/matrix.h"
#include "graph/inference.h"
#include "interop/onnx/import/imported_model.h"
#include "ir/recurrent.h"

namespace emmex::cli {
namespace {

using Count = std::optional<std::int64_t>;

Count elements_of(const Shape& shape) {
  return shape.is_known() ? Count(shape.size()) : std::nullopt;
}

Count flops_of(const graph::Node& node, const std::vector<Shape>& inputs, const Shape& output) {
  const std::string& op = node.call.op->name;
  const bool is_matmul = op == "dot" || op == "batch_dot";
  if (!is_matmul && op != "Convolution" && op != "Deconvolution" && op != "FullyConnected")
    return 0;
  if (!inputs[0].is_known() || !inputs[1].is_known() || !output.is_known()) return std::nullopt;

  // Each element of the result takes one multiply-add for each element of a filter or a row.
  std::int64_t depth = 0;
  if (is_matmul) {
    const bool is_transposed = static_cast<const op::Dot*>(node.call.options.get())->transpose_a;
    const int transposed_axis = op == "dot" ? 0 : inputs[0].rank() - 2;
    depth = is_transposed ? inputs[0][transposed_axis] : inputs[0].back();
  } else {
    depth = inputs[1].without(0).size();
  }
  std::int64_t multiply_adds = 0;
  const Shape& spread = op == "Deconvolution" ? inputs[0] : output;
  if (__builtin_mul_overflow(spread.size(), depth, &multiply_adds)) return std::nullopt;
  return plus(multiply_adds, multiply_adds);
}

// Inside quotes Graphviz reads backslashes and HTML entities.
std::string dot_text(std::string_view name) {
  std::string out;
  for (const char c : printable(name)) {
    if (c == '"' || c == '\\') out += '\\';
    out += c == '&' ? "&amp;" : std::string(1, c);
  }
  return out;
}

std::string_view colour_of(const Layer& layer) {
  if (layer.op.empty()) return "#d5ecd4";
  return layer.parameters == 0 ? "#f2f2f2" : "#d4e4f7";
}

std::int64_t flops_of(const ir::Node& node) {
  const Shape& result = node.types[0].shape;
  if (node.as<ir::MatMul>() != nullptr)
    return Shape{2, result.size(), node.inputs[0].shape().back()}.size();
  if (const auto* layer = node.as<ir::Recurrent>()) {
    const std::int64_t weights = weights_of(*layer, 0).input_bias.offset;
    return Shape{2, result[0], result[1], weights}.size();
  }
  const auto* const conv = node.as<ir::Conv>();
  if (conv == nullptr) return 0;
  const Shape& spread = conv->role == ir::Conv::Role::kForward ? result : node.inputs[0].shape();
  return Shape{2, spread.size(), node.inputs[1].shape().without(0).size()}.size();
}

// An ONNX model's nodes as layers, from the shapes that are known and the FLOPs of each node.
std::vector<Layer> listed(const onnx::ImportedModel& model, const ByName<Shape>& shapes,
                          const std::vector<std::optional<std::int64_t>>& flops) {
  const onnx::Graph& graph = model.model().graph;
  std::vector<Layer> layers;
  ByName<Layer::Input> sources;
  const auto add = [&](Layer layer, const onnx::Names& outputs) {
    for (const std::string& name : outputs) {
      if (name.empty()) continue;
      sources[name] = {
          layers.size(),
          layer.outputs.emplace_back(shapes.contains(name) ? shapes.at(name) : Shape::unknown())};
    }
    layers.push_back(std::move(layer));
  };
  for (const onnx::Port& input : graph.inputs) add({.name = input.name, .op = ""}, {input.name});
  ByName<std::pair<bool, std::int64_t>> uncounted;
  for (std::size_t i = 0; const bool is_learned : model.learned()) {
    const auto& [name, array] = graph.initializers[i++];
    uncounted[name] = {is_learned, array.size()};
  }
  for (std::size_t i = 0; i < flops.size(); ++i) {
    const onnx::Node& node = graph.nodes[i];
    if (node.op == "Constant" || node.outputs.empty()) continue;
    Layer layer = {
        .name = node.name.empty() ? node.outputs[0] : node.name, .op = node.op, .flops = flops[i]};
    for (const std::string& input : node.inputs) {
      if (sources.contains(input)) layer.inputs.push_back(sources.at(input));
      if (const auto weight = uncounted.extract(input)) {
        auto& count = weight.mapped().first ? layer.parameters : layer.auxiliary;
        count = plus(count, weight.mapped().second);
      }
    }
    add(std::move(layer), node.outputs);
  }
  return layers;
}

}  // namespace

std::vector<Layer> layers_of(const Symbol& symbol, const std::vector<std::string>& input_names,
                             const ByName<Shape>& known) {
  const graph::NodeOrder order(symbol);
  const std::vector<Shape> shapes = graph::infer_entry_shapes(order, known);
  const std::set<std::string_view> inputs(input_names.begin(), input_names.end());
  std::vector<Layer> layers;
  std::unordered_map<const graph::Node*, std::size_t> positions;
  std::set<std::string_view> counted;
  for (const auto& node : order.nodes()) {
    if (node->is_variable() && !inputs.contains(node->name)) continue;
    Layer layer{.name = node->name, .op = node->is_variable() ? "" : node->call.op->name};
    const int output_count = node->is_variable() ? 1 : node->call.visible_output_count();
    for (int i = 0; i < output_count; ++i)
      layer.outputs.push_back(shapes[order.entry_id(*node, i)]);

    std::vector<Shape> operands;
    const auto declared = node->is_variable() ? std::vector<ops::Input>() : node->call.inputs();
    for (const graph::Entry& entry : node->inputs) {
      const ops::InputRole role = declared[operands.size()].role;
      const Shape& shape = operands.emplace_back(shapes[order.entry_id(entry)]);
      if (const auto source = positions.find(entry.node.get()); source != positions.end()) {
        layer.inputs.push_back({source->second, shape});
      } else if (role != ops::InputRole::kLabel && counted.insert(entry.node->name).second) {
        Count& count = order.is_auxiliary(*entry.node) ? layer.auxiliary : layer.parameters;
        count = plus(count, elements_of(shape));
      }
    }
    if (!node->is_variable()) layer.flops = flops_of(*node, operands, layer.outputs[0]);
    positions.emplace(node.get(), layers.size());
    layers.push_back(std::move(layer));
  }
  return layers;
}

Count plus(Count a, Count b) {
  std::int64_t sum = 0;
  return a && b && !__builtin_add_overflow(*a, *b, &sum) ? Count(sum) : std::nullopt;
}

Count total(const std::vector<Layer>& layers, Count Layer::* count) {
  Count sum = 0;
  for (const Layer& layer : layers) sum = plus(sum, layer.*count);
  return sum;
}

std::string dot_of(const std::vector<Layer>& layers) {
  std::string dot =
      "digraph model {\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\", fontsize=11];\n"
      "  edge [fontname=\"sans-serif\", fontsize=9];\n";
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Layer& layer = layers[i];
    dot += text("  n{} [label=\"{}\\n{}\", fillcolor=\"{}\"];\n", i, dot_text(layer.name),
                layer.op.empty() ? "input" : dot_text(layer.op), colour_of(layer));
    for (const Layer::Input& source : layer.inputs) {
      dot += text("  n{} -> n{} [label=\" {}\"];\n", source.layer, i,
                  source.shape.has_rank() ? compact(source.shape) : "");
    }
  }
  return dot + "}\n";
}

std::vector<Layer> layers_of(const onnx::ImportedModel& model, ByName<Shape> shapes,
                             const std::optional<std::vector<NDArray>>& examples) {
  std::vector<std::optional<std::int64_t>> flops(model.model().graph.nodes.size());
  if (!examples) return listed(model, shapes, flops);
  const std::vector<NDArray> arrays = model.with_initializers(*examples);
  model.check_inputs(arrays);
  onnx::Interpreter interpreter(model.model(), onnx::Interpreter::Mode::kEager);
  interpreter.observer = [&, count = flops.begin()](const onnx::Node& node,
                                                    const onnx::Proxies& outputs,
                                                    const tracer::Operations& calls) mutable {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i]) shapes[node.outputs[i]] = outputs[i].shape();
    }
    *count = 0;
    for (const auto& call : calls) {
      const std::unique_ptr<ir::Graph> lowered = call->lowered();
      for (const ir::Node& primitive : lowered->nodes()) *count = plus(*count, flops_of(primitive));
    }
    ++count;
  };
  interpreter.trace(model.model().graph, model.proxies_of(arrays));
  return listed(model, shapes, flops);
}

}  // namespace emmex::cli
