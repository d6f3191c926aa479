#include "ir/graph.h"

#include <algorithm>
#include <ranges>

namespace emmex::ir {
namespace {

std::vector<const Node*> nodes_behind(const Graph& graph, const Values& wanted) {
  std::vector<bool> is_live(graph.nodes().size());
  for (const Value output : wanted) is_live[output.node().id] = true;
  std::vector<const Node*> live;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (!is_live[node.id] || node.as<Input>() != nullptr) continue;
    for (const Value input : node.inputs) is_live[input.node().id] = true;
    live.push_back(&node);
  }
  std::ranges::reverse(live);
  return live;
}

}  // namespace

std::size_t Type::size_bytes() const { return shape.size() * size_of(dtype); }

Dim Type::byte_count() const { return shape.count() * size_of(dtype); }

Graph& Value::graph() const { return *node_->graph; }
int Value::id() const { return node_->first_value_id + index_; }
const Type& Value::type() const { return node_->types[index_]; }

Values Node::outputs() const {
  Values values;
  for (int index = 0; index < std::ssize(types); ++index) values.push_back(output(index));
  return values;
}

bool Node::is_symbolic() const {
  return ir::is_symbolic(primitive) ||
         std::ranges::any_of(types, [](const Type& type) { return type.shape.is_symbolic(); });
}

Values Graph::add_node(Primitive primitive, Values inputs) {
  std::vector<Type> types = result_types(primitive, inputs);
  const int id = static_cast<int>(nodes_.size());
  nodes_.push_back(
      {this, id, value_count_, std::move(primitive), std::move(inputs), std::move(types), origin});
  value_count_ += static_cast<int>(nodes_.back().types.size());
  return nodes_.back().outputs();
}

Value Graph::add(Primitive primitive, Values inputs) {
  return add_node(std::move(primitive), std::move(inputs)).front();
}

Value Graph::add_input(Type type) { return inputs_.emplace_back(add(Input{std::move(type)}, {})); }

std::vector<const Node*> live_nodes(const Graph& graph) {
  return nodes_behind(graph, graph.outputs);
}

Values inlined(const Graph& graph, Graph& target, const Values& inputs) {
  return inlined(graph, target, inputs, graph.outputs);
}

Values inlined(const Graph& graph, Graph& target, const Values& inputs, const Values& wanted) {
  const Origin outer = target.origin;
  ValueMap<Value> copies(graph);
  for (std::size_t i = 0; i < inputs.size(); ++i) copies[graph.inputs()[i]] = inputs[i];
  for (const Node* node : nodes_behind(graph, wanted)) {
    target.origin = node->origin ? node->origin : outer;
    for (int i = 0; const Value copy : target.add_node(node->primitive, copies.at(node->inputs)))
      copies[node->output(i++)] = copy;
  }
  target.origin = outer;
  return copies.at(wanted);
}

ValueMap<int> use_counts(const Graph& graph) {
  ValueMap<int> counts(graph);
  for (const Value output : graph.outputs) ++counts[output];
  for (const Node* node : live_nodes(graph)) {
    for (const Value input : node->inputs) ++counts[input];
  }
  return counts;
}

std::unique_ptr<Graph> rewrite(const Graph& graph, Rewriter rewriter) {
  auto target = std::make_unique<Graph>();
  target->allows_tf32_matmul = graph.allows_tf32_matmul;
  ValueMap<Value> renamed(graph);
  for (const Value input : graph.inputs()) renamed[input] = target->add_input(input.type());
  for (const Node* node : live_nodes(graph)) {
    target->origin = node->origin;
    const Values results = rewriter(*target, *node, renamed.at(node->inputs));
    for (int i = 0; i < std::ssize(results); ++i) renamed[node->output(i)] = results[i];
  }
  target->outputs = renamed.at(graph.outputs);
  return target;
}

}  // namespace emmex::ir
