// A branch is chosen now. A loop becomes the Loop primitive, unless its passes differ in their
// shapes or its condition depends on data: then it goes pass by pass.

#include <algorithm>

#include "base/collections.h"
#include "interop/onnx/import/node_call.h"
#include "ir/loop.h"
#include "ops/lowering.h"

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
Value stacked(NodeCall& s, const Values& passes, const Port& port) {
  if (!passes.empty()) return stack(passes, 0);
  if (port.dtype == DType::kUnknown || !port.shape.is_known())
    unsupported("a loop that never runs and doesn't declare its outputs' types");
  return ir::constant(s.graph(), {port.dtype, port.shape.with_inserted(0, 0)}, 0);
}

std::size_t collected_count(const Graph& body, std::size_t others) {
  if (body.outputs.size() < others)
    fail("its body has {} outputs, but needs at least {}", body.outputs.size(), others);
  return body.outputs.size() - others;
}

// From the states and the items to the next states and the rows.
using Pass = FunctionRef<Proxies(const Proxies&)>;

// Traces one pass. What depends on neither the states nor the items is computed once, outside.
Values as_primitive(NodeCall& s, ir::LoopInputs given, const Dim& count, Pass pass) {
  Proxies inner;
  for (const Value x : given.states) inner.push_back(Proxy::placeholder(x.type()));
  for (const Value x : given.sequences)
    inner.push_back(Proxy::placeholder({x.dtype(), x.shape().without(0)}));
  const Proxies outputs = pass(inner);
  for (std::size_t i = 0; i < given.states.size(); ++i) {
    if (outputs[i].type() != inner[i].type()) s.interpreter().need_data();
  }
  // The values of the body: first its inputs, and then the results of its operations.
  std::unordered_map<const Proxy::Slot*, std::size_t> numbers;
  for (const Proxy& x : inner) numbers.emplace(&x.slot(), numbers.size());
  std::set<const tracer::Operation*> varying;
  const auto varies = [&](const Proxy& x) { return varying.contains(x.slot().producer.get()); };
  const auto capture = [&](const Proxy& x) {
    if (!varies(x) && numbers.emplace(&x.slot(), numbers.size()).second)
      given.captured.push_back(s.value_of(x));
  };
  const tracer::Work work(outputs);
  for (const auto& operation : work.operations()) {
    if (std::ranges::none_of(operation->inputs, [&](const Proxy& x) {
          return varies(x) || std::ranges::count(inner, x) > 0;
        }))
      continue;
    varying.insert(operation.get());
    std::ranges::for_each(operation->inputs, capture);
  }
  std::ranges::for_each(outputs, capture);
  ir::LoopResults results = ir::loop(given, {count}, [&](const ir::LoopInputs& step) {
    ir::Graph& body = (step.states.empty() ? step.sequences : step.states)[0].graph();
    std::unordered_map<const tracer::Operation*, Values> computed;
    const auto value_of = [&](const Proxy& x) {
      return varies(x) ? computed.at(x.slot().producer.get())[x.slot().output]
                       : body.inputs()[numbers.at(&x.slot())];
    };
    ops::Environment environment(body, /*training=*/false, /*feeds_scalars=*/false);
    for (const auto& operation : work.operations()) {
      if (!varying.contains(operation.get())) continue;
      computed[operation.get()] =
          ops::lower(operation->call, operation->origin ? *operation->origin : *s.graph().origin,
                     environment, map_to_vector(operation->inputs, value_of))
              .outputs;
    }
    const Values all = map_to_vector(outputs, value_of);
    const auto first_row = all.begin() + std::ssize(step.states);
    return ir::LoopResults{{all.begin(), first_row}, {first_row, all.end()}};
  });
  results.states.insert(results.states.end(), results.rows.begin(), results.rows.end());
  return results.states;
}

// An export has no data to fall back on, so it traces each pass.
Values whole_or_by_passes(NodeCall& s, FunctionRef<Values()> whole,
                          FunctionRef<Values()> by_passes) {
  const Interpreter::Mode mode = s.interpreter().mode();
  try {
    if (mode != Interpreter::Mode::kEager) return whole();
  } catch (const NeedsData&) {
    if (mode == Interpreter::Mode::kLowering) throw;
  }
  return by_passes();
}

// Takes the new states from the results, from `first` on, and collects the rest.
void advance(const Values& results, std::size_t first, Values& states,
             std::vector<Values>& collected) {
  for (Value& state : states) state = results[first++];
  for (Values& passes : collected) passes.push_back(results[first++]);
}

