// The operators _foreach, _while_loop and _cond, whose nodes hold subgraphs.

#include <algorithm>

#include "array/control_flow/compiled_loop.h"
#include "array/families.h"
#include "array/tape.h"
#include "base/numpy_mode.h"
#include "emmex/autograd.h"
#include "emmex/ops/control_flow.h"
#include "graph/editing.h"
#include "ops/registry.h"

namespace emmex::control_flow {
namespace {

using Arrays = std::vector<NDArray>;
using ops::OpaqueInputs;
using ops::OpaqueResult;
using ops::Shapes;
using ops::Types;
using Graphs = std::vector<Symbol>;

constexpr int kUnread = -1;

// The options of all three. A `_locs` list has a place among the node's inputs for each variable
// of a subgraph; but those of _foreach, and func_var_locs, have places among the body's variables.
struct Flow {
  /// Counts the subgraphs too.
  std::int64_t num_args = 0;
  std::int64_t num_outputs = 0;
  /// The outputs that are stacked; the final states follow.
  std::int64_t num_out_data = 0;
  std::int64_t max_iterations = 0;
  Shape in_state_locs, in_data_locs, remain_locs;
  /// For each state that the body reads, the final state that it is.
  std::optional<Shape> in_state_index;
  Shape cond_input_locs, func_input_locs, func_var_locs, then_input_locs, else_input_locs;

