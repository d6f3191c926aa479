// Traces C++ functions into Modules and Graphs, and prints a Graph.

#include "emmex/trace.h"

#include <algorithm>
#include <set>

#include "array/recorded_symbol.h"
#include "array/run_observer.h"
#include "array/tape.h"
#include "base/collections.h"
#include "base/error.h"
#include "base/unicode.h"
#include "emmex/autograd.h"
#include "graph/editing.h"
#include "graph/inference.h"
#include "interop/torchscript/export/capture.h"
#include "passes/traced_checkpoint.h"

namespace emmex {
namespace {

using Inputs = std::vector<Named<NDArray>>;

// With the inputs' shapes stated, which an export needs.
Symbol with_shapes(const Symbol& symbol, const Inputs& inputs) {
  Symbol copy = graph::deep_copy(symbol);
  const graph::NodeOrder order(copy);
  for (const auto& node : order.nodes()) {
    const auto input = std::ranges::find(inputs, node->name, &Named<NDArray>::name);
    if (node->is_variable() && input != inputs.end())
      node->attrs["__shape__"] = to_string(input->value.shape());
  }
  return copy;
}

Graph typed_graph(const Checkpoint& checkpoint, const Inputs& inputs) {
  Graph result = {.checkpoint = {with_shapes(checkpoint.symbol, inputs), checkpoint.arrays}};
  const graph::NodeOrder order(result.checkpoint.symbol);
  ByName<NDArray> arrays = checkpoint.arrays;
  for (const auto& [name, array] : inputs) arrays[name] = array;
  std::vector<Shape> known_shapes;
  std::vector<DType> known_dtypes;
  for (const graph::Node* variable : order.variables()) {
    const auto found = arrays.find(variable->name);
    known_shapes.push_back(found != arrays.end() ? found->second.shape() : Shape::unknown());
    known_dtypes.push_back(found != arrays.end() ? found->second.dtype() : DType::kUnknown);
  }
  const std::vector<Shape> shapes = graph::infer_entry_shapes(order, known_shapes);
  const std::vector<DType> dtypes = graph::infer_entry_types(order, known_dtypes);

  for (const auto& [name, array] : inputs)
    result.inputs.push_back(
        {static_cast<int>(result.inputs.size()), name, array.dtype(), array.shape()});
  std::vector<Graph::Value> values(order.entry_count());
  const auto values_at = [&](const std::vector<graph::Entry>& entries) {
    return map_to_vector(entries,
                         [&](const graph::Entry& entry) { return values[order.entry_id(entry)]; });
  };
  int next_id = static_cast<int>(inputs.size());
  for (const auto& node : order.nodes()) {
    const auto input = std::ranges::find(result.inputs, node->name, &Graph::Value::name);
    if (node->is_variable() && input != result.inputs.end()) {
      values[order.entry_id(*node, 0)] = *input;
      continue;
    }
    const std::vector<graph::Entry> outputs = graph::outputs_of(node);
    for (const graph::Entry& output : outputs) {
      const int entry = order.entry_id(output);
      values[entry] = {next_id++, graph::name_of(output), dtypes[entry], shapes[entry]};
    }
    result.nodes.push_back(
        {node->is_variable() ? "Constant" : node->call.op->name,
         node->is_variable() ? Attrs{{"name", node->name}} : ops::attrs_of(node->call),
         values_at(node->inputs), values_at(outputs)});
  }
  result.outputs = values_at(result.checkpoint.symbol.heads());
  return result;
}

struct Traced {
  Checkpoint checkpoint;
  Inputs inputs;
};

// The function runs on autograd's variables, so the tape records all that it does with them.
Traced traced(const TracedFunction& function, const std::vector<NDArray>& examples) {
  if (!function) fail("the function to trace is empty");
  Traced result;
  std::vector<NDArray> variables;
  for (const NDArray& example : examples) {
    const NDArray& variable = variables.emplace_back(example.detach().copy());
    autograd::mark_variable(variable, variable, GradReq::kWrite);
    result.inputs.push_back({text("input{}", result.inputs.size()), example});
  }
  // The buffers that depend on an input, of which none may become a constant.
  std::set<std::uint64_t> varying;
  const auto varies = [&](const NDArray& x) { return varying.contains(region_of(x).buffer->id()); };
  const auto follow = [&](const std::vector<NDArray>& inputs, const std::vector<NDArray>& outputs) {
    if (std::ranges::none_of(inputs, varies)) return;
    for (const NDArray& output : outputs) varying.insert(region_of(output).buffer->id());
  };
  for (const NDArray& variable : variables) varying.insert(region_of(variable).buffer->id());
  const RunObserver observer(follow);
  const autograd::Scope recording(true, false);
  const std::vector<NDArray> outputs = function(variables);
  if (outputs.empty()) fail("the traced function returned no array");
  result.checkpoint.symbol = autograd::recorded_symbol(outputs, [&](const NDArray& leaf) {
    for (std::size_t i = 0; i < variables.size(); ++i) {
      const engine::Region& region = region_of(variables[i]);
      if (region_of(leaf).buffer == region.buffer && autograd::has_history(leaf))
        return passes::typed_variable(result.inputs[i].name, leaf.dtype());
    }
    if (varies(leaf)) {
      fail(
          "a traced function can't detach() its input, or what it computes from that, or pause "
          "recording for it; use op::block_grad");
    }
    const std::string name = text("{}{}", leaf.grad().is_none() ? "constant" : "parameter",
                                  result.checkpoint.arrays.size());
    // When the tape is destroyed it clears the history of its own handle, so make another.
    result.checkpoint.arrays[name] = NDArray(std::make_shared<NDArray::State>(leaf.state()));
    return passes::typed_variable(name, leaf.dtype());
  });
  return result;
}

std::string listed(const std::vector<Graph::Value>& values, bool with_types) {
  std::string items;
  for (const Graph::Value& value : values)
    items +=
        text("{}%{}{}", items.empty() ? "" : ", ", value.id, with_types ? ": " + value.type() : "");
  return items;
}

}  // namespace

std::string Graph::Value::type() const { return text("{}{}", dtype, shape); }

std::string to_string(const Graph& graph) {
  std::string lines = text("graph({}):\n", listed(graph.inputs, true));
  for (const Graph::Node& node : graph.nodes) {
    std::string attrs;
    for (const auto& [key, value] : node.attrs)
      attrs += text("{}{}={}", attrs.empty() ? "[" : ", ", key, printable(value));
    lines += text("  {} = {}{}{}({})\n", listed(node.outputs, true), node.kind, attrs,
                  attrs.empty() ? "" : "]", listed(node.inputs, false));
  }
  return lines + text("  return ({})\n", listed(graph.outputs, false));
}

Graph trace_graph(const TracedFunction& function, const std::vector<NDArray>& examples) {
  const auto [checkpoint, inputs] = traced(function, examples);
  return typed_graph(checkpoint, inputs);
}

Module trace(const std::string& name, const TracedFunction& function,
             const std::vector<NDArray>& examples, const std::string& method) {
  const auto [checkpoint, inputs] = traced(function, examples);
  Module module(name);
  module.eval();
  const graph::NodeOrder order(checkpoint.symbol);
  for (const graph::Node* variable : order.variables()) {
    const auto constant = checkpoint.arrays.find(variable->name);
    if (constant == checkpoint.arrays.end()) continue;
    const bool is_parameter = !constant->second.grad().is_none();
    (module.*(is_parameter ? &Module::register_parameter : &Module::register_buffer))(
        constant->first, constant->second);
  }
  std::vector<std::string> names;
  names.reserve(inputs.size());
  for (const Named<NDArray>& input : inputs) names.push_back(input.name);
  module.define(method, names, checkpoint.symbol);
  return module;
}

Graph graph_of(const Module& module, const std::vector<Dynamic>& examples,
               const CheckpointOptions& options) {
  return typed_graph(module.to_checkpoint(examples, options),
                     torchscript::inputs_of(module, options.method, examples));
}

}  // namespace emmex
