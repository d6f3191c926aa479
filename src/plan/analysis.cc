#include <algorithm>

#include "plan/passes.h"

namespace emmex::plan {

ir::ValueMap<bool> fixed_values(const ir::Graph& graph, const std::vector<bool>& fixed_inputs) {
  ir::ValueMap<bool> is_fixed(graph);
  for (std::size_t i = 0; i < fixed_inputs.size(); ++i)
    is_fixed[graph.inputs()[i]] = fixed_inputs[i];
  for (const ir::Node* node : ir::live_nodes(graph)) {
    if (!std::ranges::all_of(node->inputs, [&](ir::Value x) { return is_fixed[x]; })) continue;
    for (const ir::Value output : node->outputs()) is_fixed[output] = true;
  }
  return is_fixed;
}

ir::Origin joined(const ir::Origin& first, const ir::Origin& second) {
  constexpr std::size_t kLongEnough = 400;
  if (first == nullptr || second == nullptr) return first == nullptr ? second : first;
  if (first == second || first->size() > kLongEnough || first->find(*second) != std::string::npos)
    return first;
  return std::make_shared<const std::string>(*first + " + " + *second);
}

bool is_view(const ir::Node& node) {
  return node.as<ir::Broadcast>() || node.as<ir::Reshape>() || node.as<ir::Transpose>() ||
         node.as<ir::Slice>() || node.as<ir::StopGradient>() || node.as<ir::CustomGradient>();
}

}  // namespace emmex::plan
