#include "passes/mixed_precision.h"

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/error.h"
#include "graph/constraints.h"
#include "graph/editing.h"
#include "graph/inference.h"
#include "ops/inference.h"
#include "passes/rewriting.h"

namespace emmex::passes {
namespace {

// An entry of the new graph.
struct Typed {
  Entry entry;
  DType dtype = DType::kUnknown;
};
using Operands = std::vector<Typed>;

// A user who chose float64 keeps it.
bool is_convertible(DType dtype) { return is_floating(dtype) && dtype != DType::kFloat64; }

// The dtypes of the outputs, or none if the operator refuses those inputs.
std::optional<std::vector<DType>> result_types(const Node& node, const Operands& inputs) {
  ops::Types types(node.call, map_to_vector(inputs, &Typed::dtype),
                   std::vector(node.output_count(), DType::kUnknown));
  try {
    node.call.op->infer_types(node.call.options.get(), types);
  } catch (const Error&) {
    return std::nullopt;
  }
  std::vector<DType> results;
  for (int port = types.output(); port < types.port_count(); ++port) results.push_back(types[port]);
  return results;
}

// An alias yields to the operator's own name in another list. The frontends have FullyConnected in
// one, and _sparse_FullyConnected in another.
NameSet operators_in(const std::vector<std::string>& list, const PrecisionRequest& request) {
  NameSet operators = operators_named(list);
  for (const auto* other :
       {&request.low_precision_operators, &request.float32_operators, &request.widest_operators}) {
    for (const std::string& name : *other) {
      if (operators.contains(name) && std::ranges::count(list, name) == 0) operators.erase(name);
    }
  }
  return operators;
}

class Converter {
 public:
  Converter(const Symbol& symbol, const PrecisionRequest& request)
      : request_(request),
        order_(symbol),
        old_types_(graph::infer_entry_types(order_, known_types())),
        low_precision_(operators_in(request.low_precision_operators, request)),
        float32_(operators_in(request.float32_operators, request)),
        widest_(operators_in(request.widest_operators, request)),
        excluded_(request.excluded_nodes.begin(), request.excluded_nodes.end()),
        renamed_(order_.entry_count()) {
    for (const NodePointer& node : order_.nodes()) convert(*node);
  }

  Typed output_for(const Entry& head) {
    const Typed& result = renamed_[order_.entry_id(head)];
    return request_.restores_outputs ? restored(head) : result;
  }

 private:
  // Frontends also name what the graph doesn't use.
  std::vector<DType> known_types() const {
    return map_to_vector(order_.variables(), [&](const Node* variable) {
      return value_or(request_.dtypes, variable->name, DType::kUnknown);
    });
  }

  // A cast even to the dtype that it has now, as the graph may later get inputs of another.
  Typed cast(const Entry& old, DType dtype) {
    const Typed& source = renamed_[order_.entry_id(old)];
    if (!is_convertible(source.dtype)) return source;
    Entry& made = casts_[{order_.entry_id(old), dtype}];
    if (made.node == nullptr) {
      made = {new_node("amp_cast", text("{}_amp_cast_{}", graph::name_of(old), dtype),
                       {{"dtype", std::string(name_of(dtype))}}, {source.entry})};
    }
    return {made, dtype};
  }

  Typed restored(const Entry& old) {
    const int id = order_.entry_id(old);
    return renamed_[id].dtype == old_types_[id] ? renamed_[id] : cast(old, old_types_[id]);
  }

  Operands as_they_come(const Node& node) const {
    return map_to_vector(node.inputs, [&](const Entry& x) { return renamed_[order_.entry_id(x)]; });
  }

  Operands all_restored(const Node& node) {
    return map_to_vector(node.inputs, [&](const Entry& x) { return restored(x); });
  }

  // An operator must get its state itself, to change it.
  Operands cast_inputs(const Node& node, DType dtype, std::size_t count) {
    Operands inputs = as_they_come(node);
    const std::vector<ops::Input> declared = node.call.inputs();
    for (std::size_t i = 0; i < std::min(count, inputs.size()); ++i) {
      if (declared[i].role != ops::InputRole::kState) inputs[i] = cast(node.inputs[i], dtype);
    }
    return inputs;
  }

