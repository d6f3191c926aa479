#include "graph/node.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/error.h"
#include "base/release.h"
#include "ops/lowering.h"

namespace emmex::graph {
namespace {

Attrs with_underscores(Attrs attrs) {
  for (const std::string_view key : kBareAnnotations) {
    auto bare = attrs.extract(std::string(key));
    if (!bare.empty()) attrs[text("__{}__", key)] = std::move(bare.mapped());
  }
  return attrs;
}

// As in MXNet's front ends, each thread numbers each operator's nodes, from "convolution0".
std::string generated_name(const ops::Operator& op) {
  thread_local std::map<const ops::Operator*, int> counts;
  std::string name = op.name;
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name + std::to_string(counts[&op]++);
}

void complete_inputs(Node& node, const ByName<Entry>& named_inputs) {
  const std::vector<ops::Input> declared = node.call.inputs();
  ops::check_input_count(node.call, std::max(node.inputs.size(), declared.size()));
  node.inputs.resize(declared.size());
  for (const auto& [name, entry] : named_inputs) {
    const std::size_t i = std::ranges::find(declared, name, &ops::Input::name) - declared.begin();
    if (i == declared.size()) fail("it has no input '{}' with these parameters", name);
    if (std::exchange(node.inputs[i], entry).node != nullptr)
      fail("input '{}' is given twice", name);
  }
  for (std::size_t i = 0; i < declared.size(); ++i) {
    if (node.inputs[i].node == nullptr)
      node.inputs[i] = {make_variable(node.name + "_" + declared[i].name, node.attrs)};
    Node& input = *node.inputs[i].node;
    if (input.is_variable() && !declared[i].initializer.empty()) {
      input.attrs.emplace("__init__", declared[i].initializer);
    }
  }
}

}  // namespace

Node::~Node() {
  for (Entry& input : inputs) release_flat(std::move(input.node));
}

int Node::output_count() const {
  return is_variable() ? 1 : static_cast<int>(call.outputs().size());
}

std::shared_ptr<Node> make_variable(std::string name, Attrs attrs) {
  auto node = std::make_shared<Node>();
  node->name = std::move(name);
  node->attrs = with_underscores(std::move(attrs));
  return node;
}

std::shared_ptr<Node> make_node(const ops::Operator& op, std::string name, Attrs attrs,
                                std::vector<Entry> inputs, const ByName<Entry>& named_inputs,
                                std::vector<Symbol> subgraphs) {
  auto node = make_variable(name.empty() ? generated_name(op) : std::move(name), std::move(attrs));
  node->call.op = &op;
  node->inputs = std::move(inputs);
  try {
    const std::size_t count = node->inputs.size() + named_inputs.size();
    node->call = ops::parse_call(op, node->attrs, static_cast<int>(count), std::move(subgraphs));
    if (!op.count_param.empty())
      node->attrs.emplace(op.count_param, std::to_string(count + op.subgraph_names.size()));
    complete_inputs(*node, named_inputs);
  } catch (const Error& error) {
    rethrow_at(place_of(*node), error);
  }
  return node;
}

std::shared_ptr<Node> make_node(const ops::Call& call, std::vector<Entry> inputs) {
  auto node = make_variable(generated_name(*call.op), ops::attrs_of(call));
  node->call = call;
  node->inputs = std::move(inputs);
  return node;
}

bool is_bare_annotation(std::string_view key) {
  return std::ranges::count(kBareAnnotations, key) > 0;
}

std::vector<Entry> outputs_of(const std::shared_ptr<Node>& node) {
  std::vector<Entry> entries(node->is_variable() ? 1 : node->call.visible_output_count(), {node});
  for (int index = 0; Entry& entry : entries) entry.index = index++;
  return entries;
}

const Entry& single_output(const Symbol& symbol, std::string_view place) {
  if (symbol.output_count() != 1)
    fail("{} has {} outputs; pick one of them", place, symbol.output_count());
  return symbol.heads()[0];
}

std::string name_of(const Entry& entry) {
  const Node& node = *entry.node;
  return node.is_variable() ? node.name : node.name + "_" + node.call.outputs()[entry.index].name;
}

std::string place_of(const Node& node) {
  if (node.origin) return *node.origin;
  return text("{} '{}'", node.is_variable() ? "variable" : node.call.op->name, node.name);
}

NodeOrder::NodeOrder(const Symbol& symbol) : first_entry_{0} {
  struct Visit {
    const std::shared_ptr<Node>* node;
    std::size_t next_input;
  };
  std::vector<Visit> path;
  const auto visit = [&](const Entry& entry) {
    if (index_.try_emplace(entry.node.get()).second) path.push_back({&entry.node, 0});
  };
  for (const Entry& head : symbol.heads()) {
    for (visit(head); !path.empty();) {
      const std::shared_ptr<Node>& node = *path.back().node;
      if (path.back().next_input < node->inputs.size()) {
        visit(node->inputs[path.back().next_input++]);
        continue;
      }
      path.pop_back();
      index_[node.get()] = static_cast<int>(nodes_.size());
      nodes_.push_back(node);
      first_entry_.push_back(first_entry_.back() + node->output_count());
      if (node->is_variable()) variables_.push_back(node.get());
    }
  }

  is_auxiliary_.resize(nodes_.size());
  for (const auto& node : nodes_) {
    if (node->is_variable()) continue;
    const std::vector<ops::Input> declared = node->call.inputs();
    for (std::size_t i = 0; i < declared.size(); ++i) {
      if (declared[i].role == ops::InputRole::kState)
        is_auxiliary_[index_of(*node->inputs[i].node)] = true;
    }
  }
}

}  // namespace emmex::graph
