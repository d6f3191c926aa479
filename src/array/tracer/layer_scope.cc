#include "array/tracer/layer_scope.h"

#include <algorithm>
#include <map>

#include "base/element.h"
#include "graph/formula.h"

namespace emmex::tracer {

LayerScope::LayerScope(Tracer& tracer, bool has_lasting_tables)
    : tracer_(tracer), has_lasting_tables_(has_lasting_tables) {
  graph_.allows_tf32_matmul = false;
}

ir::Value LayerScope::value_of(const Proxy& proxy) {
  if (!proxy) return {};
  ir::Value& value = values_[&proxy.slot()];
  if (value) return value;
  value = graph_.add_input(proxy.type());
  proxies_[value.id()] = proxy;
  return value;
}

ir::Value LayerScope::expanded(const Proxy& proxy, int depth) {
  constexpr std::size_t kMostPrimitives = 16;
  const Operation* const producer = proxy.slot().producer.get();
  const graph::Formula* const formula =
      depth > 0 && producer != nullptr ? graph::formula_of(producer->call) : nullptr;
  if (formula == nullptr || producer->inputs.size() > 1 ||
      formula->primitives.nodes().size() > kMostPrimitives)
    return value_of(proxy);
  ir::Values inputs;
  for (const Proxy& input : producer->inputs) inputs.push_back(expanded(input, depth - 1));
  return inlined(formula->primitives, graph_, inputs)[proxy.slot().output];
}

Proxies LayerScope::proxies_of(const ir::Values& values) {
  // A table is an array, so that its numbers are in no key and an export can store them.
  const auto is_recorded = [&](ir::Value value) {
    if (!value || proxies_.contains(value.id())) return true;
    const std::optional<NDArray> table = table_of(value);
    if (table) proxies_[value.id()] = Proxy::of(*table, has_lasting_tables_);
    return table.has_value();
  };
  std::map<int, const ir::Node*> nodes;
  for (ir::Values waiting = values; !waiting.empty();) {
    const ir::Value value = waiting.back();
    waiting.pop_back();
    if (!is_recorded(value) && nodes.emplace(value.node().id, &value.node()).second)
      waiting.insert(waiting.end(), value.node().inputs.begin(), value.node().inputs.end());
  }

  if (!nodes.empty()) {
    const auto formula = std::make_shared<graph::Formula>();
    ir::Graph& primitives = formula->primitives;
    Proxies inputs;
    std::unordered_map<int, ir::Value> copies;
    for (const auto& [id, node] : nodes) {
      primitives.origin = node->origin;
      ir::Values operands;
      for (const ir::Value input : node->inputs) {
        ir::Value& copy = copies[input.id()];
        if (!copy) copy = primitives.add_input(inputs.emplace_back(proxies_.at(input.id())).type());
        operands.push_back(copy);
      }
      for (int next = node->first_value_id;
           const ir::Value copy : primitives.add_node(node->primitive, std::move(operands)))
        copies[next++] = copy;
    }
    ir::Values outputs;
    for (const ir::Value value : values) {
      if (!value || !proxies_.try_emplace(value.id()).second) continue;
      outputs.push_back(value);
      primitives.outputs.push_back(copies.at(value.id()));
    }
    for (auto output = outputs.begin();
         const Proxy& result : tracer_.record(graph::call_of(formula), inputs)) {
      proxies_[output->id()] = result;
      values_[&result.slot()] = *output++;
    }
  }

  Proxies results;
  for (const ir::Value value : values) results.push_back(value ? proxies_.at(value.id()) : Proxy());
  return results;
}

ir::Values LayerScope::apply(const ops::Call& call, const ir::Values& inputs) {
  ir::Values results;
  for (const Proxy& result : tracer_.record(call, proxies_of(inputs))) {
    result.slot().producer->origin = graph_.origin;
    results.push_back(value_of(result));
  }
  return results;
}

std::optional<NDArray> table_of(ir::Value value) {
  const ir::Node& node = (value.node().as<ir::Cast>() ? value.node().inputs[0] : value).node();
  const auto* const kernel = node.as<ir::Host>();
  if (kernel == nullptr || !node.inputs.empty() || node.types[0].dtype != DType::kFloat64)
    return std::nullopt;
  std::vector<double> numbers(value.shape().size());
  const ir::HostArray filled = {node.types.data(), reinterpret_cast<std::byte*>(numbers.data())};
  kernel->function({}, {&filled, 1});
  std::vector<std::byte> elements(value.type().size_bytes());
  for (std::size_t i = 0; i < numbers.size(); ++i)
    store_real(value.dtype(), numbers[i], &elements[i * size_of(value.dtype())]);
  return NDArray::from_bytes(value.shape(), value.dtype(), elements);
}

}  // namespace emmex::tracer