  std::int64_t input_count = 0;
  std::shared_ptr<const Body> condition, body, other_branch;
  /// The inputs that the states start from, or kUnread.
  std::vector<int> state_places;
  std::shared_ptr<const CompiledLoop> compiled;
};

std::shared_ptr<const Body> body_of(const Flow& p, const Symbol& graph, const Shape& places,
                                    std::int64_t output_count) {
  return std::make_shared<const Body>(graph, places, p.input_count, output_count);
}

void place_states(Flow& p, const Shape& variables) {
  if (p.num_out_data != p.num_outputs - variables.rank())
    fail("{} stacked outputs and {} states are not num_outputs={}", p.num_out_data,
         variables.rank(), p.num_outputs);
  for (const std::int64_t variable : variables) {
    if (variable < 0 || variable >= std::ssize(p.body->places()))
      fail("the body has no variable {}", variable);
    const int place = p.body->places()[variable];
    if (std::ranges::count(p.state_places, place) > 0)
      fail("two states start from the same input; give one of them a copy");
    p.state_places.push_back(place);
  }
}

// Several variables may stand for one state. They all read the first of its inputs.
void place_indexed_states(Flow& p, const Shape& indices, Shape& variable_places) {
  if (p.num_out_data > p.num_outputs || indices.rank() != p.in_state_locs.rank())
    fail("in_state_index {} doesn't suit in_state_locs {} and the outputs", indices,
         p.in_state_locs);
  p.state_places.assign(p.num_outputs - p.num_out_data, kUnread);
  for (int input = p.in_data_locs.rank(); const std::int64_t state : indices) {
    if (state < 0 || state >= std::ssize(p.state_places)) fail("there is no state {}", state);
    int& place = p.state_places[state];
    if (place == kUnread) place = input;
    variable_places[static_cast<int>(p.in_state_locs[input - p.in_data_locs.rank()])] = place;
    ++input;
  }
}

void take_foreach(void* options, const Graphs& graphs) {
  Flow& p = *static_cast<Flow*>(options);
  p.input_count = p.num_args - 1;
  Shape places = graph::foreach_places(p.in_data_locs, p.in_state_locs, p.remain_locs);
  if (p.in_data_locs.rank() == 0) fail("there is no data to go along");
  if (p.in_state_index) place_indexed_states(p, *p.in_state_index, places);
  p.body = body_of(p, graphs[0], places, p.num_outputs);
  if (!p.in_state_index) place_states(p, p.in_state_locs);
  p.compiled = std::make_shared<const CompiledLoop>(
      CompiledLoop::Parts{p.body, p.state_places, p.in_data_locs.rank()});
}

void take_while_loop(void* options, const Graphs& graphs) {
  Flow& p = *static_cast<Flow*>(options);
  p.input_count = p.num_args - 2;
  p.condition = body_of(p, graphs[0], p.cond_input_locs, 1);
  p.body = body_of(p, graphs[1], p.func_input_locs, p.num_outputs);
  place_states(p, p.func_var_locs);
  p.compiled = std::make_shared<const CompiledLoop>(
      CompiledLoop::Parts{p.body, p.state_places, 0, p.condition, p.max_iterations});
}

void take_cond(void* options, const Graphs& graphs) {
  Flow& p = *static_cast<Flow*>(options);
  p.input_count = p.num_args - 3;
  p.condition = body_of(p, graphs[0], p.cond_input_locs, 1);
  p.body = body_of(p, graphs[1], p.then_input_locs, p.num_outputs);
  p.other_branch = body_of(p, graphs[2], p.else_input_locs, p.num_outputs);
}

template <class T>
std::vector<T> values_at(const ops::Ports<T>& ports, int first, int end) {
  std::vector<T> values;
  for (int port = first; port < end; ++port) values.push_back(ports[port]);
  return values;
}

// What a body finds of the inputs goes to the ports; what it finds of its outputs is given.
template <class Ports, class T>
std::vector<T> infer_body(const Body& body, Ports& ports, std::vector<T> outputs) {
  std::vector<T> inputs = values_at<T>(ports, 0, ports.input_count());
  body.infer(inputs, outputs);
  for (int port = 0; port < ports.input_count(); ++port) ports.unify(port, inputs[port]);
  return outputs;
}

Shape with_length(const Shape& item, const Dim& length) {
  return item.has_rank() ? item.with_inserted(0, length) : item;
}

void infer_foreach(const Flow& p, Shapes& s) {
  std::vector<Shape> inputs = values_at<Shape>(s, 0, s.input_count());
  std::vector<Shape> outputs(p.num_outputs, Shape::unknown());
  Dim length = kUnknownDimension;
  const int data_count = p.in_data_locs.rank();
  for (Shape& data : std::span(inputs).first(data_count)) {
    if (!data.has_rank()) continue;
    length = max(length, data.dim(ops::checked_axis(0, data)));
    data = has_numpy_shapes() ? data.without(0) : ops::at_least_vector(data.without(0));
  }
  for (std::size_t i = 0; i < p.state_places.size(); ++i) {
    if (p.state_places[i] != kUnread) outputs[p.num_out_data + i] = s[p.state_places[i]];
  }
  p.body->infer(inputs, outputs);
  for (int port = 0; port < s.input_count(); ++port) {
    if (port >= data_count) {
      s.unify(port, inputs[port]);
    } else {
      s.unify(port, s[port].rank() == 1 ? Shape{length} : with_length(inputs[port], length));
    }
  }
  for (int i = 0; i < p.num_outputs; ++i) {
    s.unify(s.output(i), i < p.num_out_data ? with_length(outputs[i], length) : outputs[i]);
    if (i >= p.num_out_data && p.state_places[i - p.num_out_data] != kUnread)
      s.equate(s.output(i), p.state_places[i - p.num_out_data]);
  }
}

// If a state changes its shape from step to step, only a run tells the outputs'.
void infer_while_loop(const Flow& p, Shapes& s) {
  infer_body(*p.condition, s, std::vector(1, Shape::unknown()));
  const std::vector<Shape> outputs =
      infer_body(*p.body, s, std::vector(p.num_outputs, Shape::unknown()));
  for (std::size_t i = 0; i < p.state_places.size(); ++i) {
    const Shape& next = outputs[p.num_out_data + i];
    if (!next.is_known() || !ops::merged(next, s[p.state_places[i]])) return;
  }
  for (int i = 0; i < p.num_outputs; ++i) {
    s.unify(s.output(i),
            i < p.num_out_data ? with_length(outputs[i], p.max_iterations) : outputs[i]);
    if (i >= p.num_out_data) s.equate(s.output(i), p.state_places[i - p.num_out_data]);
  }
}

// The branches may differ in shape, too.
void infer_cond(const Flow& p, Shapes& s) {
  infer_body(*p.condition, s, std::vector(1, Shape::unknown()));
  const std::vector unknown(p.num_outputs, Shape::unknown());
  const std::vector<Shape> first = infer_body(*p.body, s, unknown);
  const std::vector<Shape> second = infer_body(*p.other_branch, s, unknown);
  for (int i = 0; i < p.num_outputs; ++i) {
    if (first[i] == second[i]) s.unify(s.output(i), first[i]);
  }
}

void infer_types(const Flow& p, Types& t) {
  if (p.condition) infer_body(*p.condition, t, std::vector(1, DType::kUnknown));
  for (const auto& body : {p.body, p.other_branch}) {
    if (body == nullptr) continue;
    for (int i = 0;
         const DType dtype : infer_body(*body, t, std::vector(p.num_outputs, DType::kUnknown)))
      t.unify(t.output(i++), dtype);
  }
  for (int i = 0; i < std::ssize(p.state_places); ++i) {
    if (p.state_places[i] != kUnread)
      t.equate({p.state_places[i], t.output(static_cast<int>(p.num_out_data) + i)});
  }
}

Arrays with_states(const Flow& p, Arrays inputs, const Arrays& states) {
  for (std::size_t i = 0; i < states.size(); ++i) {
    if (p.state_places[i] != kUnread) inputs[p.state_places[i]] = states[i];
  }
  return inputs;
}

// It shows only if the loop makes no step.
NDArray unread_state(const Flow& p, const OpaqueInputs& in, std::int64_t state) {
  const auto& [dtype, shape] = in.output_types[p.num_out_data + state];
  return NDArray::zeros(shape.is_known() ? shape : Shape{0}, dtype, in.context);
}

Arrays first_states(const Flow& p, const OpaqueInputs& in) {
  Arrays states;
  for (const int place : p.state_places)
    states.push_back(place == kUnread ? unread_state(p, in, std::ssize(states)) : in.arrays[place]);
  return states;
}

op::Step<NDArray> step(const Flow& p, const Arrays& inputs, const OpaqueInputs& in) {
  const Arrays all = (*p.body)(inputs, in);
  return {{all.begin(), all.begin() + p.num_out_data}, {all.begin() + p.num_out_data, all.end()}};
}

NDArray condition_of(const Flow& p, const Arrays& inputs, const OpaqueInputs& in) {
  const autograd::Scope paused(false, in.training);
  return (*p.condition)(inputs, in)[0];
}

// A variable that this run didn't use must get a gradient of zeros, and not keep an earlier one.
OpaqueResult tied_to_inputs(Arrays outputs, const OpaqueInputs& in, const Body* body_that_ran) {
  Arrays sources = outputs;
  for (int place = 0; place < std::ssize(in.arrays); ++place) {
    const bool was_used =
        body_that_ran != nullptr && std::ranges::count(body_that_ran->places(), place) > 0;
    if (!was_used && in.wants_gradient[place]) sources.push_back(in.arrays[place]);
  }
  if (sources.size() == outputs.size()) return {outputs};
  for (NDArray& output : outputs) output = output.detach();
  const auto backward = [count = sources.size()](Arrays gradients, bool /*training*/) {
    gradients.resize(count);
    return gradients;
  };
  autograd::record(autograd::OpaqueRecording{.backward = backward, .is_differentiable = true},
                   sources, outputs);
  return {outputs};
}

OpaqueResult finish_loop(const Flow& p, op::Step<NDArray> all, std::int64_t steps,
                         const OpaqueInputs& in) {
  for (int i = 0; steps == 0 && i < p.num_out_data; ++i) {
    const auto& [dtype, shape] = in.output_types[i];
    if (!shape.is_known()) fail("the loop made no step, so the shape of output {} is unknown", i);
    all.outputs.push_back(NDArray::zeros(shape, dtype, in.context));
  }
  for (const NDArray& state : all.states) all.outputs.push_back(steps == 0 ? state.copy() : state);
  return tied_to_inputs(std::move(all.outputs), in, steps == 0 ? nullptr : p.body.get());
}

OpaqueResult run_foreach(const Flow& p, OpaqueInputs& in) {
  if (auto outputs = p.compiled->run(in)) return {*std::move(outputs)};
  const auto body = [&](const Arrays& items, const Arrays& states) {
    Arrays inputs = with_states(p, in.arrays, states);
    std::ranges::copy(items, inputs.begin());
    return step(p, inputs, in);
  };
  const Arrays data(in.arrays.begin(), in.arrays.begin() + p.in_data_locs.rank());
  op::Step<NDArray> all = op::foreach<NDArray>(body, data, first_states(p, in));
  return finish_loop(p, std::move(all), data[0].shape()[0], in);
}

OpaqueResult run_while_loop(const Flow& p, OpaqueInputs& in) {
  if (auto outputs = p.compiled->run(in)) return {*std::move(outputs)};
  std::int64_t steps = 0;
  const auto condition = [&](const Arrays& states) {
    return condition_of(p, with_states(p, in.arrays, states), in);
  };
  const auto body = [&](const Arrays& states) {
    ++steps;
    return step(p, with_states(p, in.arrays, states), in);
  };
  op::Step<NDArray> all =
      op::while_loop<NDArray>(condition, body, first_states(p, in), p.max_iterations);
  return finish_loop(p, std::move(all), steps, in);
}

OpaqueResult run_cond(const Flow& p, OpaqueInputs& in) {
  const Body& branch = is_true(condition_of(p, in.arrays, in)) ? *p.body : *p.other_branch;
  return tied_to_inputs(branch(in.arrays, in), in, &branch);
}

struct Kind {
  std::string_view name;
  std::string_view doc;
  std::vector<std::string> subgraph_names;
  ops::Params params;
  void (*take_subgraphs)(void*, const Graphs&);
  void (*infer)(const Flow&, Shapes&);
  OpaqueResult (*run)(const Flow&, OpaqueInputs&);
};

void add(ops::Registry& ops, const Kind& kind) {
  constexpr double kMostOutputs = 1 << 20;
  const ops::Params counts = {
      ops::required(&Flow::num_args, "num_args", "The number of subgraphs and inputs."),
      ops::required(&Flow::num_outputs, "num_outputs", "The number of outputs.")
          .at_least(1)
          .at_most(kMostOutputs)};
  ops::Operator& op = ops.add(
      op::Function<Flow>(kind.name),
      {.doc = kind.doc,
       .count_param = "num_args",
       .list_inputs = [](const Flow& p) { return ops::numbered_inputs("data", p.input_count); },
       .outputs = [](const Flow& p) { return ops::numbered_outputs(p.num_outputs); },
       .params = counts + kind.params,
       .infer = kind.infer,
       .types = infer_types,
       .run = kind.run});
  op.subgraph_names = kind.subgraph_names;
  op.take_subgraphs = kind.take_subgraphs;
  op.has_dynamic_shape = kind.run != run_foreach;
}

}  // namespace
}  // namespace emmex::control_flow

