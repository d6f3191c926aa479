// Traces a Module's method into a checkpoint.

#include "interop/torchscript/export/capture.h"

#include <algorithm>
#include <unordered_map>

#include "graph/editing.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/graph_method.h"
#include "interop/torchscript/interpreter.h"
#include "interop/torchscript/members.h"
#include "interop/torchscript/tensors/run.h"
#include "passes/traced_checkpoint.h"

namespace emmex {
namespace torchscript {
namespace {

// A description of the module's state, without the tensors' elements.
std::string state_of(Object& module) {
  std::string state;
  for_each_member(module, true, [&](const std::string&, Member& member) {
    state += repr(member.value) + "\n";
    for_each_tensor(member.value,
                    [&](const IValue& tensor) { state += tensor.is<Tensor>() ? "new" : ""; });
  });
  return state;
}

// Calls the method on a copy of the module, with placeholders for the tensors of the examples.
Proxies traced(const ObjectPointer& module, const Function& method,
               const std::vector<Dynamic>& examples, const Proxies& placeholders) {
  Run run(Run::Purpose::kCapture);
  const IValue self = deep_copy(module);
  IValue arguments = from_dynamic(Dynamic::tuple(examples));
  std::vector<Tensor> inputs;
  for_each_tensor(arguments, [&](IValue& place) {
    place = inputs.emplace_back(fresh(placeholders.at(inputs.size())));
  });
  Actuals actuals = {*arguments.items()};
  actuals.values.insert(actuals.values.begin(), self);
  IValue result = call(method, std::move(actuals), /*is_from_outside=*/true);
  const auto is_written = [](const Tensor& input) { return input->storage->version > 0; };
  if (std::ranges::any_of(inputs, is_written) || state_of(self.object()) != state_of(*module))
    fail(ErrorKind::kNotImplemented, "{} changes an input or a member, which a graph can't do",
         method.name);
  Proxies outputs;
  for_each_tensor(result, [&](const IValue& tensor) { outputs.push_back(proxy_of(tensor)); });
  if (outputs.empty()) fail("{} returns no tensor", method.name);
  return outputs;
}

// It is a graph already, and serves whatever batch sizes that does.
Checkpoint checkpoint_of(const GraphMethod& method, const Module& module,
                         const std::vector<Named<NDArray>>& inputs) {
  Checkpoint result;
  std::unordered_map<const graph::Node*, graph::Entry> replacements;
  for (const graph::Node* variable : method.op.order().variables()) {
    const auto input = std::ranges::find(inputs, variable->name, &Named<NDArray>::name);
    if (input != inputs.end()) {
      replacements[variable] = passes::typed_variable(input->name, input->value.dtype()).heads()[0];
    } else if (!method.input_position(*variable) && !method.is_label(*variable)) {
      result.arrays[variable->name] = module.attribute(variable->name).tensor();
    }
  }
  result.symbol = graph::substituted(method.op.symbol(), replacements);
  return result;
}

}  // namespace

std::vector<Named<NDArray>> inputs_of(const Module& module, std::string_view method,
                                      const std::vector<Dynamic>& examples) {
  const std::vector<Argument> arguments = module.arguments(method);
  if (examples.size() > arguments.size())
    fail(ErrorKind::kType, "{} takes {} arguments, but got {}", method, arguments.size(),
         examples.size());
  std::vector<Named<NDArray>> inputs;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    const bool is_tensor = examples[i].kind() == Dynamic::Kind::kTensor;
    for (int next = 0; const NDArray& array : examples[i].tensors()) {
      std::string name = is_tensor ? arguments[i].name : text("{}_{}", arguments[i].name, next++);
      if (std::ranges::count(inputs, name, &Named<NDArray>::name) > 0)
        fail("two inputs would be named '{}'", name);
      inputs.push_back({std::move(name), array});
    }
  }
  return inputs;
}

}  // namespace torchscript

Checkpoint Module::to_checkpoint(const std::vector<Dynamic>& examples,
                                 const CheckpointOptions& options) const {
  const torchscript::Function& method = object_->method(options.method);
  if (method.graph_maker) return method.graph_maker->exporter(*this, examples, options);
  passes::TracedFunction function = {torchscript::inputs_of(*this, options.method, examples)};
  if (method.graph) return torchscript::checkpoint_of(*method.graph, *this, function.inputs);
  for_each_member(*object_, true, [&](const std::string& path, const torchscript::Member& member) {
    if (const auto* const array = member.value.get<NDArray>())
      function.weights.push_back({path, *array});
  });
  function.trace = [&](const tracer::Proxies& placeholders) {
    return torchscript::traced(object_, method, examples, placeholders);
  };
  return passes::checkpoint_of(function, options);
}

}  // namespace emmex
