// Control flow on symbols: the bodies are called once, on placeholders, and become subgraphs.

#include "emmex/ops/control_flow.h"

#include <algorithm>
#include <map>

#include "base/collections.h"
#include "base/error.h"
#include "graph/editing.h"

namespace emmex::op {
namespace {

using graph::Entry;
using graph::Node;
using Symbols = std::vector<Symbol>;

// Collects the inputs of one node. What a body computes from captured symbols alone stays outside
// a loop, but inside a branch, which may not be taken.
class NodeBuilder {
 public:
  /// Makes the symbols inputs, and returns variables that stand for them in a body.
  Symbols placeholders(const Symbols& symbols) {
    Symbols variables;
    for (const Symbol& symbol : symbols) {
      variables.push_back(Symbol::variable(text("input{}", inputs_.size())));
      place_of_[variables.back().heads()[0].node] = std::ssize(inputs_);
      inputs_.push_back(graph::single_output(symbol, "an input of control flow"));
    }
    return variables;
  }

  /// Adds a subgraph, and returns the input that each of its variables stands for.
  Shape add_body(const Symbols& results, bool is_loop) {
    const Symbol whole = Symbol::group(results);
    if (whole.output_count() != std::ssize(results))
      fail("each result of a body must have one output");
    const graph::NodeOrder order(whole);
    std::map<const Node*, std::shared_ptr<Node>> inside;
    std::map<std::int64_t, Entry> variables;
    const auto renamed = [&](const Entry& entry) -> Entry {
      if (const auto copy = inside.find(entry.node.get()); copy != inside.end())
        return {copy->second, entry.index};
      const std::int64_t place = place_for(entry);
      Entry& variable = variables[place];
      if (variable.node == nullptr) variable = {graph::make_variable(text("input{}", place), {})};
      return variable;
    };
    const auto varies = [&](const Entry& entry) {
      return inside.contains(entry.node.get()) || place_of_.contains(entry.node);
    };
    for (const auto& node : order.nodes()) {
      if (node->is_variable() || (is_loop && std::ranges::none_of(node->inputs, varies))) continue;
      inside[node.get()] = graph::with_inputs(*node, map_to_vector(node->inputs, renamed));
    }
    const graph::NodeOrder body(subgraphs_.emplace_back(map_to_vector(whole.heads(), renamed)));
    Shape places;
    for (const Node* variable : body.variables())
      places.push_back(std::ranges::find(variables, variable, [](const auto& item) {
                         return item.second.node.get();
                       })->first);
    return places;
  }

  Symbols build(std::string_view op, const Attrs& attrs) const {
    return Symbol(graph::outputs_of(graph::make_node(ops::operator_named(op), "", attrs, inputs_,
                                                     {}, subgraphs_)))
        .split();
  }

 private:
  std::int64_t place_for(const Entry& entry) {
    if (const auto given = place_of_.find(entry.node); given != place_of_.end())
      return given->second;
    const auto [captured, is_new] =
        captures_.try_emplace({entry.node.get(), entry.index}, std::ssize(inputs_));
    if (is_new) inputs_.push_back(entry);
    return captured->second;
  }

  std::vector<Entry> inputs_;
  Symbols subgraphs_;
  std::map<std::shared_ptr<Node>, std::int64_t> place_of_;
  std::map<std::pair<const Node*, int>, std::int64_t> captures_;
};

// For the inputs from `first` up to `end`, the body's variable that stands for each.
std::string variables_for(const Shape& places, std::int64_t first, std::int64_t end) {
  Shape variables;
  for (std::int64_t input = first; input < end; ++input) {
    const auto found = std::ranges::find(places, input);
    if (found == places.end())
      fail("the body of a loop must use all its data and states, but leaves number {} unused",
           input);
    variables.push_back(found - places.begin());
  }
  return to_string(variables);
}

Symbols joined(Step<Symbol> step) {
  step.outputs.insert(step.outputs.end(), step.states.begin(), step.states.end());
  return step.outputs;
}

Step<Symbol> build_loop(const NodeBuilder& node, std::string_view op, const Step<Symbol>& step,
                        Attrs attrs) {
  attrs["num_out_data"] = std::to_string(step.outputs.size());
  attrs["num_outputs"] = std::to_string(step.outputs.size() + step.states.size());
  const Symbols all = node.build(op, attrs);
  const auto first_state = all.begin() + std::ssize(step.outputs);
  return {{all.begin(), first_state}, {first_state, all.end()}};
}

}  // namespace

template <>
Step<Symbol> foreach (const std::function<Step<Symbol>(const Symbols&, const Symbols&)>& body,
                      const Symbols& data, const Symbols& states) {
  NodeBuilder node;
  const Symbols items = node.placeholders(data);
  const Step<Symbol> step = body(items, node.placeholders(states));
  const Shape places = node.add_body(joined(step), true);
  const std::int64_t first_other = std::ssize(data) + std::ssize(states);
  return build_loop(node, "_foreach", step,
                    {{"in_data_locs", variables_for(places, 0, std::ssize(data))},
                     {"in_state_locs", variables_for(places, std::ssize(data), first_other)},
                     {"remain_locs", variables_for(places, first_other, places.rank())}});
}

template <>
Step<Symbol> while_loop(const std::function<Symbol(const Symbols&)>& condition,
                        const std::function<Step<Symbol>(const Symbols&)>& body,
                        const Symbols& states, std::int64_t max_iterations) {
  NodeBuilder node;
  const Symbols variables = node.placeholders(states);
  const Shape condition_places = node.add_body({condition(variables)}, true);
  const Step<Symbol> step = body(variables);
  const Shape places = node.add_body(joined(step), true);
  return build_loop(node, "_while_loop", step,
                    {{"max_iterations", std::to_string(max_iterations)},
                     {"cond_input_locs", to_string(condition_places)},
                     {"func_input_locs", to_string(places)},
                     {"func_var_locs", variables_for(places, 0, std::ssize(states))}});
}

template <>
Symbols cond(const Symbol& condition, const std::function<Symbols()>& then_branch,
             const std::function<Symbols()>& else_branch) {
  NodeBuilder node;
  const Symbols results = then_branch();
  Attrs attrs = {{"num_outputs", std::to_string(results.size())}};
  attrs["cond_input_locs"] = to_string(node.add_body(node.placeholders({condition}), true));
  attrs["then_input_locs"] = to_string(node.add_body(results, false));
  attrs["else_input_locs"] = to_string(node.add_body(else_branch(), false));
  return node.build("_cond", attrs);
}

}  // namespace emmex::op