void emmex::ops::add_control_flow_ops(Registry& ops) {
  using namespace control_flow;
  const Param stacked_count = required(&Flow::num_out_data, "num_out_data",
                                       "The outputs that are stacked; the last states follow.")
                                  .at_least(0);
  const Param condition_inputs = required(&Flow::cond_input_locs, "cond_input_locs",
                                          "The input for each variable of the condition.");
  const Params places = {
      stacked_count,
      required(&Flow::in_state_locs, "in_state_locs", "The body's variable for each state."),
      required(&Flow::in_data_locs, "in_data_locs", "The body's variable for each data input."),
      required(&Flow::remain_locs, "remain_locs", "The body's variable for each other input.")};
  control_flow::add(ops,
                    {"_foreach",
                     "Runs a body on each index of the data's first axis, carrying states along.",
                     {"fn"},
                     places,
                     take_foreach,
                     infer_foreach,
                     run_foreach});
  control_flow::add(ops, {"_npx_foreach",
                          "_foreach, for a body that reads its states in any order, or only some.",
                          {"fn"},
                          places + Params{required(&Flow::in_state_index, "in_state_index",
                                                   "The state that each of those inputs starts.")},
                          take_foreach,
                          infer_foreach,
                          run_foreach});
  control_flow::add(
      ops,
      {"_while_loop",
       "Runs a body while a condition holds, carrying states along.",
       {"cond", "func"},
       {stacked_count,
        required(&Flow::max_iterations, "max_iterations",
                 "The most steps, and the length of the stacked outputs.")
            .at_least(0),
        condition_inputs,
        required(&Flow::func_input_locs, "func_input_locs",
                 "The input for each variable of the body."),
        required(&Flow::func_var_locs, "func_var_locs", "The body's variable for each state.")},
       take_while_loop,
       infer_while_loop,
       run_while_loop});
  control_flow::add(ops, {"_cond",
                          "Runs one of two branches.",
                          {"cond", "then_branch", "else_branch"},
                          {condition_inputs,
                           required(&Flow::then_input_locs, "then_input_locs",
                                    "The input for each variable of the first branch."),
                           required(&Flow::else_input_locs, "else_input_locs",
                                    "The input for each variable of the second branch.")},
                          take_cond,
                          infer_cond,
                          run_cond});
}
