// Exports loops as ONNX's Loop, and branches as If.

#include <algorithm>

#include "base/collections.h"
#include "base/parse.h"
#include "graph/editing.h"
#include "graph/node.h"
#include "interop/onnx/export/builder.h"
#include "ir/build.h"
#include "ir/loop.h"
#include "ir/math.h"
#include "ops/inference.h"

namespace emmex::onnx {
namespace {

using ir::Value;
using ir::Values;

struct Step {
  Values states;
  Values rows;
  /// Whether another step follows; no value for a loop that runs to its end.
  Value goes_on{};
};

// The states, and then the rows. Rows of steps that didn't run are zeros. `starts` is a value for a
// loop that may stop early.
Values write_steps(Builder& out, const Dim& count, Value starts, const Values& states,
                   FunctionRef<Step(Value index, const Values& states)> write_step) {
  const std::string scope = out.scope;
  Names inputs = {out.integer(count), starts ? out.full(starts) : ""};
  std::ranges::copy(out.full(states), std::back_inserter(inputs));
  Step step;
  const auto body = out.subgraph([&] {
    const auto input = [&](const ir::Type& type) {
      const std::string name = out.unique(scope + "/input");
      out.graph.inputs.push_back(out.port(name, type));
      return out.value_for(type, name);
    };
    const Value index = input({DType::kInt64, {}});
    const Value is_running = input({DType::kBool, {}});
    step = write_step(index, map_to_vector(states, [&](Value x) { return input(x.type()); }));
    out.scope = scope;
    for (std::size_t i = 0; i < states.size(); ++i) {
      if (step.states[i].shape() != states[i].shape())
        fail(ErrorKind::kNotImplemented, "a state is {} and then {}, but an export needs one shape",
             states[i].shape(), step.states[i].shape());
    }
    for (const Values& part : {{starts ? step.goes_on : is_running}, step.states, step.rows}) {
      for (const Value y : part) out.add_output(y, out.unique(scope + "/output"));
    }
  });
  const Names names =
      out.add_node("Loop", inputs, {{"body", body}}, static_cast<int>(body->outputs.size()) - 1);
  Values results;
  for (const Value state : states)
    results.push_back(out.value_for(state.type(), names[results.size()]));
  for (const Value row : step.rows) {
    const ir::Type type = {row.dtype(), row.shape().with_inserted(0, count)};
    std::string rows = names[results.size()];
    if (starts) {
      rows = out.add("Reshape", {rows, out.integers({-1})});
      const std::string missing =
          out.add("Sub", {out.integers({type.shape.count()}), out.add("Shape", {rows})});
      const std::string zeros = out.add("Expand", {out.scalar(0, type.dtype), missing});
      rows = out.reshape(out.add("Concat", {rows, zeros}, {{"axis", 0}}), type.shape);
    }
    results.push_back(out.value_for(type, rows));
  }
  return results;
}

Value item_at(Builder& out, Value sequence, Value index) {
  return out.value_for({sequence.dtype(), sequence.shape().without(0)},
                       out.add("Gather", out.full({sequence, index})));
}

// A subgraph, with the place of each of its variables among the operator's inputs.
struct Body {
  const Symbol& symbol;
  Shape places;

  Values write(Builder& out, const Values& inputs) const {
    Values variables;
    for (const std::int64_t place : places) variables.push_back(inputs[place]);
    return write_symbol(out, symbol, variables);
  }

