#include "plan/split.h"

#include <ranges>

#include "plan/passes.h"

namespace emmex::plan {
namespace {

using ir::Node;
using ir::Value;

// The nodes behind the wanted values, as far back as the values that are at hand.
std::vector<const Node*> nodes_behind(const ir::Graph& graph, ir::ValueMap<bool>& is_wanted,
                                      FunctionRef<bool(const Node&)> is_at_hand) {
  std::vector<const Node*> nodes;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    bool is_needed = false;
    for (const Value output : node.outputs()) is_needed = is_needed || is_wanted[output];
    if (!is_needed || is_at_hand(node)) continue;
    for (const Value input : node.inputs) is_wanted[input] = true;
    nodes.push_back(&node);
  }
  return {nodes.rbegin(), nodes.rend()};
}

void copy_nodes(const std::vector<const Node*>& nodes, ir::ValueMap<Value>& renamed,
                ir::Graph& target) {
  for (const Node* node : nodes) {
    target.origin = node->origin;
    const ir::Values outputs = target.add_node(node->primitive, renamed.at(node->inputs));
    for (int i = 0; i < std::ssize(outputs); ++i) renamed[node->output(i)] = outputs[i];
  }
}

}  // namespace

Split split(const ir::Graph& joint, const SplitPoint& point) {
  Split result = {std::make_unique<ir::Graph>(), std::make_unique<ir::Graph>()};
  ir::ValueMap<bool> forward_wants(joint);
  ir::ValueMap<bool> backward_wants(joint);
  for (std::size_t i = 0; i < joint.outputs.size(); ++i) {
    (i < point.outputs ? forward_wants : backward_wants)[joint.outputs[i]] = true;
  }

  ir::ValueMap<Value> in_forward(joint);
  for (std::size_t i = 0; i < point.inputs; ++i) {
    in_forward[joint.inputs()[i]] = result.forward->add_input(joint.inputs()[i].type());
  }
  const auto is_input = [](const Node& node) { return node.as<ir::Input>() != nullptr; };
  copy_nodes(nodes_behind(joint, forward_wants, is_input), in_forward, *result.forward);

  // Where the backward pass finds a value without a residual for it.
  const int input_count = static_cast<int>(joint.inputs().size());
  ir::ValueMap<int> source_of(joint, -1);
  for (int i = 0; i < static_cast<int>(point.outputs); ++i) {
    result.forward->outputs.push_back(in_forward[joint.outputs[i]]);
    if (i < static_cast<int>(point.lasting_outputs)) source_of[joint.outputs[i]] = input_count + i;
  }
  for (int i = 0; i < input_count; ++i) source_of[joint.inputs()[i]] = i;

  // Views and constants cost nothing to make again, and would cost memory to keep.
  const auto is_at_hand = [&](const Node& node) {
    if (source_of[node.output()] >= 0) return true;
    return in_forward[node.output()] && !is_view(node) && !node.inputs.empty();
  };
  const std::vector<const Node*> backward_nodes = nodes_behind(joint, backward_wants, is_at_hand);
  ir::ValueMap<Value> in_backward(joint);
  for (const Node& node : joint.nodes()) {
    for (const Value value : node.outputs()) {
      if (!backward_wants[value] || !is_at_hand(node)) continue;
      if (source_of[value] < 0) {
        source_of[value] = input_count + static_cast<int>(result.forward->outputs.size());
        result.forward->outputs.push_back(in_forward[value]);
      }
      in_backward[value] = result.backward->add_input(value.type());
      result.backward_sources.push_back(source_of[value]);
    }
  }
  copy_nodes(backward_nodes, in_backward, *result.backward);
  for (std::size_t i = point.outputs; i < joint.outputs.size(); ++i) {
    result.backward->outputs.push_back(in_backward[joint.outputs[i]]);
  }
  return result;
}

}  // namespace emmex::plan
