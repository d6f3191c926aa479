// A branch is chosen now, and a loop is unrolled.

#include <algorithm>

#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

const Graph& body_of(NodeCall& s, std::string_view name) {
  return *s.attribute(name, Attribute::Kind::kGraph).graph;
}

Values branch(NodeCall& s) {
  const Graph& first = body_of(s, "then_branch");
  const Graph& second = body_of(s, "else_branch");
  return s.inline_graph(s.known_integer(s[0]) != 0 ? first : second, {});
}

// What a body gave at each pass for one output. Without a pass, only its declared type tells.
Value stacked(NodeCall& s, const Values& passes, const Port& port, std::int64_t axis) {
  if (!passes.empty()) return stack(passes, checked_axis(axis, passes[0].shape().followed_by({1})));
  if (port.dtype == DType::kUnknown || !port.shape.is_known())
    unsupported("a loop that never runs and doesn't declare its outputs' types");
  return ir::constant(
      s.graph(),
      {port.dtype, port.shape.with_inserted(checked_axis(axis, port.shape.followed_by({1})), 0)},
      0);
}

// Takes the new states from the results, from `first` on, and collects the rest.
void advance(const Values& results, std::size_t first, Values& states,
             std::vector<Values>& collected) {
  for (Value& state : states) state = results[first++];
  for (Values& passes : collected) passes.push_back(results[first++]);
}

std::size_t collected_count(const Graph& body, std::size_t others) {
  if (body.outputs.size() < others)
    fail("its body has {} outputs, but needs at least {}", body.outputs.size(), others);
  return body.outputs.size() - others;
}

Values loop(NodeCall& s) {
  const Graph& body = body_of(s, "body");
  const bool has_limit = static_cast<bool>(s.optional(0));
  const bool has_condition = static_cast<bool>(s.optional(1));
  const std::int64_t limit = has_limit ? s.known_integer(s[0]) : 0;
  Value condition = has_condition ? s[1] : s.scalar(1, DType::kBool);
  Values states = s.inputs(2);
  std::vector<Values> collected(collected_count(body, 1 + states.size()));
  for (std::int64_t pass = 0; !has_limit || pass < limit; ++pass) {
    if (has_condition && s.known_integer(condition) == 0) break;
    Values inputs = {s.scalar(static_cast<double>(pass), DType::kInt64), condition};
    inputs.insert(inputs.end(), states.begin(), states.end());
    const Values results = s.inline_graph(body, inputs);
    // Once the condition can't change, the number of passes that are left is known.
    if (!has_condition || results[0] == condition) {
      if (!has_limit) unsupported("a loop that never ends");
      s.interpreter().require_steps(limit - pass - 1, 1 + std::ssize(body.nodes));
    }
    condition = results[0];
    advance(results, 1, states, collected);
    // The next condition then starts from these, and not from the first pass.
    if (has_condition && condition != inputs[1] && !states.empty()) s.evaluate(states);
  }
  for (const Values& passes : collected)
    states.push_back(stacked(s, passes, body.outputs[1 + states.size()], 0));
  return states;
}

Values scan(NodeCall& s) {
  if (s.opset() < 9) unsupported("the Scan of opset 8");
  const Graph& body = body_of(s, "body");
  const std::int64_t count = s.integer("num_scan_inputs");
  if (count < 1 || count > s.input_count()) fail("num_scan_inputs is out of range");
  const auto item = [&](std::string_view name, std::size_t index) {
    const Shape items = s.integers(name, Shape());
    return std::cmp_less(index, items.rank()) ? items[static_cast<int>(index)] : 0;
  };
  Values states = s.inputs();
  Values sequences(states.end() - count, states.end());
  states.resize(states.size() - count);
  for (std::size_t i = 0; Value& sequence : sequences) {
    sequence = move_axis(sequence, checked_axis(item("scan_input_axes", i), sequence.shape()), 0);
    if (item("scan_input_directions", i++) != 0) sequence = flip(sequence, 0);
    if (sequence.shape()[0] != sequences[0].shape()[0]) fail("its sequences differ in length");
  }
  std::vector<Values> collected(collected_count(body, states.size()));
  s.interpreter().require_steps(sequences[0].shape()[0], 1 + std::ssize(body.nodes));
  for (std::int64_t pass = 0; pass < sequences[0].shape()[0]; ++pass) {
    Values inputs = states;
    for (const Value sequence : sequences) inputs.push_back(index_axis(sequence, 0, pass));
    advance(s.inline_graph(body, inputs), 0, states, collected);
  }
  for (std::size_t i = 0; Values& passes : collected) {
    if (item("scan_output_directions", i) != 0) std::ranges::reverse(passes);
    states.push_back(
        stacked(s, passes, body.outputs[states.size()], item("scan_output_axes", i++)));
  }
  return states;
}

}  // namespace

void add_control_flow(Lowerings& table) {
  table.insert({{"If", branch}, {"Loop", loop}, {"Scan", scan}});
}

}  // namespace emmex::onnx
