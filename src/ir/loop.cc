#include "ir/loop.h"

#include <algorithm>

#include "base/collections.h"
#include "base/error.h"
#include "ir/build.h"
#include "ir/gradient.h"
#include "ir/math.h"

namespace emmex::ir {
namespace {

Values joined(std::initializer_list<Values> lists) {
  Values all;
  for (const Values& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Values part_of(const Values& values, std::ptrdiff_t first, std::ptrdiff_t end) {
  return {values.begin() + first, values.begin() + end};
}

Values floating(const Values& values) {
  Values chosen;
  std::ranges::copy_if(values, std::back_inserter(chosen),
                       [](Value x) { return is_floating(x.dtype()); });
  return chosen;
}

// The inverse of floating(): one of `chosen` for each floating-point value, and else none.
Values spread_over(const Values& values, const Values& chosen) {
  auto next = chosen.begin();
  return map_to_vector(values, [&](Value x) { return is_floating(x.dtype()) ? *next++ : Value(); });
}

// Which of the graph's inputs those outputs depend on.
std::vector<bool> inputs_behind(const Graph& graph, const std::vector<bool>& outputs) {
  std::vector<bool> is_read(graph.nodes().size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i]) is_read[graph.outputs[i].node().id] = true;
  }
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (!is_read[node.id]) continue;
    for (const Value input : node.inputs) is_read[input.node().id] = true;
  }
  return map_to_vector(graph.inputs(), [&](Value x) -> bool { return is_read[x.node().id]; });
}

}  // namespace

// The last rows are each step's incoming states, which only the gradient reads.
LoopResults loop(const LoopInputs& inputs, const LoopOptions& options,
                 FunctionRef<LoopResults(const LoopInputs&)> step) {
  const Values operands = joined({inputs.states, inputs.sequences, inputs.captured});
  Graph& outer = operands.at(0).graph();
  const auto body = std::make_shared<Graph>();
  body->origin = outer.origin;
  body->allows_tf32_matmul = outer.allows_tf32_matmul;
  const auto whole = [&](Value x) { return body->add_input(x.type()); };
  const auto item = [&](Value x) {
    if (x.rank() == 0) fail("a scalar has no axis to go along");
    return body->add_input({x.dtype(), x.shape().without(0)});
  };
  const LoopInputs inner = {map_to_vector(inputs.states, whole),
                            map_to_vector(inputs.sequences, item),
                            map_to_vector(inputs.captured, whole)};
  const LoopResults made = step(inner);
  expect(made.states.size() == inner.states.size(), "a step returns each state");
  body->outputs = joined({made.states, made.rows, inner.states});
  const auto states = static_cast<int>(inputs.states.size());
  const Values results =
      outer.add_node(Loop{body, states, static_cast<int>(inputs.sequences.size()), options.count,
                          options.is_reversed, options.gate},
                     operands);
  return {part_of(results, 0, states), part_of(results, states, std::ssize(results) - states)};
}

LoopInputs loop_inputs(const Loop& p, const Values& inputs) {
  return {part_of(inputs, 0, p.states), part_of(inputs, p.states, p.states + p.sequences),
          part_of(inputs, p.states + p.sequences, std::ssize(inputs))};
}

Values gated_step(const Loop& p, Graph& graph, const Values& inputs) {
  Values results = inlined(*p.body, graph, inputs);
  for (int i = 0; p.gate != Loop::Gate::kNone && i < std::ssize(results); ++i) {
    const Value runs = inputs[p.gate == Loop::Gate::kState ? 0 : p.states];
    results[i] = where(runs, results[i], i < p.states ? inputs[i] : zeros_like(results[i]));
  }
  return results;
}

std::vector<Type> loop_types(const Loop& p, const Values& inputs) {
  const Graph& body = *p.body;
  expect(inputs.size() == body.inputs().size(), "a loop has its body's inputs");
  for (int i = 0; i < std::ssize(inputs); ++i) {
    Type needed = body.inputs()[i].type();
    if (i >= p.states && i < p.states + p.sequences)
      needed.shape = needed.shape.with_inserted(0, p.count);
    if (inputs[i].type() != needed)
      fail("a loop's input is {}, but must be {}", inputs[i].shape(), needed.shape);
  }
  if (p.gate != Loop::Gate::kNone) {
    const Value flag = body.inputs().at(p.gate == Loop::Gate::kState ? 0 : p.states);
    expect(flag.type() == Type{DType::kBool, {}}, "a gate is one bool");
  }
  std::vector<Type> types = map_to_vector(body.outputs, &Value::type);
  for (int i = 0; i < std::ssize(types); ++i) {
    if (i >= p.states) {
      types[i].shape = types[i].shape.with_inserted(0, p.count);
    } else if (types[i] != inputs[i].type()) {
      fail("a loop's state is {} {} before a step, but {} {} after it", inputs[i].dtype(),
           inputs[i].shape(), types[i].dtype, types[i].shape);
    }
  }
  return types;
}

