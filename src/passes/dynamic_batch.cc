#include "passes/dynamic_batch.h"

#include <algorithm>

#include "base/error.h"
#include "emmex/ops/elementwise.h"
#include "emmex/ops/layout.h"
#include "graph/editing.h"
#include "graph/inference.h"
#include "io/formats/binary.h"

namespace emmex::passes {
namespace {

using Nodes = std::vector<const graph::Node*>;

[[noreturn]] void refuse(std::string_view what) {
  fail(ErrorKind::kNotImplemented,
       "{} depends on the batch size in a way that a graph can't follow; export it for a fixed "
       "batch size",
       what);
}

bool is_same(const NDArray& a, const NDArray& b) {
  if (&a.state() == &b.state()) return true;
  Bytes first;
  Bytes second;
  formats::append_elements(first, a);
  formats::append_elements(second, b);
  return a.shape() == b.shape() && first == second;
}

// For each axis of the nodes' shapes, how many times the batch size it is, or 0 if it is fixed.
template <class Options>
Shape batch_multiples(const Nodes& nodes) {
  const auto shape_at = [&](std::size_t probe) {
    return static_cast<const Options*>(nodes[probe]->call.options.get())->shape;
  };
  const Shape first = shape_at(0);
  Shape multiples = Shape::filled(first.rank(), 0);
  for (std::size_t probe = 1; probe < nodes.size(); ++probe) {
    const Shape other = shape_at(probe);
    if (other.rank() != first.rank()) refuse(nodes[0]->call.op->name);
    for (int axis = 0; axis < first.rank(); ++axis) {
      if (probe == 1 && other[axis] != first[axis])
        multiples[axis] = first[axis] / kProbedBatchSizes[0];
      const bool is_fixed = multiples[axis] == 0;
      if (other[axis] != (is_fixed ? first[axis] : multiples[axis] * kProbedBatchSizes.at(probe)))
        refuse(nodes[0]->call.op->name);
    }
  }
  return multiples;
}

// `x` has size 1 on the axis.
Symbol spread(const Symbol& x, int axis, std::int64_t multiple, const Symbol& batch) {
  const Symbol once = op::broadcast_like(x, batch, {Shape{axis}, Shape{0}});
  return multiple == 1 ? once : op::repeat(once, {multiple, axis});
}

Symbol open_reshape(const Nodes& nodes, const Symbol& x) {
  Shape shape = static_cast<const op::Reshape*>(nodes[0]->call.options.get())->shape;
  const Shape multiples = batch_multiples<op::Reshape>(nodes);
  for (int axis = 0; axis < shape.rank(); ++axis)
    shape[axis] = multiples[axis] != 0 ? -1 : shape[axis];
  if (std::ranges::count(shape, -1) > 1) refuse("a reshape");
  return op::reshape(x, {.shape = shape});
}

Symbol open_broadcast(const Nodes& nodes, const Symbol& x, const ir::Type& type, Symbol batch) {
  // MXNet's broadcast_like takes one dtype.
  batch = op::cast(batch, {type.dtype});
  Shape shape = static_cast<const op::BroadcastTo*>(nodes[0]->call.options.get())->shape;
  const Shape multiples = batch_multiples<op::BroadcastTo>(nodes);
  Symbol y = x;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (multiples[axis] == 0) continue;
    if (type.shape[axis] == 1) y = spread(y, axis, multiples[axis], batch);
    shape[axis] = 0;  // Keeps the dimension.
  }
  return op::broadcast_to(y, {shape});
}

// The nodes at one position, which must be alike but for their options.
Nodes nodes_at(const std::vector<graph::NodeOrder>& orders, std::size_t position) {
  const graph::Node& first = *orders[0].nodes()[position];
  Nodes nodes;
  for (const graph::NodeOrder& order : orders) {
    if (order.nodes().size() != orders[0].nodes().size()) refuse("the number of operators");
    const graph::Node& node = *order.nodes()[position];
    const auto is_alike = [&](const graph::Entry& a, const graph::Entry& b) {
      return orders[0].entry_id(a) == order.entry_id(b);
    };
    if (node.call.op != first.call.op || (node.is_variable() && node.name != first.name) ||
        !std::ranges::equal(first.inputs, node.inputs, is_alike))
      refuse("the choice of operators");
    nodes.push_back(&node);
  }
  return nodes;
}

}  // namespace

Checkpoint with_dynamic_batch(const std::vector<Checkpoint>& probes,
                              const ByName<Shape>& first_shapes, const Symbol& batch) {
  std::vector<graph::NodeOrder> orders;
  orders.reserve(probes.size());
  for (const Checkpoint& probe : probes) orders.emplace_back(probe.symbol);
  const graph::NodeOrder& order = orders[0];
  const std::vector<Shape> shapes = graph::infer_entry_shapes(order, first_shapes);
  const std::vector<DType> dtypes =
      graph::infer_entry_types(order, std::vector(order.variables().size(), DType::kUnknown));
  std::vector<std::shared_ptr<graph::Node>> made;
  const auto translated = [&](std::vector<graph::Entry> entries) {
    for (graph::Entry& entry : entries) entry.node = made[order.index_of(*entry.node)];
    return entries;
  };
  for (const auto& node : order.nodes()) {
    const Nodes nodes = nodes_at(orders, made.size());
    const std::vector<graph::Entry> inputs = translated(node->inputs);
    if (node->is_variable()) {
      made.push_back(node);
    } else if (std::ranges::all_of(
                   nodes, [&](const graph::Node* other) { return other->attrs == node->attrs; })) {
      made.push_back(graph::with_inputs(*node, inputs));
    } else if (node->call.op->name == op::reshape.op()) {
      made.push_back(open_reshape(nodes, Symbol(inputs)).heads()[0].node);
    } else if (node->call.op->name == op::broadcast_to.op()) {
      const int x = order.entry_id(node->inputs[0]);
      made.push_back(
          open_broadcast(nodes, Symbol(inputs), {dtypes[x], shapes[x]}, batch).heads()[0].node);
    } else {
      refuse(node->call.op->name);
    }
  }
  for (const auto& [name, array] : probes[0].arrays) {
    for (const Checkpoint& probe : probes) {
      if (!is_same(array, probe.arrays.at(name))) refuse("a constant");
    }
  }
  return {Symbol(translated(probes[0].symbol.heads())), probes[0].arrays};
}

}  // namespace emmex::passes
