#include "ir/recurrent.h"

#include "base/error.h"
#include "ir/build.h"
#include "ir/loop.h"
#include "ir/math.h"

namespace emmex::ir {
namespace {

using Cell = Recurrent::Cell;

Value block_of(Value parameters, const WeightBlock& block) {
  return reshape(slice_axis(parameters, 0, block.offset, block.offset + block.size()),
                 {block.rows, block.columns});
}

Value times(const Recurrent& p, Value a, Value b) {
  return ir::apply(MatMul{.allows_tf32 = p.allows_tf32}, {a, b});
}

Value as_rows(Value x) { return reshape(x, {x.dim(0) * x.dim(1), x.dim(2)}); }

Value clipped_cell(const Recurrent& p, Value cell) {
  if (p.clips_nan && p.cell_min) cell = where(is_nan(cell), *p.cell_min, cell);
  if (p.cell_min) cell = maximum(cell, *p.cell_min);
  return p.cell_max ? minimum(cell, *p.cell_max) : cell;
}

// The next states. `from_input` is the matmul of the step's input, with its bias.
Values advanced(const Recurrent& p, const Values& weights, const Values& last, Value from_input) {
  const Value hidden_weight = weights[0];
  const Value hidden_bias = weights[1];
  const Value projection = weights[2];
  const Value peepholes = weights[3];
  const auto gate = [&](Value gates, std::int64_t index) {
    return slice_axis(gates, 1, index * p.width, (index + 1) * p.width);
  };
  const auto activated = [&](Opcode op, Value x) {
    return map(op, {p.gate_limit ? clamp(x, -*p.gate_limit, *p.gate_limit) : x});
  };
  const Value from_hidden = times(p, last[0], hidden_weight) + hidden_bias;
  if (p.cell == Cell::kPlain) return {activated(p.candidate, from_input + from_hidden)};
  const auto both = [&](int index) { return gate(from_input, index) + gate(from_hidden, index); };
  if (p.cell == Cell::kGru) {
    const Value reset = activated(p.gate, both(0));
    const Value kept = p.resets_after_matmul ? reset * gate(from_hidden, 2)
                                             : times(p, reset * last[0], gate(hidden_weight, 2)) +
                                                   gate(hidden_bias, 2);
    const Value fresh = activated(p.candidate, gate(from_input, 2) + kept);
    return {fresh + activated(p.gate, both(1)) * (last[0] - fresh)};
  }
  const auto opened = [&](int index, int peephole, Value cell) {
    return activated(
        p.gate, p.has_peepholes ? both(index) + gate(peepholes, peephole) * cell : both(index));
  };
  const Value cell = clipped_cell(
      p, opened(1, 1, last[1]) * last[1] + opened(0, 0, last[1]) * activated(p.candidate, both(2)));
  const Value hidden = opened(3, 2, cell) * map(p.output, {cell});
  return {p.projection > 0 ? times(p, hidden, projection) : hidden, cell};
}

LoopResults one_direction(const Recurrent& p, const Values& in, int direction) {
  const Value x = in[Recurrent::kData];
  const RecurrentWeights places = weights_of(p, direction);
  const auto block = [&](const WeightBlock& place) {
    return block_of(in[Recurrent::kParameters], place);
  };
  // One matmul serves the inputs of all steps.
  const Value from_inputs =
      times(p, as_rows(x), swap_last_axes(block(places.input))) + block(places.input_bias);
  LoopInputs given = {
      .sequences = {reshape(from_inputs, x.shape().with(2, p.gate_width()))},
      .captured = {swap_last_axes(block(places.hidden)), block(places.hidden_bias),
                   swap_last_axes(block(places.projection)), block(places.peepholes)}};
  for (int i = 0; i < p.state_count(); ++i)
    given.states.push_back(index_axis(in[Recurrent::kStates + i], 0, direction));
  if (p.has_lengths) {
    given.sequences.push_back(positions(x.graph(), x.shape(), 0, DType::kInt64) <
                              along_axis(in.back(), 1, 3));
  }
  return loop(given, {x.dim(0), p.runs_backwards(direction)}, [&](const LoopInputs& step) {
    LoopResults next = {advanced(p, step.captured, step.states, step.sequences[0])};
    next.rows = {next.states[0]};
    if (!p.has_lengths) return next;
    const Value is_valid = step.sequences[1];
    next.rows[0] = where(is_valid, next.rows[0], 0);
    for (int i = 0; i < p.state_count(); ++i)
      next.states[i] = where(is_valid, next.states[i], step.states[i]);
    return next;
  });
}

}  // namespace

RecurrentWeights weights_of(const Recurrent& p, int direction) {
  RecurrentWeights own = {{0, p.gate_width(), p.inputs}, {0, p.gate_width(), p.outputs()},
                          {0, p.projection, p.width},    {0, 1, p.gate_width()},
                          {0, 1, p.gate_width()},        {0, p.has_peepholes ? 1 : 0, 3 * p.width}};
  std::int64_t start = 0;
  const auto lay_out = [&](std::initializer_list<WeightBlock*> blocks) {
    std::int64_t size = 0;
    for (const WeightBlock* block : blocks) size += block->size();
    for (std::int64_t offset = start + (direction * size); WeightBlock* block : blocks)
      block->offset = std::exchange(offset, offset + block->size());
    start += p.directions * size;
  };
  lay_out({&own.input, &own.hidden, &own.projection});
  lay_out({&own.input_bias, &own.hidden_bias});
  lay_out({&own.peepholes});
  return own;
}

std::int64_t parameter_count(const Recurrent& p) {
  const WeightBlock last = weights_of(p, p.directions - 1).peepholes;
  return last.offset + last.size();
}

std::int64_t kept_vectors(const Recurrent& p) {
  return static_cast<int>(p.cell) + (p.cell == Cell::kPlain ? 0 : 1) + (p.projection > 0 ? 1 : 0);
}

std::vector<Type> recurrent_types(const Recurrent& p, const Values& in) {
  const bool is_gradient = p.role == Recurrent::Role::kGradient;
  const Value x = in[Recurrent::kData];
  expect(x.rank() == 3 && is_floating(x.dtype()),
         "a recurrent layer's data is floating-point, and has 3 axes");
  const auto of_steps = [&](std::int64_t width) {
    return Type{x.dtype(), {p.directions, x.dim(0), x.dim(1), width}};
  };
  const Type sequence = {x.dtype(), x.shape().with(2, p.directions * p.outputs())};
  std::vector<Type> needed = {is_gradient ? sequence : Type{x.dtype(), x.shape().with(2, p.inputs)},
                              {x.dtype(), {parameter_count(p)}}};
  std::vector<Type> results = {is_gradient ? of_steps(p.gate_width()) : sequence};
  for (int i = 0; i < p.state_count(); ++i) {
    needed.push_back({x.dtype(), {p.directions, x.dim(1), i == 0 ? p.outputs() : p.width}});
    results.push_back(needed.back());
  }
  if (p.role != Recurrent::Role::kForward) {
    std::vector<Type>& kept = is_gradient ? needed : results;
    kept.insert(kept.end(), {of_steps(kept_vectors(p) * p.width), of_steps(p.outputs())});
  }
  if (is_gradient)
    results.push_back(of_steps(p.cell == Cell::kGru ? p.gate_width() : p.projection));
  if (p.has_lengths) needed.push_back({DType::kInt64, {x.dim(1)}});
  expect(needed.size() == in.size(), "a recurrent layer has its operands");
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (in[i].type() != needed[i])
      fail("a recurrent layer's operand is {} {}, but must be {} {}", in[i].dtype(), in[i].shape(),
           needed[i].dtype, needed[i].shape);
  }
  return results;
}

