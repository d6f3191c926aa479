#include <algorithm>

#include "base/error.h"
#include "ir/build.h"
#include "ir/gradient.h"
#include "ir/math.h"

namespace emmex::ir {
namespace {

// The values that change smoothly with a source. An integer does only if a source is one, for
// MXNet differentiates integer arithmetic too.
ValueMap<bool> find_varying(const Graph& graph, const Values& sources) {
  ValueMap<bool> varies(graph);
  for (const Value source : sources) varies[source] = source.dtype() != DType::kBool;
  for (const Node& node : graph.nodes()) {
    if (node.as<StopGradient>() != nullptr) continue;
    for (const Value output : node.outputs()) {
      const auto moves_output = [&](Value input) {
        return varies[input] && (is_floating(output.dtype()) || !is_floating(input.dtype()));
      };
      if (output.dtype() != DType::kBool && std::ranges::any_of(node.inputs, moves_output)) {
        varies[output] = true;
      }
    }
  }
  return varies;
}

bool starts_gradient(const Node& node) {
  const auto* custom = node.as<CustomGradient>();
  return custom != nullptr && custom->starts_gradient;
}

}  // namespace

Values differentiate(const Values& heads, const Values& head_gradients, const Values& sources) {
  if (sources.empty()) return {};
  Graph& graph = sources[0].graph();
  const ValueMap<bool> varies = find_varying(graph, sources);
  ValueMap<Value> gradients(graph);
  const auto accumulate = [&](Value value, Value gradient) {
    if (!gradient || !varies[value]) return;
    expect(gradient.type() == value.type(), "a gradient has its value's type");
    gradients[value] = gradients[value] ? gradients[value] + gradient : gradient;
  };

  std::vector<bool> leads_to_head(graph.nodes().size());
  for (int i = 0; i < std::ssize(heads); ++i) {
    accumulate(heads[i], head_gradients[i]);
    leads_to_head[heads[i].node().id] = true;
  }
  for (int id = static_cast<int>(leads_to_head.size()) - 1; id >= 0; --id) {
    if (!leads_to_head[id]) continue;
    const Node& node = graph.nodes()[id];
    for (const Value input : node.inputs) leads_to_head[input.node().id] = true;
    graph.origin = node.origin;
    Values arriving = gradients.at(node.outputs());
    if (starts_gradient(node) && !arriving[0]) arriving[0] = zeros_like(node.output());
    if (std::ranges::all_of(arriving, [](Value gradient) { return !gradient; })) continue;
    const Values leaving = input_gradients(node, arriving);
    for (int i = 0; i < std::ssize(leaving); ++i) accumulate(node.inputs[i], leaving[i]);
  }

  Values results;
  for (const Value source : sources) {
    results.push_back(gradients[source] ? gradients[source] : zeros_like(source));
  }
  return results;
}

}  // namespace emmex::ir
