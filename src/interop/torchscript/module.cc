// A Module's methods.

#include "emmex/module.h"

#include <algorithm>
#include <set>

#include "base/collections.h"
#include "interop/torchscript/conversion.h"
#include "interop/torchscript/graph_method.h"
#include "interop/torchscript/interpreter.h"
#include "interop/torchscript/syntax/parser.h"
#include "interop/torchscript/tensors/run.h"

namespace emmex {
namespace {

using torchscript::IValue;

void check_unused(torchscript::Object& module, const std::string& name) {
  if (module.find_method(name) != nullptr || module.find(name) != nullptr)
    fail("{} already has a method or member '{}'", module.name, name);
}

std::shared_ptr<torchscript::Function> new_method(torchscript::Object& module,
                                                  const std::string& name,
                                                  const std::vector<std::string>& inputs,
                                                  const torchscript::Type& type) {
  check_unused(module, name);
  auto method = std::make_shared<torchscript::Function>(torchscript::Function{name, {{"self"}}});
  std::set<std::string_view> seen;
  for (const std::string& input : inputs) {
    if (!seen.insert(input).second) fail("the input '{}' is listed twice", input);
    method->parameters.push_back({input, type});
  }
  return method;
}

}  // namespace

Module::Module(std::string name) : object_(std::make_shared<torchscript::Object>()) {
  if (name.empty()) fail("a module's name must not be empty");
  object_->name = std::move(name);
  train();
}

Module Module::from_checkpoint(const Checkpoint& checkpoint, std::vector<std::string> inputs,
                               std::string name) {
  Module module(std::move(name));
  module.eval();
  const torchscript::GraphMethod method(checkpoint.symbol, inputs);
  const graph::NodeOrder& order = method.op.order();
  const bool finds_inputs = inputs.empty();
  for (const graph::Node* variable : order.variables()) {
    if (std::ranges::count(inputs, variable->name) > 0 || method.is_label(*variable)) continue;
    const auto saved = checkpoint.arrays.find(variable->name);
    if (saved == checkpoint.arrays.end()) {
      if (!finds_inputs) fail("'{}' is neither an input nor among the arrays", variable->name);
      inputs.push_back(variable->name);
    } else if (order.is_auxiliary(*variable) || !is_floating(saved->second.dtype())) {
      module.register_buffer(variable->name, saved->second);
    } else {
      module.register_parameter(variable->name, saved->second);
    }
  }
  module.define("forward", inputs, checkpoint.symbol);
  return module;
}

const std::string& Module::name() const { return object_->name; }

void Module::define(std::string_view source) const {
  const std::vector<torchscript::FunctionPointer> methods = torchscript::parse_methods(source);
  for (const torchscript::FunctionPointer& method : methods) {
    try {
      check_unused(*object_, method->name);
    } catch (const Error& error) {
      method->source->fail_at(method->offset, error.what());
    }
  }
  object_->methods.insert(object_->methods.end(), methods.begin(), methods.end());
}

void Module::define(const std::string& name, const std::vector<std::string>& inputs,
                    const Symbol& graph) const {
  const auto method = new_method(*object_, name, inputs, {});
  method->graph = std::make_shared<const torchscript::GraphMethod>(graph, inputs);
  object_->methods.push_back(method);
}

void Module::define(const std::string& name, const std::vector<std::string>& inputs,
                    Function function, Exporter exporter) const {
  if (!function) fail("the function for '{}' is empty", name);
  const auto method = new_method(*object_, name, inputs, {"Any"});
  method->native = [function = std::move(function)](const torchscript::ObjectPointer& self,
                                                    const torchscript::IValues& arrays) {
    return torchscript::from_dynamic(
        function(Module(self), to_dynamic(torchscript::tuple_of(arrays)).items()));
  };
  if (exporter)
    method->graph_maker = std::make_shared<const torchscript::GraphMaker>(std::move(exporter));
  object_->methods.push_back(method);
}

std::vector<std::string> Module::method_names() const {
  return map_to_vector(object_->methods,
                       [](const torchscript::FunctionPointer& method) { return method->name; });
}

std::vector<Argument> Module::arguments(std::string_view method) const {
  std::vector<Argument> arguments;
  for (const torchscript::Parameter& parameter :
       std::span(object_->method(method).parameters).subspan(1))
    arguments.push_back(
        {parameter.name, to_string(parameter.type), parameter.fallback.has_value()});
  return arguments;
}

Dynamic Module::run(std::string_view method, const std::vector<Dynamic>& inputs) const {
  const torchscript::Function& function = object_->method(method);
  torchscript::Actuals actuals = {{object_}};
  for (const Dynamic& input : inputs) actuals.values.push_back(torchscript::from_dynamic(input));
  torchscript::Run run(torchscript::Run::Purpose::kCompute);
  IValue result;
  try {
    result = torchscript::deep_copy(call(function, std::move(actuals), /*is_from_outside=*/true));
    run.settle(result, object_);
  } catch (...) {
    run.abandon(object_);
    throw;
  }
  return to_dynamic(result);
}

}  // namespace emmex