Values recurrent_gradients(const Recurrent& p, const Values& in, const Values& results,
                           const Values& gradients) {
  const auto given = [&](int i) { return gradients[i] ? gradients[i] : zeros_like(results[i]); };
  const Value x = in[Recurrent::kData];
  const Value parameters = in[Recurrent::kParameters];
  const Value kept = results.end()[-2];
  const Value last_hidden = results.back();
  Values operands = {given(0), parameters};
  for (int i = 1; i <= p.state_count(); ++i) operands.push_back(given(i));
  operands.insert(operands.end(), {kept, last_hidden});
  if (p.has_lengths) operands.push_back(in.back());
  Recurrent backward = p;
  backward.role = Recurrent::Role::kGradient;
  const Values found = x.graph().add_node(backward, operands);

  Value by_data;
  Values matrices;
  Values biases;
  for (int direction = 0; direction < p.directions; ++direction) {
    const auto own = [&](Value all) { return as_rows(index_axis(all, 0, direction)); };
    const auto outer = [&](Value a, Value b) { return flat(times(p, swap_last_axes(a), b)); };
    const Value by_input = own(found[0]);
    const Value by_hidden = p.cell == Cell::kGru ? own(found.back()) : by_input;
    const Value term = times(p, by_input, block_of(parameters, weights_of(p, direction).input));
    by_data = by_data ? by_data + term : term;
    matrices.insert(matrices.end(),
                    {outer(by_input, as_rows(x)), outer(by_hidden, own(last_hidden))});
    if (p.projection > 0) {
      const Value all = own(kept);
      matrices.push_back(
          outer(own(found.back()), slice_axis(all, 1, all.dim(1) - p.width, all.dim(1))));
    }
    biases.insert(biases.end(), {flat(sum(by_input, {0})), flat(sum(by_hidden, {0}))});
  }
  matrices.insert(matrices.end(), biases.begin(), biases.end());
  Values leaving = {reshape(by_data, x.shape()), concatenate(matrices, 0)};
  leaving.insert(leaving.end(), found.begin() + 1, found.end() - 1);
  return leaving;
}

Values recurrent_as_loops(const Recurrent& p, const Values& inputs) {
  expect(p.role == Recurrent::Role::kForward,
         "only a back end with their kernels gets other roles");
  std::vector<Values> parts(1 + p.state_count());
  for (int direction = 0; direction < p.directions; ++direction) {
    const LoopResults found = one_direction(p, inputs, direction);
    parts[0].push_back(found.rows[0]);
    for (int i = 0; i < p.state_count(); ++i) parts[1 + i].push_back(found.states[i]);
  }
  Values results = {p.directions == 1 ? parts[0][0] : concatenate(parts[0], 2)};
  for (int i = 1; i <= p.state_count(); ++i) results.push_back(stack(parts[i], 0));
  return results;
}

}  // namespace emmex::ir
