// The nodes of an ONNX model as the layers that `inspect` and `bench` list.

#include "cli/model_files.h"
#include "interop/onnx/import/imported_model.h"

namespace emmex::cli {
namespace {

std::int64_t flops_of(const ir::Node& node) {
  const Shape& result = node.types[0].shape;
  if (node.as<ir::MatMul>() != nullptr)
    return Shape{2, result.size(), node.inputs[0].shape().back()}.size();
  const auto* const conv = node.as<ir::Conv>();
  if (conv == nullptr) return 0;
  const Shape& spread = conv->role == ir::Conv::Role::kForward ? result : node.inputs[0].shape();
  return Shape{2, spread.size(), node.inputs[1].shape().without(0).size()}.size();
}

// From the shapes of the tensors, as far as they are known, and the FLOPs of each node.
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

std::vector<Layer> layers_of(const onnx::ImportedModel& model, ByName<Shape> shapes,
                             const std::optional<std::vector<NDArray>>& examples) {
  std::vector<std::optional<std::int64_t>> flops(model.model().graph.nodes.size());
  if (!examples) return listed(model, shapes, flops);
  const std::vector<NDArray> arrays = model.with_initializers(*examples);
  model.check_inputs(arrays);
  onnx::Interpreter interpreter(model.model(), model.proxies_of(arrays));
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
  interpreter.trace();
  return listed(model, shapes, flops);
}

}  // namespace emmex::cli