  Operands widest_inputs(const Node& node) const {
    Operands inputs = as_they_come(node);
    Entries floats;
    DType widest = DType::kUnknown;
    for (const Typed& input : inputs) {
      if (!is_convertible(input.dtype)) continue;
      widest = floats.empty() ? input.dtype : ops::promoted(widest, input.dtype);
      floats.push_back(input.entry);
    }
    if (floats.size() < 2) return inputs;
    const NodePointer casts = new_node("amp_multicast", node.name + "_amp_multicast",
                                       {{"num_outputs", std::to_string(floats.size())}}, floats);
    for (int index = 0; Typed& input : inputs) {
      if (is_convertible(input.dtype)) input = {{casts, index++}, widest};
    }
    return inputs;
  }

  bool needs_float32(const Node& node) const {
    const auto holds = [&](const PrecisionRequest::Condition& condition) {
      return ops::find_operator(condition.op) == node.call.op &&
             std::ranges::count(condition.values, parameter_of(node, condition.parameter)) > 0;
    };
    return float32_.contains(operator_of(node)) ||
           std::ranges::any_of(request_.float32_conditions, holds);
  }

  Operands wanted_inputs(const Node& node) {
    if (excluded_.contains(node.name) || graph::forbids_mixed_precision(node))
      return all_restored(node);
    if (needs_float32(node)) return cast_inputs(node, DType::kFloat32, node.inputs.size());
    if (widest_.contains(operator_of(node))) return widest_inputs(node);
    if (!low_precision_.contains(operator_of(node))) return as_they_come(node);
    // BatchNorm, for one, takes 16-bit data only with float32 parameters.
    Operands all = cast_inputs(node, request_.dtype, node.inputs.size());
    return result_types(node, all) ? std::move(all) : cast_inputs(node, request_.dtype, 1);
  }

  void convert(const Node& node) {
    const int first = order_.entry_id(node, 0);
    std::vector<DType> types(old_types_.begin() + first,
                             old_types_.begin() + first + node.output_count());
    Operands inputs;
    if (!node.is_variable()) {
      inputs = wanted_inputs(node);
      if (const auto found = result_types(node, inputs)) {
        const auto or_old = [](DType now, DType old) { return now == DType::kUnknown ? old : now; };
        std::ranges::transform(*found, types, types.begin(), or_old);
      } else {
        inputs = all_restored(node);
      }
    }
    const NodePointer copy = graph::with_inputs(node, map_to_vector(inputs, &Typed::entry));
    for (int i = 0; i < std::ssize(types); ++i) renamed_[first + i] = {{copy, i}, types[i]};
    if (node.is_variable() && parameters_.contains(node.name))
      copy->attrs["__dtype__"] = std::to_string(static_cast<int>(types[0]));
  }

  const PrecisionRequest& request_;
  graph::NodeOrder order_;
  std::vector<DType> old_types_;
  NameSet low_precision_;
  NameSet float32_;
  NameSet widest_;
  NameSet excluded_;
  NameSet parameters_{request_.parameters.begin(), request_.parameters.end()};
  Operands renamed_;
  std::map<std::pair<int, DType>, Entry> casts_;
};

// The graph's nodes are all new, and so may be changed.
void cast_parameters(const Symbol& symbol, const PrecisionRequest& request) {
  const Topology topology(symbol);
  const NameSet parameters(request.parameters.begin(), request.parameters.end());
  const auto casts_down = [&](const NodePointer& reader) {
    return operator_of(*reader) == "amp_cast" &&
           parameter_of(*reader, "dtype") == name_of(request.dtype);
  };
  for (const NodePointer& node : topology.nodes()) {
    if (!node->is_variable() || !parameters.contains(node->name) || topology.is_head(*node) ||
        !std::ranges::all_of(topology.readers_of(*node), casts_down))
      continue;
    node->attrs["__dtype__"] = std::to_string(static_cast<int>(request.dtype));
    if (!request.cast_attribute.empty())
      node->attrs[request.cast_attribute] = name_of(request.dtype);
  }
}

}  // namespace

Symbol with_reduced_precision(const Symbol& symbol, const PrecisionRequest& request) {
  if (request.dtype != DType::kFloat16 && request.dtype != DType::kBfloat16)
    fail("the target dtype must be float16 or bfloat16, not {}", request.dtype);
  Converter converter(symbol, request);
  Entries heads;
  for (const Entry& head : symbol.heads()) heads.push_back(converter.output_for(head).entry);
  Symbol converted(std::move(heads));
  if (request.casts_parameters) cast_parameters(converted, request);
  return converted;
}

}  // namespace emmex::passes
