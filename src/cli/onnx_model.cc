// An ONNX file as a Model.

#include <algorithm>

#include "cli/model_files.h"
#include "interop/onnx/import/imported_model.h"
#include "interop/onnx/import/translation.h"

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

class OnnxModel : public Model {
 public:
  explicit OnnxModel(std::shared_ptr<const onnx::ImportedModel> imported)
      : imported_(std::move(imported)) {
    for (const onnx::Port& input : graph().inputs)
      add_input(graph::make_variable(input.name, input.shape.has_rank()
                                                     ? Attrs{{"__shape__", to_string(input.shape)}}
                                                     : Attrs{}));
  }

  DType dtype_of(const std::string& input) const override {
    return std::ranges::find(graph().inputs, input, &onnx::Port::name)->dtype;
  }

  ByName<Shape> completed(const ByName<Shape>& given) const override {
    return Model::completed(with_stated(given));
  }

  std::vector<std::string> output_names() const override {
    std::vector<std::string> names;
    for (const onnx::Port& output : graph().outputs) names.push_back(output.name);
    return names;
  }

  std::vector<Shape> output_shapes(const Shape& shape) const override {
    const onnx::Translation translation(imported_->model(),
                                        arrays_for({{only_input().name, NDArray::zeros(shape)}}));
    std::vector<Shape> shapes;
    for (const ir::Value output : translation.graph().outputs) shapes.push_back(output.shape());
    return shapes;
  }

  // Integers stay on the host, as most of them are shapes, which the import reads.
  void move_to(Context context) override {
    context_ = context;
    moved_weights_ = weights().arrays;
    for (NDArray& array : moved_weights_) {
      if (is_floating(array.dtype())) array = array.to(context);
    }
  }

  std::vector<NDArray> run(const ByName<NDArray>& inputs) override {
    std::vector<NDArray> arrays = arrays_for(inputs);
    for (std::size_t i = 0; i < graph().inputs.size(); ++i) arrays[i] = arrays[i].to(context_);
    std::ranges::copy_backward(moved_weights_, arrays.end());
    return imported_->run(std::move(arrays));
  }

  std::vector<Layer> layers(const InputTypes& given) override {
    ByName<Shape> shapes = given.shapes;
    shapes.merge(declared_shapes());
    std::vector<std::optional<std::int64_t>> flops(graph().nodes.size());
    if (has_all_shapes(with_stated(given.shapes))) {
      const onnx::Translation translation(imported_->model(), arrays_for(samples(given)));
      for (auto count = flops.begin();
           const auto& [node, outputs, first, end] : translation.records()) {
        for (std::size_t i = 0; i < outputs.size(); ++i) {
          if (outputs[i]) shapes[node->outputs[i]] = outputs[i].shape();
        }
        *count = 0;
        for (int id = first; id < end; ++id)
          *count = plus(*count, flops_of(translation.graph().nodes()[id]));
        ++count;
      }
    }
    return listed(shapes, flops);
  }

  ArrayList weights() const override {
    ArrayList list;
    for (const auto& [name, array] : graph().initializers) {
      list.names.push_back(name);
      list.arrays.push_back(array);
    }
    return list;
  }

  Checkpoint to_checkpoint(const ByName<NDArray>& examples, bool dynamic_batch) const override {
    std::vector<std::string> names = inputs();
    std::ranges::move(weights().names, std::back_inserter(names));
    return onnx::to_checkpoint(imported_->model(), arrays_for(examples), names, dynamic_batch);
  }

 private:
  const onnx::Graph& graph() const { return imported_->model().graph; }

  // A variable's attribute can't state a scalar or an empty array.
  ByName<Shape> with_stated(ByName<Shape> shapes) const {
    for (const onnx::Port& input : graph().inputs) {
      if (input.shape.is_known()) shapes.emplace(input.name, input.shape);
    }
    return shapes;
  }

  // From the shapes of the tensors, as far as they are known, and the FLOPs of each node.
  std::vector<Layer> listed(const ByName<Shape>& shapes,
                            const std::vector<std::optional<std::int64_t>>& flops) const {
    std::vector<Layer> layers;
    ByName<Layer::Source> sources;
    const auto add = [&](Layer layer, const onnx::Names& outputs) {
      for (const std::string& name : outputs) {
        if (name.empty()) continue;
        sources[name] = {
            layers.size(),
            layer.outputs.emplace_back(shapes.contains(name) ? shapes.at(name) : Shape::unknown())};
      }
      layers.push_back(std::move(layer));
    };
    for (const std::string& input : inputs()) add({.name = input, .op = ""}, {input});
    ByName<std::pair<bool, std::int64_t>> uncounted;
    for (std::size_t i = 0; const bool is_learned : imported_->learned()) {
      const auto& [name, array] = graph().initializers[i++];
      uncounted[name] = {is_learned, array.size()};
    }
    for (std::size_t i = 0; i < flops.size(); ++i) {
      const onnx::Node& node = graph().nodes[i];
      if (node.op == "Constant" || node.outputs.empty()) continue;
      Layer layer = {.name = node.name.empty() ? node.outputs[0] : node.name,
                     .op = node.op,
                     .flops = flops[i]};
      for (const std::string& input : node.inputs) {
        if (sources.contains(input)) layer.sources.push_back(sources.at(input));
        if (const auto weight = uncounted.extract(input)) {
          auto& count = weight.mapped().first ? layer.parameters : layer.auxiliary;
          count = plus(count, weight.mapped().second);
        }
      }
      add(std::move(layer), node.outputs);
    }
    return layers;
  }

  std::vector<NDArray> arrays_for(const ByName<NDArray>& inputs) const {
    std::vector<NDArray> arrays;
    for (const onnx::Port& input : graph().inputs) {
      const NDArray& given = inputs.at(input.name);
      arrays.push_back(input.dtype == DType::kUnknown ? given : given.as_type(input.dtype));
    }
    imported_->check_inputs(arrays);
    return imported_->with_initializers(std::move(arrays));
  }

  std::shared_ptr<const onnx::ImportedModel> imported_;
  Context context_;
  std::vector<NDArray> moved_weights_;
};

}  // namespace

std::unique_ptr<Model> model_of(std::shared_ptr<const onnx::ImportedModel> imported) {
  return std::make_unique<OnnxModel>(std::move(imported));
}

}  // namespace emmex::cli
