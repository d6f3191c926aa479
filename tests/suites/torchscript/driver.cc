// script_driver REQUEST.pt ANSWER.pt
// Does what the attributes of one archive ask, and saves the results as those of another.
// running.py describes both.

#include <iostream>

#include "emmex/autograd.h"
#include "emmex/error.h"
#include "emmex/module.h"

namespace {

using emmex::Dynamic;
using emmex::Module;

Module model_of(const Module& request) {
  const std::string path = request.attribute("model").as_string();
  Module model = path.ends_with(".pt") ? Module::load(path)
                                       : Module::from_checkpoint(emmex::load_checkpoint(path));
  model.define(request.attribute("source").as_string());
  if (const std::string copy = request.attribute("copy").as_string(); !copy.empty())
    model.save(copy);
  return model;
}

// Methods may change their arguments, and the members that earlier calls returned.
Dynamic copied(const Dynamic& value) {
  const Module holder("Holder");
  holder.register_attribute("value", value);
  return holder.clone().attribute("value");
}

Dynamic by_name(const std::vector<emmex::Named<emmex::NDArray>>& arrays, bool gives_gradients) {
  Dynamic::Entries entries;
  for (const auto& [name, array] : arrays)
    entries.emplace_back(name, gives_gradients ? array.grad() : array);
  return Dynamic::dict(entries);
}

// The last argument is the gradient of the result.
Dynamic gradients(const Module& model, const std::string& method, Dynamic::Items arguments) {
  const emmex::NDArray head_gradient = arguments.back().tensor();
  arguments.pop_back();
  for (const emmex::NDArray& parameter : model.parameters()) parameter.attach_grad();
  const auto recording = emmex::autograd::record();
  emmex::autograd::backward({model.run(method, arguments).tensor()},
                            {.head_gradients = {head_gradient}});
  return Dynamic::tuple(
      {by_name(model.named_parameters(), true), by_name(model.named_buffers(), false)});
}

Dynamic as_graph(const Module& model, const std::string& method, const Dynamic::Items& examples,
                 const Dynamic::Items& arguments) {
  std::vector<std::string> names;
  for (const emmex::Argument& argument : model.arguments(method)) names.push_back(argument.name);
  names.resize(examples.size());
  emmex::Checkpoint graph = model.to_checkpoint(examples, {.method = method});
  graph.symbol = emmex::symbol_from_json(to_json(graph.symbol));
  return Module::from_checkpoint(graph, names).forward(arguments);
}

Dynamic answer_to(const Module& request, const Module& model, const std::string& method, int call) {
  const Dynamic calls = copied(request.attribute("calls"));
  const Dynamic::Items& arguments = calls.at(call).items();
  const std::string action = request.attribute("action").as_string();
  if (action == "gradients") return gradients(model, method, arguments);
  Dynamic result = action == "graph" ? as_graph(model, method, calls.at(0).items(), arguments)
                                     : model.run(method, arguments);
  for (const emmex::NDArray& array : result.tensors()) array.wait();
  return copied(action == "changes" ? Dynamic::tuple({result, calls.at(call)}) : result);
}

void serve(const Module& request, const char* answer_path) {
  const Module model = model_of(request);
  const Module answer("Answer");
  const Dynamic methods = request.attribute("methods");
  const auto call_count = std::ssize(request.attribute("calls").items());
  for (const Dynamic& method : methods.items()) {
    for (int call = 0; call < call_count; ++call) {
      const std::string name = method.as_string() + "_" + std::to_string(call);
      try {
        answer.register_attribute("result_" + name,
                                  answer_to(request, model, method.as_string(), call));
      } catch (const emmex::Error& error) {
        answer.register_attribute("error_" + name, error.what());
      }
    }
  }
  answer.save(answer_path);
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count != 3) throw emmex::Error("usage: script_driver REQUEST.pt ANSWER.pt");
    serve(Module::load(arguments[1]), arguments[2]);
    return 0;
  } catch (const emmex::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
