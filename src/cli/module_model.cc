// A Module as a Model: a TorchScript archive, or an ONNX file.

#include <algorithm>

#include "cli/model_files.h"
#include "emmex/trace.h"
#include "interop/onnx/import/imported_model.h"
#include "interop/torchscript/ivalue.h"
#include "io/formats/checkpoint.h"

namespace emmex::cli {
namespace {

// Names each tensor by its path in the result, such as "output.0" or "output.logits".
void collect(const Dynamic& value, const std::string& name, ArrayList& found) {
  using Kind = Dynamic::Kind;
  if (value.kind() == Kind::kTensor) {
    found.arrays.push_back(value.tensor());
    found.names.push_back(name);
  } else if (value.kind() == Kind::kList || value.kind() == Kind::kTuple) {
    for (int i = 0; const Dynamic& item : value.items())
      collect(item, text("{}.{}", name, i++), found);
  } else if (value.kind() == Kind::kDict) {
    for (const auto& [key, item] : value.entries())
      collect(item,
              text("{}.{}", name, key.kind() == Kind::kString ? key.as_string() : to_string(key)),
              found);
  } else if (!value.is_none()) {
    note_once(text("{} is left out, since it is no tensor but {}", name, name_of(value.kind())));
  }
}

std::int64_t elements_in(const std::vector<Named<NDArray>>& arrays) {
  std::int64_t count = 0;
  for (const auto& [name, array] : arrays) count += array.size();
  return count;
}

class ModuleModel : public Model {
 public:
  explicit ModuleModel(Module module) : module_(std::move(module)) {
    module_.eval();
    for (const Argument& argument : module_.arguments()) {
      if (argument.has_default) break;
      if (argument.type != "Tensor" && argument.type != "Optional[Tensor]" &&
          argument.type != "Any") {
        fail(ErrorKind::kNotImplemented,
             "forward takes '{}' as {}, but the command line has only tensors to give",
             argument.name, argument.type);
      }
      add_input(graph::make_variable(argument.name, {}));
    }
  }

  // An ONNX file also states its inputs' types and its outputs' names.
  explicit ModuleModel(const std::shared_ptr<const onnx::ImportedModel>& imported)
      : ModuleModel(onnx::module_of(imported)) {
    onnx_ = imported;
    for (const auto& [name, dtype, shape, axis_names] : imported->model().graph.inputs) {
      if (dtype != DType::kUnknown) set_dtype(name, dtype);
      if (shape.has_rank()) annotate(name, "__shape__", to_string(shape));
      // An attribute can't state a scalar or an empty array.
      if (shape.is_known()) stated_.emplace(name, shape);
    }
    for (const onnx::Port& output : imported->model().graph.outputs)
      output_names_.push_back(output.name);
  }

  DType dtype_of(const std::string& input) const override { return annotated_dtype(input); }

  ByName<Shape> completed(const ByName<Shape>& given) const override {
    return Model::completed(with_stated(given));
  }

  DType real_dtype() const override {
    for (const NDArray& weight : weights().arrays) {
      if (is_floating(weight.dtype())) return weight.dtype();
    }
    return DType::kFloat32;
  }

  std::vector<std::string> output_names() const override { return output_names_; }

  std::vector<Shape> output_shapes(const Shape& shape) const override {
    const DType asked = dtype_of(only_input().name);
    const std::vector<Dynamic> zeros = {
        NDArray::zeros(shape, asked == DType::kUnknown ? real_dtype() : asked)};
    std::vector<Shape> shapes;
    try {
      for (const Graph::Value& output : graph_of(module_, zeros, {.dynamic_batch = false}).outputs)
        shapes.push_back(output.shape);
    } catch (const Error&) {  // Only a run, which costs more, tells a wrong shape from a branch.
      for (const NDArray& output : module_.forward(zeros).tensors())
        shapes.push_back(output.shape());
    }
    return shapes;
  }

