#include "interop/torchscript/graph_method.h"

#include <algorithm>

#include "base/error.h"
#include "graph/inference.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/run.h"

namespace emmex::torchscript {
namespace {

// A proxy for each variable; none for a label that has no value.
Proxies variables_of(const GraphMethod& method, const IValues& values) {
  Proxies proxies;
  for (const graph::Node* variable : method.op.order().variables()) {
    const Member* const member = values[0].object().find(variable->name);
    if (const std::optional<std::size_t> position = method.input_position(*variable)) {
      proxies.push_back(proxy_of(values[*position + 1]));
    } else if (method.is_label(*variable)) {
      proxies.emplace_back();
    } else if (member != nullptr && member->value.is_tensor()) {
      proxies.push_back(proxy_of(member->value));
    } else {
      fail("the graph's variable {} is neither an input nor a tensor of the module",
           string_literal(variable->name));
    }
  }
  return proxies;
}

std::vector<Shape> entry_shapes(const graph::NodeOrder& order, const Proxies& variables) {
  std::vector<Shape> known;
  for (const Proxy& proxy : variables) known.push_back(proxy ? proxy.shape() : Shape::unknown());
  return graph::infer_entry_shapes(order, known);
}

void fill_labels(const graph::NodeOrder& order, Proxies& variables) {
  if (std::ranges::count(variables, Proxy()) == 0) return;
  std::vector<DType> known;
  for (const Proxy& proxy : variables) known.push_back(proxy ? proxy.dtype() : DType::kUnknown);
  const std::vector<DType> dtypes = graph::infer_entry_types(order, known);
  const std::vector<Shape> shapes = entry_shapes(order, variables);
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const int entry = order.entry_id(*order.variables()[i], 0);
    if (!variables[i]) variables[i] = filled(shapes[entry], 0.0, dtypes[entry]);
  }
}

// Records the graph's nodes one by one on the current tracer.
Proxies inlined(const CachedOp& op, const Proxies& variables) {
  const graph::NodeOrder& order = op.order();
  const std::vector<Shape> shapes = entry_shapes(order, variables);
  Proxies entries(order.entry_count());
  for (std::size_t i = 0; i < variables.size(); ++i)
    entries[order.entry_id(*order.variables()[i], 0)] = variables[i];
  const auto proxies_at = [&](const std::vector<graph::Entry>& wanted) {
    Proxies proxies;
    for (const graph::Entry& entry : wanted) proxies.push_back(entries[order.entry_id(entry)]);
    if (std::ranges::count(proxies, Proxy()) > 0) fail("a hidden output can't be read");
    return proxies;
  };
  for (const auto& node : order.nodes()) {
    if (node->is_variable()) continue;
    const int first = order.entry_id(*node, 0);
    // Recurrent layers start from zeros whose batch size only the rest of the graph tells.
    if (node->call.op->name == "_zeros" && shapes[first].is_known()) {
      const auto dtype = node->attrs.find("dtype");
      entries[first] =
          filled(shapes[first], 0.0,
                 dtype == node->attrs.end() ? DType::kFloat32 : dtype_named(dtype->second));
    } else {
      std::ranges::copy(apply_all(node->call, proxies_at(node->inputs)), entries.begin() + first);
    }
  }
  return proxies_at(op.symbol().heads());
}

IValues computed(const CachedOp& op, const Proxies& variables, Object& module) {
  Run& run = Run::current();
  const bool training = is_training(module);
  std::vector<NDArray> arrays;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    const NDArray array = run.compute(variables[i]);
    arrays.push_back(run.allows_gradients ? array : array.detach());
  }
  CachedOp::States states;
  IValues results;
  for (const NDArray& array : op(arrays, {}, {.training = training}, states)) {
    const Proxy result = Proxy::of(array);
    result.slot().is_borrowed = false;
    results.emplace_back(result);
  }
  return results;
}

}  // namespace

GraphMethod::GraphMethod(const Symbol& symbol, std::vector<std::string> input_names)
    : op(symbol), inputs(std::move(input_names)), is_read_as_data(op.order().nodes().size()) {
  if (symbol.output_count() == 0) fail("the graph has no output");
  for (const auto& node : op.order().nodes()) {
    if (node->is_variable()) continue;
    const std::vector<ops::Input> declared = node->call.inputs();
    for (std::size_t i = 0; i < declared.size(); ++i) {
      if (declared[i].role != ops::InputRole::kLabel)
        is_read_as_data[op.order().index_of(*node->inputs[i].node)] = true;
    }
  }
  for (const graph::Entry& head : op.symbol().heads())
    is_read_as_data[op.order().index_of(*head.node)] = true;
}

std::optional<std::size_t> GraphMethod::input_position(const graph::Node& variable) const {
  const auto found = std::ranges::find(inputs, variable.name);
  return found == inputs.end() ? std::nullopt : std::optional(found - inputs.begin());
}

bool GraphMethod::is_label(const graph::Node& variable) const {
  return !is_read_as_data[op.order().index_of(variable)];
}

IValue GraphMethod::call(const IValues& values) const {
  Proxies variables = variables_of(*this, values);
  fill_labels(op.order(), variables);
  IValues results;
  if (Run::current().is_capturing()) {
    for (const Proxy& result : inlined(op, variables)) results.emplace_back(result);
  } else {
    results = computed(op, variables, values[0].object());
  }
  return results.size() == 1 ? results[0] : tuple_of(std::move(results));
}

bool is_training(Object& module) {
  const Member* const member = module.find("training");
  return member == nullptr || !member->value.is<bool>() || member->value.integer() != 0;
}

}  // namespace emmex::torchscript
