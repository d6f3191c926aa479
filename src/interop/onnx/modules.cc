// Converts between ONNX models and Modules.

#include <algorithm>

#include "base/error.h"
#include "emmex/onnx.h"
#include "interop/onnx/import/imported_model.h"
#include "interop/torchscript/ivalue.h"

namespace emmex {
namespace {

using onnx::ImportedModel;

// The initializers follow `training` in their own order, which spares a search for each.
Dynamic member_of(const Module& self, const std::string& name, std::size_t position) {
  const torchscript::Member& member = self.object()->members.at(position + 1);
  const auto* const array = member.value.get<NDArray>();
  return member.name == name && array != nullptr ? Dynamic(*array) : self.attribute(name);
}

// The model, with the names that its inputs and then its initializers have in the module.
struct Binding {
  std::shared_ptr<const ImportedModel> imported;
  onnx::Names names;

  std::vector<NDArray> arrays(const Module& self, const std::vector<Dynamic>& inputs) const {
    const std::size_t input_count = imported->model().graph.inputs.size();
    if (inputs.size() != input_count)
      fail(ErrorKind::kType, "the model takes {} inputs, but got {}", input_count, inputs.size());
    std::vector<NDArray> all;
    all.reserve(names.size());
    for (const std::string& name : names) {
      const Dynamic value = all.size() < input_count
                                ? inputs[all.size()]
                                : member_of(self, name, all.size() - input_count);
      if (value.kind() != Dynamic::Kind::kTensor)
        fail(ErrorKind::kType, "'{}' must be a Tensor, but is {}", name, name_of(value.kind()));
      all.push_back(value.tensor());
    }
    imported->check_inputs(all);
    return all;
  }
};

// A module has uses of its own for these.
std::string member_name(std::string name, const onnx::Graph& graph) {
  if (name != "forward" && name != "training" && !name.empty()) return name;
  do {
    name += '_';
  } while (std::ranges::count(graph.initializers, name, &onnx::Initializer::name) > 0);
  return name;
}

}  // namespace

Module onnx::module_of(const std::shared_ptr<const ImportedModel>& imported) {
  const onnx::Graph& graph = imported->model().graph;
  onnx::Names inputs(graph.inputs.size());
  std::ranges::transform(graph.inputs, inputs.begin(), &onnx::Port::name);
  const auto binding = std::make_shared<Binding>(Binding{imported, inputs});
  Module module("OnnxModel");
  module.eval();
  for (auto given = graph.initializers.begin(); const bool is_learned : imported->learned()) {
    // The names are known to differ, and registering each would search through all before it.
    module.object()->members.push_back(
        {binding->names.emplace_back(member_name(given->name, graph)), given->array,
         is_learned ? torchscript::Role::kParameter : torchscript::Role::kBuffer,
         torchscript::Type()});
    ++given;
  }
  const auto run = [binding](const Module& self, const std::vector<Dynamic>& given) {
    const std::vector<NDArray> outputs = binding->imported->run(binding->arrays(self, given));
    return outputs.size() == 1 ? Dynamic(outputs[0])
                               : Dynamic::tuple({outputs.begin(), outputs.end()});
  };
  const auto graph_for = [binding](const Module& self, const std::vector<Dynamic>& examples,
                                   const CheckpointOptions& options) {
    return binding->imported->to_checkpoint(binding->arrays(self, examples), binding->names,
                                            options);
  };
  module.define("forward", inputs, run, graph_for);
  return module;
}

Module load_onnx(const Path& path) { return module_of(ImportedModel::load(path)); }

Module module_from_onnx(ByteView bytes) {
  return module_of(std::make_shared<const ImportedModel>(onnx::read_model(bytes, {})));
}

Bytes to_onnx(const Module& module, const std::vector<Dynamic>& examples,
              const OnnxOptions& options) {
  for (const auto& [name, axis] : options.batch_axes) {
    if (axis > 0)
      fail(ErrorKind::kNotImplemented,
           "only the first axis of a module's input '{}' can vary, not axis {}", name, axis);
  }
  return to_onnx(graph_of(module, examples,
                          {.dynamic_batch = options.dynamic_batch, .shapes = options.shapes}),
                 options);
}

void save_onnx(const Path& path, const Module& module, const std::vector<Dynamic>& examples,
               const OnnxOptions& options) {
  write_file(path, to_onnx(module, examples, options));
}

}  // namespace emmex