Values counted_loop(NodeCall& s, const Graph& body) {
  // More passes would be refused one by one.
  constexpr std::int64_t kMostPasses = std::int64_t{1} << 24;
  Interpreter& interpreter = s.interpreter();
  if (!s.optional(0) || s.known_integer(s[0]) > kMostPasses) interpreter.need_data();
  const Dim count = s.optional(1) && s.known_integer(s[1]) == 0 ? 0 : max(s.known_integer(s[0]), 0);
  const Proxy condition = s.proxies_of({s.constant(NDArray::full({}, 1, DType::kBool))})[0];
  return as_primitive(s, {s.inputs(2), {iota(s.graph(), count)}}, count, [&](const Proxies& inner) {
    Proxies inputs = {inner.back(), condition};
    inputs.insert(inputs.end(), inner.begin(), inner.end() - 1);
    const Proxies outputs = interpreter.inline_graph(body, inputs);
    if (s.optional(1) && interpreter.elements(outputs[0]) != Elements{1}) interpreter.need_data();
    return Proxies(outputs.begin() + 1, outputs.end());
  });
}

Values loop_by_passes(NodeCall& s, const Graph& body) {
  const bool has_limit = static_cast<bool>(s.optional(0));
  const bool has_condition = static_cast<bool>(s.optional(1));
  const std::int64_t limit = has_limit ? s.known_integer(s[0]).pinned() : 0;
  Value condition = has_condition ? s[1] : s.scalar(1, DType::kBool);
  Values states = s.inputs(2);
  std::vector<Values> collected(collected_count(body, 1 + states.size()));
  for (std::int64_t pass = 0; !has_limit || pass < limit; ++pass) {
    if (has_condition && s.known_integer(condition) == 0) break;
    Values inputs = {s.result(NDArray::from({}, Integers{pass})), condition};
    inputs.insert(inputs.end(), states.begin(), states.end());
    const Values results = s.inline_graph(body, inputs);
    // Once the condition can't change, the number of passes that are left is known.
    if (!has_condition || body.outputs[0].name == body.inputs[1].name || results[0] == condition) {
      if (!has_limit) unsupported("a loop that never ends");
      s.interpreter().require_steps(limit - pass - 1, 1 + std::ssize(body.nodes));
    }
    condition = results[0];
    advance(results, 1, states, collected);
  }
  for (const Values& passes : collected)
    states.push_back(stacked(s, passes, body.outputs[1 + states.size()]));
  return states;
}

Values loop(NodeCall& s) {
  const Graph& body = body_of(s, "body");
  collected_count(body, std::max(s.input_count(), 2) - 1);
  return whole_or_by_passes(
      s, [&] { return counted_loop(s, body); }, [&] { return loop_by_passes(s, body); });
}

Values scan_by_passes(NodeCall& s, const Graph& body, Values states, const Values& sequences) {
  std::vector<Values> collected(collected_count(body, states.size()));
  s.interpreter().require_steps(sequences[0].shape()[0], 1 + std::ssize(body.nodes));
  for (std::int64_t pass = 0; pass < sequences[0].shape()[0]; ++pass) {
    Values inputs = states;
    for (const Value sequence : sequences) {
      const Value index = s.result(NDArray::from({1}, Integers{pass}));
      inputs.push_back(reshape(take(sequence, index, 0), sequence.shape().without(0)));
    }
    advance(s.inline_graph(body, inputs), 0, states, collected);
  }
  for (const Values& passes : collected)
    states.push_back(stacked(s, passes, body.outputs[states.size()]));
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
    if (sequence.dim(0) != sequences[0].dim(0)) fail("its sequences differ in length");
  }
  collected_count(body, states.size());
  const auto pass = [&](const Proxies& inner) { return s.interpreter().inline_graph(body, inner); };
  Values results = whole_or_by_passes(
      s, [&] { return as_primitive(s, {states, sequences}, sequences[0].dim(0), pass); },
      [&] { return scan_by_passes(s, body, states, sequences); });
  for (std::size_t i = 0; i + states.size() < results.size(); ++i) {
    Value& rows = results[states.size() + i];
    if (item("scan_output_directions", i) != 0) rows = flip(rows, 0);
    rows = move_axis(rows, 0, checked_axis(item("scan_output_axes", i), rows.shape()));
  }
  return results;
}

}  // namespace

void add_control_flow(Lowerings& table) {
  table.insert({{"If", branch}, {"Loop", loop}, {"Scan", scan}});
}

}  // namespace emmex::onnx
