#include "plan/split.h"

#include <algorithm>
#include <ranges>

#include "plan/passes.h"

namespace emmex::plan {
namespace {

using ir::Node;
using ir::Value;

// Recomputing up to this many cheap elementwise ops is faster than writing and reading another
// array.
constexpr int kMostRecomputedOps = 6;

// The nodes behind the wanted values, as far back as the values that are available.
std::vector<const Node*> nodes_behind(const ir::Graph& graph, ir::ValueMap<bool>& is_wanted,
                                      FunctionRef<bool(const Node&)> is_available) {
  std::vector<const Node*> nodes;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    bool is_needed = false;
    for (const Value output : node.outputs()) is_needed = is_needed || is_wanted[output];
    if (!is_needed || is_available(node)) continue;
    for (const Value input : node.inputs) is_wanted[input] = true;
    nodes.push_back(&node);
  }
  return {nodes.rbegin(), nodes.rend()};
}

void copy_node(const Node& node, ir::ValueMap<Value>& renamed, ir::Graph& target) {
  target.origin = node.origin;
  const ir::Values outputs = target.add_node(node.primitive, renamed.at(node.inputs));
  for (int i = 0; i < std::ssize(outputs); ++i) renamed[node.output(i)] = outputs[i];
}

// First copies what the node reads that has no copy yet.
void copy_with_sources(const Node& node, ir::ValueMap<Value>& renamed, ir::Graph& target) {
  for (std::vector pending = {&node}; !pending.empty();) {
    const Node& next = *pending.back();
    const auto missing = std::ranges::find_if(next.inputs, [&](Value x) { return !renamed[x]; });
    if (missing != next.inputs.end()) {
      pending.push_back(&missing->node());
      continue;
    }
    if (!renamed[next.output()]) copy_node(next, renamed, target);
    pending.pop_back();
  }
}

// The values that a few cheap elementwise ops compute from one array which the forward pass stores
// anyway, such as BatchNorm and ReLU of a convolution's result. Saving that array is enough.
ir::ValueMap<bool> recomputable_values(const ir::Graph& joint,
                                       const std::vector<const Node*>& forward) {
  struct Chain {
    Value root;
    int steps = 0;
  };
  ir::ValueMap<bool> is_stored(joint);
  ir::ValueMap<int> readers(joint);
  for (const Node* node : forward) {
    for (const Value input : node->inputs) is_stored[input] = ++readers[input] > 1;
  }
  ir::ValueMap<Chain> chains(joint);
  ir::ValueMap<bool> is_recomputable(joint);
  for (const Node* node : forward) {
    const auto* map = node->as<ir::Map>();
    if (map == nullptr || ir::is_transcendental(map->op)) continue;
    Chain chain = {.steps = 1};
    bool has_one_root = true;
    for (const Value input : node->inputs) {
      if (input.node().as<ir::Broadcast>() || input.node().as<ir::Constant>()) continue;
      const Chain below = is_recomputable[input] ? chains[input] : Chain{input};
      has_one_root = has_one_root && (!chain.root || chain.root == below.root);
      chain = {below.root, chain.steps + below.steps};
    }
    // The caller may write to an input, or a view of one, before the backward pass.
    if (!has_one_root || !chain.root || chain.steps > kMostRecomputedOps ||
        chain.root.node().inputs.empty() || is_view(chain.root.node()))
      continue;
    chains[node->output()] = chain;
    is_recomputable[node->output()] =
        is_stored[chain.root] && size_of(chain.root.dtype()) <= size_of(node->types[0].dtype);
  }
  return is_recomputable;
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
  const std::vector<const Node*> forward_nodes = nodes_behind(joint, forward_wants, is_input);
  for (const Node* node : forward_nodes) copy_node(*node, in_forward, *result.forward);

  // Where the backward pass finds a value without a residual for it.
  const int input_count = static_cast<int>(joint.inputs().size());
  ir::ValueMap<int> source_of(joint, -1);
  for (int i = 0; i < static_cast<int>(point.outputs); ++i) {
    result.forward->outputs.push_back(in_forward[joint.outputs[i]]);
    if (i < static_cast<int>(point.lasting_outputs)) source_of[joint.outputs[i]] = input_count + i;
  }
  for (int i = 0; i < input_count; ++i) source_of[joint.inputs()[i]] = i;

  // Views and constants cost nothing to make again, and would cost memory to keep.
  const ir::ValueMap<bool> is_recomputable = recomputable_values(joint, forward_nodes);
  const auto is_available = [&](const Node& node) {
    if (source_of[node.output()] >= 0) return true;
    return in_forward[node.output()] && !is_view(node) && !node.inputs.empty() &&
           !is_recomputable[node.output()];
  };
  const std::vector<const Node*> backward_nodes = nodes_behind(joint, backward_wants, is_available);
  ir::ValueMap<Value> in_backward(joint);
  for (const Node& node : joint.nodes()) {
    for (const Value value : node.outputs()) {
      if (!backward_wants[value] || !is_available(node)) continue;
      if (source_of[value] < 0) {
        source_of[value] = input_count + static_cast<int>(result.forward->outputs.size());
        result.forward->outputs.push_back(in_forward[value]);
      }
      in_backward[value] = result.backward->add_input(value.type());
      result.backward_sources.push_back(source_of[value]);
    }
  }
  // What is recomputed waits for its first reader, so that it takes memory only briefly.
  for (const Node* node : backward_nodes) {
    if (!in_forward[node->output()]) copy_with_sources(*node, in_backward, *result.backward);
  }
  for (const Value output : joint.outputs | std::views::drop(point.outputs)) {
    if (!in_backward[output]) copy_with_sources(output.node(), in_backward, *result.backward);
    result.backward->outputs.push_back(in_backward[output]);
  }
  return result;
}

}  // namespace emmex::plan