  void move_to(Context context) override {
    context_ = context;
    if (!onnx_) return module_.to(context);
    // Integers stay on the host, as most of them are shapes, which the import reads.
    for (torchscript::Member& member : module_.object()->members) {
      const auto* const array = member.value.get<NDArray>();
      if (array != nullptr && is_floating(array->dtype())) member.value = array->to(context);
    }
  }

  std::vector<NDArray> run(const ByName<NDArray>& inputs) override {
    ArrayList outputs;
    collect(module_.forward(in_order(inputs)), "output", outputs);
    if (outputs.arrays.empty()) fail("forward returns no tensor");
    if (onnx_) return std::move(outputs.arrays);
    if (!output_names_.empty() && outputs.names != output_names_)
      fail("forward returns other outputs than it did for the input before");
    output_names_ = std::move(outputs.names);
    return std::move(outputs.arrays);
  }

  std::vector<Layer> layers(const InputTypes& given) override {
    const bool has_examples = has_all_shapes(with_stated(given.shapes));
    if (onnx_) {
      ByName<Shape> shapes = given.shapes;
      shapes.merge(declared_shapes());
      if (!has_examples) return layers_of(*onnx_, shapes, std::nullopt);
      return layers_of(*onnx_, shapes, Dynamic::tuple(in_order(samples(given))).tensors());
    }
    if (!has_examples) return modules();
    const ByName<NDArray> examples = samples(given);
    run(examples);
    try {
      const Checkpoint checkpoint = to_checkpoint(examples, {.dynamic_batch = false});
      ByName<Shape> known = formats::shapes_of(checkpoint.arrays);
      for (const std::string& name : checkpoint.symbol.arguments()) {
        if (examples.contains(name)) known.emplace(name, examples.at(name).shape());
      }
      return layers_of(checkpoint.symbol, inputs(), known);
    } catch (const Error& error) {
      note(text("showing its modules, since forward is no fixed graph: {}", error.what()));
      return modules();
    }
  }

  ArrayList weights() const override {
    ArrayList list;
    for (const auto& members : {module_.named_parameters(), module_.named_buffers()}) {
      for (const auto& [name, array] : members) {
        list.names.push_back(name);
        list.arrays.push_back(array);
      }
    }
    return list;
  }

  Checkpoint to_checkpoint(const ByName<NDArray>& examples,
                           const CheckpointOptions& options) const override {
    return module_.to_checkpoint(in_order(examples), options);
  }

 private:
  ByName<Shape> with_stated(ByName<Shape> shapes) const {
    shapes.insert(stated_.begin(), stated_.end());
    return shapes;
  }

  // The arrays in the order of the inputs. A script gets copies, since it may write to them.
  std::vector<Dynamic> in_order(const ByName<NDArray>& arrays) const {
    std::vector<Dynamic> values;
    values.reserve(arrays.size());
    for (const std::string& name : inputs()) {
      const NDArray& array = arrays.at(name);
      const DType dtype = dtype_of(name) == DType::kUnknown ? array.dtype() : dtype_of(name);
      const NDArray converted = array.as_type(dtype).to(context_);
      values.emplace_back(onnx_ ? converted : converted.copy());
    }
    return values;
  }

  std::vector<Layer> modules() const {
    std::vector<Layer> layers;
    for (const auto& [path, module] : module_.named_modules()) {
      layers.push_back({.name = path.empty() ? "self" : path,
                        .op = module.name(),
                        .outputs = {Shape::unknown()},
                        .parameters = elements_in(module.named_parameters(false)),
                        .auxiliary = elements_in(module.named_buffers(false)),
                        .flops = std::nullopt});
    }
    return layers;
  }

  Module module_;
  std::shared_ptr<const onnx::ImportedModel> onnx_;
  ByName<Shape> stated_;
  Context context_;
  std::vector<std::string> output_names_;
};

}  // namespace

std::unique_ptr<Model> model_of(const Module& module) {
  return std::make_unique<ModuleModel>(module);
}

std::unique_ptr<Model> model_of(const std::shared_ptr<const onnx::ImportedModel>& imported) {
  return std::make_unique<ModuleModel>(imported);
}

}  // namespace emmex::cli