Values loop_gradients(const Loop& p, const Values& inputs, const Values& results,
                      const Values& gradients) {
  const LoopInputs given = loop_inputs(p, inputs);
  const Values history = part_of(results, std::ssize(results) - p.states, std::ssize(results));
  LoopInputs backward = {.sequences = joined({history, given.sequences}),
                         .captured = given.captured};
  // The outputs of a step that get a gradient, first from the states and then from the sequences.
  std::vector<int> heads;
  for (int i = 0; i < std::ssize(results); ++i) {
    if (i < p.states ? !is_floating(results[i].dtype()) : !gradients[i]) continue;
    heads.push_back(i);
    (i < p.states ? backward.states : backward.sequences)
        .push_back(gradients[i] ? gradients[i] : zeros_like(results[i]));
  }
  const auto carried = std::ssize(backward.states);
  for (const Value x : floating(given.captured)) backward.states.push_back(zeros_like(x));
  // A step that was skipped has left the history of a gate false.
  const bool is_gated = p.gate != Loop::Gate::kNone;
  if (is_gated) {
    backward.sequences.insert(backward.sequences.begin(),
                              p.gate == Loop::Gate::kState ? history[0] : given.sequences[0]);
  }
  if (backward.states.empty() && floating(given.sequences).empty()) return {};

  const auto step = [&](const LoopInputs& in) {
    const int first = is_gated ? 1 : 0;
    const int end = first + p.states + p.sequences;
    const Values operands = joined({part_of(in.sequences, first, end), in.captured});
    const Values outputs = inlined(*p.body, operands[0].graph(), operands);
    const Values leaving =
        differentiate(map_to_vector(heads, [&](int i) { return outputs[i]; }),
                      joined({part_of(in.states, 0, carried),
                              part_of(in.sequences, end, std::ssize(in.sequences))}),
                      floating(operands));
    const auto sums = std::ssize(in.states) - carried;
    LoopResults next = {part_of(leaving, 0, carried),
                        part_of(leaving, carried, std::ssize(leaving) - sums)};
    for (auto i = sums; i > 0; --i) next.states.push_back(in.states.end()[-i] + leaving.end()[-i]);
    return next;
  };
  const LoopResults all = loop(
      backward, {p.count, !p.is_reversed, is_gated ? Loop::Gate::kItem : Loop::Gate::kNone}, step);
  return spread_over(inputs, joined({part_of(all.states, 0, carried), all.rows,
                                     part_of(all.states, carried, std::ssize(all.states))}));
}

Values pruned_loop(const Loop& p, const Values& inputs, std::vector<bool> is_wanted) {
  if (p.gate == Loop::Gate::kState) is_wanted[0] = true;
  std::vector<bool> is_read;
  for (bool grows = true; std::exchange(grows, false);) {
    is_read = inputs_behind(*p.body, is_wanted);
    for (int i = 0; i < p.states; ++i) {
      grows |= is_read[i] && !is_wanted[i];
      is_read[i] = is_wanted[i] = is_wanted[i] || is_read[i];
    }
  }
  if (p.gate == Loop::Gate::kItem) is_read[p.states] = true;

  const auto body = std::make_shared<Graph>();
  Loop smaller = p;
  smaller.body = body;
  Values operands;
  Values inner(inputs.size());
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (is_read[i]) {
      operands.push_back(inputs[i]);
      inner[i] = body->add_input(p.body->inputs()[i].type());
    } else if (i < p.states + p.sequences) {
      --(i < p.states ? smaller.states : smaller.sequences);
    }
  }
  Values wanted;
  for (std::size_t i = 0; i < is_wanted.size(); ++i) {
    if (is_wanted[i]) wanted.push_back(p.body->outputs[i]);
  }
  body->outputs = inlined(*p.body, *body, inner, wanted);
  const Values made = inputs[0].graph().add_node(std::move(smaller), operands);
  auto next = made.begin();
  return map_to_vector(is_wanted, [&](bool is_kept) { return is_kept ? *next++ : Value(); });
}

}  // namespace emmex::ir
