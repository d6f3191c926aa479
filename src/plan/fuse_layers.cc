// The pass that forms the layers which a back end has whole kernels for. It comes before
// differentiation, or their backward passes could not be fused.

#include <algorithm>

#include "ir/attention_pattern.h"
#include "ir/decomposition.h"
#include "ir/graph.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

using ir::Value;
using ir::Values;

bool has_kernel(const backend::Backend& backend, const ir::Node& node) {
  return backend.support(node) == backend::Support::kKernel;
}

// The layer with the results that its gradient's kernel reads, or else as loops.
Values trainable(const backend::Backend& backend, ir::Recurrent p, const Values& inputs) {
  ir::Recurrent training = p;
  training.role = ir::Recurrent::Role::kTraining;
  Values results = inputs[0].graph().add_node(training, inputs);
  if (!has_kernel(backend, results[0].node())) return ir::decomposition(p, inputs);
  results.resize(1 + p.state_count());
  return results;
}

}  // namespace

GraphPointer fuse_layers(const ir::Graph& graph, const backend::Backend& backend,
                         bool is_differentiated) {
  if (std::ranges::none_of(graph.nodes(), [&](const ir::Node& node) {
        return node.as<ir::Softmax>() || (is_differentiated && node.as<ir::Recurrent>());
      }))
    return nullptr;
  const ir::ValueMap<int> uses = ir::use_counts(graph);
  ir::ValueMap<Value> renamed(graph);
  return ir::rewrite(graph, [&](ir::Graph& target, const ir::Node& node, Values inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) renamed[node.inputs[i]] = inputs[i];
    if (is_differentiated && node.as<ir::Recurrent>())
      return trainable(backend, *node.as<ir::Recurrent>(), inputs);
    const auto found = ir::attention_ending_in(node, uses);
    // Between two operators, a rounding is the user's.
    if (found && !found->has_casts && node.types[0].dtype == DType::kFloat32) {
      const auto is_supported = [&](const ir::Node& fused) { return has_kernel(backend, fused); };
      if (const Value y =
              found->build(renamed.at(found->operands), node.types[0].shape, is_supported))
        return Values{y};
    }
    return target.add_node(node.primitive, std::move(inputs));
  });
}

}  // namespace emmex::plan
