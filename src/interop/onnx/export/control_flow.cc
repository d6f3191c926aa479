// Exports loops and branches. MXNet's loops have a maximum length, so they are unrolled. For a
// condition, both results are computed and one is selected.

#include <algorithm>

#include "base/parse.h"
#include "graph/node.h"
#include "interop/onnx/export/builder.h"
#include "ir/build.h"
#include "ir/math.h"
#include "ops/inference.h"

namespace emmex::onnx {
namespace {

using ir::Value;
using ir::Values;

constexpr std::int64_t kMaxUnrolledNodes = 100'000;

// A subgraph, with the place of each of its variables among the operator's inputs.
struct Body {
  const Symbol& symbol;
  Shape places;

  Values write(Builder& out, const Values& inputs) const {
    out.unrolled_nodes += std::ssize(graph::NodeOrder(symbol).nodes());
    if (out.unrolled_nodes > kMaxUnrolledNodes)
      fail(ErrorKind::kNotImplemented, "unrolled for ONNX, its loops have more than {} nodes",
           kMaxUnrolledNodes);
    Values variables;
    for (const std::int64_t place : places) variables.push_back(inputs[place]);
    return write_symbol(out, symbol, variables);
  }

  Value holds(Builder& out, const Values& inputs) const {
    const Value x = write(out, inputs)[0];
    if (x.shape().size() != 1) fail("a condition must have one element, but is {}", x.shape());
    return not_equal(reshape(x, {}), 0);
  }
};

Value chosen(Value condition, Value first, Value second) {
  if (first.shape() != second.shape()) {
    fail(ErrorKind::kNotImplemented,
         "a result is {} or {}, as a condition decides, but an export needs one shape",
         first.shape(), second.shape());
  }
  return where(condition, first, second);
}

// The stacked outputs come first, and the last states after them.
class Loop {
 public:
  Loop(const Body& body, const Shape& state_variables, std::int64_t length)
      : body_(body), rows_(body.symbol.output_count() - state_variables.rank()) {
    if (length == 0) fail(ErrorKind::kNotImplemented, "a loop of no steps can't be exported");
    for (const std::int64_t variable : state_variables)
      state_places_.push_back(body.places[static_cast<int>(variable)]);
  }

  /// Puts the new states among the inputs. `is_running` may be no value, which stands for true.
  void step(Builder& out, Values& inputs, Value is_running) {
    const Values results = body_.write(out, inputs);
    auto result = results.begin();
    for (Values& rows : rows_)
      rows.push_back(is_running ? where(is_running, *result++, 0) : *result++);
    for (const std::int64_t place : state_places_)
      inputs[place] = is_running ? chosen(is_running, *result++, inputs[place]) : *result++;
  }

  Values results(const Values& inputs) const {
    Values all;
    for (const Values& rows : rows_) all.push_back(stack(rows, 0));
    for (const std::int64_t place : state_places_) all.push_back(inputs[place]);
    return all;
  }

 private:
  const Body& body_;
  std::vector<Values> rows_;
  Integers state_places_;
};

Values write_foreach(Builder& out, const Symbol& symbol, const Attrs& attrs, const Values& given) {
  const Shape data = parse_shape(attrs.at("in_data_locs"));
  const Shape states = parse_shape(attrs.at("in_state_locs"));
  Body body = {symbol, Shape::filled(static_cast<int>(given.size()), 0)};
  for (int place = 0; const std::int64_t variable :
                      data.followed_by(states).followed_by(parse_shape(attrs.at("remain_locs"))))
    body.places[static_cast<int>(variable)] = place++;
  const std::int64_t length = given[0].shape()[0];
  Loop loop(body, states, length);
  Values inputs = given;
  for (std::int64_t step = 0; step < length; ++step) {
    for (int i = 0; i < data.rank(); ++i) {
      const Value item = index_axis(given[i], 0, step);
      inputs[i] = reshape(item, ops::at_least_vector(item.shape()));
    }
    loop.step(out, inputs, {});
  }
  return loop.results(inputs);
}

}  // namespace

Values write_control_flow(Builder& out, const ops::Call& call, Values inputs) {
  const Attrs attrs = ops::attrs_of(call);
  if (call.op->name == "_foreach") return write_foreach(out, call.subgraphs[0], attrs, inputs);
  const auto body_of = [&](int index, const char* places) {
    return Body{call.subgraphs[index], parse_shape(attrs.at(places))};
  };
  const Body condition = body_of(0, "cond_input_locs");
  if (call.op->name == "_cond") {
    const Value holds = condition.holds(out, inputs);
    Values results = body_of(1, "then_input_locs").write(out, inputs);
    for (auto result = results.begin();
         const Value other : body_of(2, "else_input_locs").write(out, inputs)) {
      *result = chosen(holds, *result, other);
      ++result;
    }
    return results;
  }
  const Body body = body_of(1, "func_input_locs");
  const std::int64_t length = parse_integer(attrs.at("max_iterations"));
  Loop loop(body, parse_shape(attrs.at("func_var_locs")), length);
  // Once the condition fails, the states stay as they are, and so it fails ever after.
  for (std::int64_t step = 0; step < length; ++step)
    loop.step(out, inputs, condition.holds(out, inputs));
  return loop.results(inputs);
}

}  // namespace emmex::onnx