  Value holds(Builder& out, const Values& inputs) const {
    const Value x = write(out, inputs)[0];
    if (x.shape().count() != 1) fail("a condition must have one element, but is {}", x.shape());
    return not_equal(reshape(x, {}), 0);
  }
};

// MXNet's loops have the rows first, and the states after them. Without a condition, the first
// `sequences` inputs are read item by item.
Values write_operator_loop(Builder& out, const Body& body, const Shape& state_variables,
                           const Dim& count, int sequences, const Body* condition,
                           const Values& given) {
  const auto with_states = [&](const Values& states) {
    Values inputs = given;
    for (int i = 0; i < state_variables.rank(); ++i)
      inputs[body.places[static_cast<int>(state_variables[i])]] = states[i];
    return inputs;
  };
  Values first_states;
  for (const std::int64_t variable : state_variables)
    first_states.push_back(given[body.places[static_cast<int>(variable)]]);
  const std::string scope = out.scope;
  const Value starts = condition != nullptr ? condition->holds(out, given) : Value();
  out.scope = scope;
  Values results =
      write_steps(out, count, starts, first_states, [&](Value index, const Values& states) {
        Values inputs = with_states(states);
        for (int i = 0; i < sequences; ++i) {
          const Value item = item_at(out, given[i], index);
          inputs[i] = reshape(item, ops::at_least_vector(item.shape()));
        }
        const Values outputs = body.write(out, inputs);
        const auto middle = outputs.end() - std::ssize(states);
        Step step = {{middle, outputs.end()}, {outputs.begin(), middle}};
        if (condition != nullptr) step.goes_on = condition->holds(out, with_states(step.states));
        return step;
      });
  std::ranges::rotate(results, results.begin() + state_variables.rank());
  return results;
}

Values write_foreach(Builder& out, const Symbol& symbol, const Attrs& attrs, const Values& given) {
  const Shape data = parse_shape(attrs.at("in_data_locs"));
  const Shape states = parse_shape(attrs.at("in_state_locs"));
  const Body body = {symbol,
                     graph::foreach_places(data, states, parse_shape(attrs.at("remain_locs")))};
  return write_operator_loop(out, body, states, given[0].shape().dim(0), data.rank(), nullptr,
                             given);
}

Values write_cond(Builder& out, const Body& condition, const Body& first, const Body& second,
                  const Values& inputs) {
  const std::string scope = out.scope;
  const std::string holds = out.full(condition.holds(out, inputs));
  const auto branch = [&](const Body& body, Values& results) {
    return out.subgraph([&] {
      results = body.write(out, inputs);
      out.scope = scope;
      for (const Value y : results) out.add_output(y, out.unique(scope + "/output"));
    });
  };
  Values results;
  Values others;
  const Attributes branches = {{"then_branch", branch(first, results)},
                               {"else_branch", branch(second, others)}};
  const Names names = out.add_node("If", {holds}, branches, static_cast<int>(results.size()));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i].shape() != others[i].shape()) {
      fail(ErrorKind::kNotImplemented,
           "a result is {} or {}, as a condition decides, but an export needs one shape",
           results[i].shape(), others[i].shape());
    }
    results[i] = out.value_for(results[i].type(), names[i]);
  }
  return results;
}

}  // namespace

Values write_control_flow(Builder& out, const ops::Call& call, const Values& inputs) {
  const Attrs attrs = ops::attrs_of(call);
  if (call.op->name == "_foreach") return write_foreach(out, call.subgraphs[0], attrs, inputs);
  const auto body_of = [&](int index, const char* places) {
    return Body{call.subgraphs[index], parse_shape(attrs.at(places))};
  };
  const Body condition = body_of(0, "cond_input_locs");
  if (call.op->name == "_cond")
    return write_cond(out, condition, body_of(1, "then_input_locs"), body_of(2, "else_input_locs"),
                      inputs);
  return write_operator_loop(out, body_of(1, "func_input_locs"),
                             parse_shape(attrs.at("func_var_locs")),
                             parse_integer(attrs.at("max_iterations")), 0, &condition, inputs);
}

Values write_loop(Builder& out, const ir::Loop& p, const Values& inputs) {
  using Gate = ir::Loop::Gate;
  const ir::LoopInputs given = loop_inputs(p, inputs);
  const Value starts = p.gate == Gate::kState ? given.states[0] : Value();
  Values results =
      write_steps(out, p.count, starts, given.states, [&](Value index, const Values& states) {
        if (p.is_reversed) index = size_value(index.graph(), p.count - 1, DType::kInt64) - index;
        Values operands = states;
        for (const Value sequence : given.sequences)
          operands.push_back(item_at(out, sequence, index));
        operands.insert(operands.end(), given.captured.begin(), given.captured.end());
        const Values outputs = starts ? inlined(*p.body, out.primitives, operands)
                                      : gated_step(p, out.primitives, operands);
        const auto middle = outputs.begin() + p.states;
        return Step{{outputs.begin(), middle}, {middle, outputs.end()}, outputs[0]};
      });
  for (std::size_t i = p.states; p.is_reversed && i < results.size(); ++i)
    results[i] = flip(results[i], 0);
  return results;
}

}  // namespace emmex::onnx
