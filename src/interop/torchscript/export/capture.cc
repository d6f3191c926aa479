// From a method to a Symbol.

#include "interop/torchscript/export/capture.h"

#include <algorithm>
#include <unordered_map>

#include "array/state.h"
#include "emmex/autograd.h"
#include "graph/editing.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/export/batch_axis.h"
#include "interop/torchscript/graph_method.h"
#include "interop/torchscript/interpreter.h"
#include "interop/torchscript/members.h"
#include "interop/torchscript/tensors/run.h"
#include "io/formats/checkpoint.h"

namespace emmex {
namespace torchscript {
namespace {

// All but the tensors' elements.
std::string state_of(Object& module) {
  std::string state;
  for_each_member(module, true, [&](const std::string&, Member& member) {
    state += repr(member.value) + "\n";
    for_each_tensor(member.value,
                    [&](const IValue& tensor) { state += tensor.is<Tensor>() ? "new" : ""; });
  });
  return state;
}

class Capturer {
 public:
  Capturer(const ObjectPointer& module, const Function& method,
           const std::vector<Dynamic>& examples)
      : module_(module),
        method_(method),
        examples_(examples),
        inputs_(inputs_of(Module(module), method.name, examples)) {
    for (const auto& [name, array] : inputs_)
      variables_.push_back(input_variable(name, array.dtype()));
    for_each_member(*module, true, [&](const std::string& path, const Member& member) {
      if (const auto* const array = member.value.get<NDArray>())
        paths_.try_emplace(&array->state(), path);
    });
  }

  Checkpoint fixed() const { return captured(std::nullopt); }

  Checkpoint dynamic() const {
    Checkpoint given = fixed();
    if (inputs_.empty() || inputs_[0].value.shape().rank() == 0) return given;
    std::vector<Checkpoint> probes;
    for (const std::int64_t size : kProbedBatchSizes) {
      try {
        probes.push_back(captured(size));
      } catch (const Error& error) {
        rethrow_at(text("for a batch of {} rather than the example's", size), error);
      }
    }
    Checkpoint result =
        with_dynamic_batch(probes, shapes_of(probes[0], kProbedBatchSizes[0]), variables_[0]);
    if (output_shapes(result) != output_shapes(given))
      fail(
          "the method treats the example's batch size unlike others; export it for a fixed batch "
          "size");
    return result;
  }

 private:
  Shape shape_for(const NDArray& input, std::optional<std::int64_t> batch_size) const {
    const Shape& shape = input.shape();
    return batch_size && shape.rank() > 0 && shape[0] == inputs_[0].value.shape()[0]
               ? shape.with(0, *batch_size)
               : shape;
  }

  ByName<Shape> shapes_of(const Checkpoint& graph, std::optional<std::int64_t> batch_size) const {
    ByName<Shape> shapes = formats::shapes_of(graph.arrays);
    const std::vector<std::string> used = graph.symbol.arguments();
    for (const auto& [name, array] : inputs_) {
      if (std::ranges::count(used, name) > 0) shapes[name] = shape_for(array, batch_size);
    }
    return shapes;
  }

  std::vector<Shape> output_shapes(const Checkpoint& graph) const {
    return graph.symbol.infer_shapes(shapes_of(graph, std::nullopt)).outputs;
  }

  Checkpoint captured(std::optional<std::int64_t> batch_size) const {
    const autograd::Scope no_tape(false, false);
    Run run(Run::Purpose::kCapture);
    const IValue self = deep_copy(module_);
    IValue arguments = from_dynamic(Dynamic::tuple(examples_));
    Proxies placeholders;
    std::vector<Tensor> inputs;
    for_each_tensor(arguments, [&](IValue& place) {
      const NDArray& example = *place.get<NDArray>();
      placeholders.push_back(Proxy::placeholder({example.dtype(), shape_for(example, batch_size)}));
      place = inputs.emplace_back(fresh(placeholders.back()));
    });
    Actuals actuals = {*arguments.items()};
    actuals.values.insert(actuals.values.begin(), self);
    IValue result = call(method_, std::move(actuals), /*is_from_outside=*/true);
    const auto is_written = [](const Tensor& input) { return input->storage->version > 0; };
    if (std::ranges::any_of(inputs, is_written) || state_of(self.object()) != state_of(*module_))
      fail(ErrorKind::kNotImplemented, "{} changes an input or a member, which a graph can't do",
           method_.name);
    Proxies heads;
    for_each_tensor(result, [&](const IValue& tensor) { heads.push_back(proxy_of(tensor)); });
    if (heads.empty()) fail("{} returns no tensor", method_.name);
    return named(run.pending().capture(heads), placeholders);
  }

  std::string name_for(const NDArray& array, const ByName<NDArray>& taken) const {
    const auto path = paths_.find(&array.state());
    std::string name = path != paths_.end() ? path->second : text("constant{}", taken.size());
    while (taken.contains(name) || std::ranges::count(inputs_, name, &Named<NDArray>::name) > 0)
      name += "_";
    return name;
  }

  Checkpoint named(const Capture& capture, const Proxies& placeholders) const {
    Checkpoint result;
    const graph::NodeOrder order(capture.symbol);
    std::unordered_map<const graph::Node*, graph::Entry> replacements;
    for (std::size_t i = 0; i < capture.variables.size(); ++i) {
      const NDArray& array = capture.variables[i].slot().array;
      Symbol variable;
      if (array.is_none()) {
        variable = variables_[std::ranges::find(placeholders, capture.variables[i]) -
                              placeholders.begin()];
      } else {
        variable = input_variable(name_for(array, result.arrays), array.dtype());
        result.arrays[variable.name()] = array;
      }
      replacements[order.variables()[i]] = variable.heads()[0];
    }
    result.symbol = graph::substituted(capture.symbol, replacements);
    return result;
  }

  const ObjectPointer& module_;
  const Function& method_;
  const std::vector<Dynamic>& examples_;
  std::vector<Named<NDArray>> inputs_;
  std::vector<Symbol> variables_;
  std::unordered_map<const NDArray::State*, std::string> paths_;
};

// It is a graph already, and serves whatever batch sizes that does.
Checkpoint checkpoint_of(const GraphMethod& method, const Module& module,
                         const std::vector<Named<NDArray>>& inputs) {
  Checkpoint result;
  std::unordered_map<const graph::Node*, graph::Entry> replacements;
  for (const graph::Node* variable : method.op.order().variables()) {
    const auto input = std::ranges::find(inputs, variable->name, &Named<NDArray>::name);
    if (input != inputs.end()) {
      replacements[variable] = input_variable(input->name, input->value.dtype()).heads()[0];
    } else if (!method.input_position(*variable) && !method.is_label(*variable)) {
      result.arrays[variable->name] = module.attribute(variable->name).tensor();
    }
  }
  result.symbol = graph::substituted(method.op.symbol(), replacements);
  return result;
}

}  // namespace

Symbol input_variable(const std::string& name, DType dtype) {
  return Symbol::variable(name, {{"__dtype__", std::to_string(static_cast<int>(dtype))}});
}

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
  if (method.graph)
    return torchscript::checkpoint_of(*method.graph, *this,
                                      torchscript::inputs_of(*this, options.method, examples));
  const torchscript::Capturer capturer(object_, method, examples);
  return options.dynamic_batch ? capturer.dynamic() : capturer.fixed();
}

}  // namespace emmex
