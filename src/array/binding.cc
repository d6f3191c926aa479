#include "array/binding.h"

#include "array/sparse/inference.h"
#include "base/collections.h"
#include "base/error.h"
#include "graph/inference.h"

namespace emmex {
namespace {

using graph::Node;
using graph::NodeOrder;

std::vector<NDArray> outputs_of(const BoundGraph* donor) {
  return donor == nullptr ? std::vector<NDArray>() : donor->outputs();
}

// For each of NodeOrder::variables.
std::vector<ir::Type> variable_types(const NodeOrder& order, const Binding& binding) {
  std::vector<Shape> shapes;
  std::vector<DType> dtypes;
  for (const Node* variable : order.variables()) {
    const NDArray given = value_or(binding.given, variable->name, {});
    shapes.push_back(given.is_none() ? value_or(binding.shapes, variable->name, Shape::unknown())
                                     : given.shape());
    dtypes.push_back(given.is_none() ? value_or(binding.types, variable->name, DType::kUnknown)
                                     : given.dtype());
  }
  shapes = graph::infer_entry_shapes(order, shapes);
  graph::require_known_variables(order, shapes);
  dtypes = graph::infer_entry_types(order, dtypes);
  std::vector<ir::Type> types;
  for (const Node* variable : order.variables()) {
    const int entry = order.entry_id(*variable, 0);
    types.push_back({dtypes[entry], shapes[entry]});
  }
  return types;
}

NDArray pooled(ByName<NDArray>* pool, const std::string& name, const ir::Type& type,
               Storage storage, Context context) {
  if (pool == nullptr || storage != Storage::kDense)
    return sparse::zeros(storage, type.shape, type.dtype, context);
  NDArray& kept = (*pool)[name];
  if (NDArray array = borrowed(kept, type.shape, type.dtype); !array.is_none()) return array;
  return kept = NDArray::zeros(type.shape, type.dtype, context);
}

ByName<std::size_t> positions_in(const BoundGraph* graph) {
  ByName<std::size_t> positions;
  if (graph == nullptr) return positions;
  for (std::size_t i = 0; const Node* variable : graph->function().order().variables())
    positions.emplace(variable->name, i++);
  return positions;
}

NDArray checked_loan(const NDArray& array, const std::string& name, const ir::Type& type) {
  if (array.state().type == type) return array;
  fail("'{}' is {} {} here, but {} {} in the executor that shares it", name, type.dtype, type.shape,
       array.dtype(), array.shape());
}

}  // namespace

ArraysByRole arrays_by_role(const BoundGraph& graph) {
  const NodeOrder& order = graph.function().order();
  ArraysByRole arrays;
  for (std::size_t i = 0; i < order.variables().size(); ++i) {
    if (order.is_auxiliary(*order.variables()[i])) {
      arrays.auxiliary_states.push_back(graph.arrays()[i]);
      continue;
    }
    const auto& [gradient, request] = graph.gradients()[i];
    arrays.arguments.push_back(graph.arrays()[i]);
    arrays.gradients.push_back(request == GradReq::kNull ? NDArray() : gradient);
  }
  return arrays;
}

BoundGraph bind_by_role(const Symbol& symbol, Placement placement, const ArraysByRole& arrays,
                        const std::vector<GradReq>& requests, const BoundGraph* donor) {
  const NodeOrder order(symbol);
  const std::size_t state_count = symbol.auxiliary_states().size();
  const std::size_t argument_count = order.variables().size() - state_count;
  if (arrays.arguments.size() != argument_count || arrays.auxiliary_states.size() != state_count) {
    fail("the graph has {} arguments and {} auxiliary states, but got {} and {}", argument_count,
         state_count, arrays.arguments.size(), arrays.auxiliary_states.size());
  }
  std::vector<NDArray> ordered;
  std::vector<Gradient> gradients;
  for (std::size_t argument = 0, state = 0; const Node* variable : order.variables()) {
    gradients.push_back({{}, GradReq::kNull});
    if (order.is_auxiliary(*variable)) {
      ordered.push_back(arrays.auxiliary_states[state++]);
      continue;
    }
    if (!arrays.gradients[argument].is_none())
      gradients.back() = {arrays.gradients[argument], requests[argument]};
    ordered.push_back(arrays.arguments[argument++]);
  }
  return {symbol, std::move(placement), std::move(ordered), std::move(gradients),
          outputs_of(donor)};
}

BoundGraph allocate_and_bind(const Symbol& symbol, Placement placement, const Binding& binding) {
  const NodeOrder order(symbol);
  const std::vector<ir::Type> types = variable_types(order, binding);
  std::vector<Storage> storages;
  for (const Node* variable : order.variables())
    storages.push_back(
        value_or(binding.storages, variable->name, sparse::declared_storage(*variable)));
  const std::vector<Storage> gradient_storages = sparse::gradient_storages(order, storages);
  const ByName<std::size_t> in_donor = positions_in(binding.donor);
  std::vector<NDArray> arrays;
  std::vector<Gradient> gradients;
  for (const Node* variable : order.variables()) {
    const std::string& name = variable->name;
    const ir::Type& type = types[arrays.size()];
    const Context context = placement.context_of(*variable);
    const bool is_state = order.is_auxiliary(*variable);
    const bool is_shared = is_state || binding.shared_names.contains(name);
    ByName<NDArray>* const pool = is_shared ? nullptr : binding.pool;

    NDArray array = value_or(binding.given, name, {});
    Gradient gradient = {
        {}, is_state ? GradReq::kNull : value_or(binding.requests, name, GradReq::kNull)};
    if (const auto lent = in_donor.find(name); is_shared && lent != in_donor.end()) {
      array = checked_loan(binding.donor->arrays()[lent->second], name, type);
      gradient.array = binding.donor->gradients()[lent->second].array;
    }
    if (array.is_none()) array = pooled(pool, name, type, storages[arrays.size()], context);
    if (gradient.request != GradReq::kNull && gradient.array.is_none())
      gradient.array =
          pooled(pool, "grad of " + name, type, gradient_storages[arrays.size()], context);
    arrays.push_back(std::move(array));
    gradients.push_back(std::move(gradient));
  }
  return {symbol, std::move(placement), std::move(arrays), std::move(gradients),
          outputs_of(binding.donor)};
}

BoundGraph reshaped(const BoundGraph& graph, Placement placement, const Reshaping& reshaping) {
  const Symbol& symbol = graph.function().symbol();
  const NodeOrder& order = graph.function().order();
  const std::vector<Shape> shapes = graph::infer_entry_shapes(order, reshaping.shapes);
  graph::require_known_variables(order, shapes);
  std::vector<NDArray> arrays = graph.arrays();
  std::vector<Gradient> gradients = graph.gradients();
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Node& variable = *order.variables()[i];
    const Shape& shape = shapes[order.entry_id(variable, 0)];
    if (shape == arrays[i].shape()) continue;
    if (!reshaping.changes_others && !reshaping.shapes.contains(variable.name)) {
      fail("'{}' would change from {} to {} too; set partial_shaping to allow that", variable.name,
           arrays[i].shape(), shape);
    }
    if (!reshaping.may_grow && shape.size() > arrays[i].size()) {
      fail("'{}' would grow from {} to {}; set allow_up_sizing to allocate it anew", variable.name,
           arrays[i].shape(), shape);
    }
    for (NDArray* array : {&arrays[i], &gradients[i].array}) {
      if (array->is_none()) continue;
      const NDArray view = borrowed(*array, shape, array->dtype());
      *array = view.is_none()
                   ? sparse::zeros(storage_of(*array), shape, array->dtype(), array->context())
                   : view;
    }
  }
  BoundGraph result(symbol, std::move(placement), std::move(arrays), std::move(gradients),
                    graph.outputs());
  result.share_plans_with(graph);
  return result;
}

}  // namespace emmex
