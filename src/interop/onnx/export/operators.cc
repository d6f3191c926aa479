// Exports each operator of a symbol: as its ONNX counterpart, or else as its primitives.

#include <algorithm>

#include "graph/inference.h"
#include "interop/onnx/export/builder.h"
#include "ops/lowering.h"

namespace emmex::onnx {
namespace {

std::vector<bool> entries_read(const Symbol& symbol, const graph::NodeOrder& order) {
  std::vector<bool> is_read(order.entry_count());
  for (const graph::Entry& head : symbol.heads()) is_read[order.entry_id(head)] = true;
  for (const auto& node : order.nodes()) {
    for (const graph::Entry& input : node->inputs) is_read[order.entry_id(input)] = true;
  }
  return is_read;
}

Lowering lowering_of(Builder& out, const graph::Node& node, ir::Values inputs, const Shape& shape) {
  const std::string place = graph::place_of(node);
  const auto first_node = static_cast<int>(out.primitives.nodes().size());
  if (!node.call.op->subgraph_names.empty()) {
    out.scope = node.name;
    try {
      return {inputs, write_control_flow(out, node.call, inputs), first_node};
    } catch (const Error& error) {
      rethrow_at(place, error);
    }
  }
  if (node.call.op->is_opaque()) {
    fail(ErrorKind::kNotImplemented,
         "{}: Custom operators and results whose shape depends on the data can't be exported to "
         "ONNX",
         place);
  }
  ops::Environment environment(out.primitives, false, false);
  ops::Lowered lowered =
      ops::lower(node.call, place, environment, inputs, {DType::kUnknown, shape});
  if (!lowered.updates.empty())
    fail(ErrorKind::kNotImplemented, "{}: it changes an input, which ONNX can't express", place);
  return {std::move(inputs), std::move(lowered.outputs), first_node};
}

}  // namespace

ir::Values write_symbol(Builder& out, const Symbol& symbol, const ir::Values& variables) {
  const graph::NodeOrder order(symbol);
  ir::Values values(order.entry_count());
  std::vector<Shape> given;
  for (const ir::Value value : variables) {
    values[order.entry_id(*order.variables()[given.size()], 0)] = value;
    given.push_back(value.shape());
  }
  const auto values_of = [&](const std::vector<graph::Entry>& entries) {
    ir::Values found;
    for (const graph::Entry& entry : entries) {
      if (!found.emplace_back(values[order.entry_id(entry)]))
        fail("{}: its hidden output '{}' can't be read", graph::place_of(*entry.node),
             graph::name_of(entry));
    }
    return found;
  };

  const std::vector<Shape> shapes = graph::infer_entry_shapes(order, given);
  const std::vector<bool> is_read = entries_read(symbol, order);
  for (const auto& node : order.nodes()) {
    if (node->is_variable()) continue;
    const int first = order.entry_id(*node, 0);
    const Lowering lowered = lowering_of(out, *node, values_of(node->inputs), shapes[first]);
    std::ranges::copy(lowered.outputs, values.begin() + first);
    out.call = &node->call;
    out.scope = node->name;
    try {
      write_standard_form(out, lowered);
      for (int i = 0; i < std::ssize(lowered.outputs); ++i) {
        if (is_read[first + i]) out.compact(lowered.outputs[i]);
      }
    } catch (const Error& error) {
      rethrow_at(graph::place_of(*node), error);
    }
  }
  return values_of(symbol.heads());
}

}  // namespace emmex::onnx
