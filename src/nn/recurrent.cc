#include "nn/recurrent.h"

#include "ir/build.h"

namespace emmex::nn {
namespace {

using ir::Value;

Value clipped_cell(const Recurrent& p, Value cell) {
  if (p.clips_nan && p.cell_min) cell = where(is_nan(cell), *p.cell_min, cell);
  if (p.cell_min) cell = maximum(cell, *p.cell_min);
  return p.cell_max ? minimum(cell, *p.cell_max) : cell;
}

// The weights are transposed here, and `from_input` is their matmul with the input, with its bias.
RecurrentState advanced(const Recurrent& p, const RecurrentWeights& weights,
                        const RecurrentState& last, Value from_input) {
  const std::int64_t width = from_input.shape()[1] / static_cast<int>(p.cell);
  const auto gate = [&](Value gates, std::int64_t index) {
    return slice_axis(gates, 1, index * width, (index + 1) * width);
  };
  const auto limited = [&](Value x) {
    return p.gate_limit ? clamp(x, -*p.gate_limit, *p.gate_limit) : x;
  };
  const Value from_hidden = layer_matmul(last.hidden, weights.hidden) + weights.hidden_bias;
  if (p.cell == Recurrent::Cell::kPlain) return {p.candidate(limited(from_input + from_hidden))};
  const auto both = [&](int index) { return gate(from_input, index) + gate(from_hidden, index); };
  if (p.cell == Recurrent::Cell::kGru) {
    const Value reset = p.gate(limited(both(0)));
    const Value kept = p.resets_after_matmul
                           ? reset * gate(from_hidden, 2)
                           : layer_matmul(reset * last.hidden, gate(weights.hidden, 2)) +
                                 gate(weights.hidden_bias, 2);
    const Value fresh = p.candidate(limited(gate(from_input, 2) + kept));
    return {fresh + p.gate(limited(both(1))) * (last.hidden - fresh)};
  }
  const auto opened = [&](int index, int peephole, Value cell) {
    return p.gate(limited(weights.peepholes ? both(index) + gate(weights.peepholes, peephole) * cell
                                            : both(index)));
  };
  const Value cell = clipped_cell(p, opened(1, 1, last.cell) * last.cell +
                                         opened(0, 0, last.cell) * p.candidate(limited(both(2))));
  const Value hidden = opened(3, 2, cell) * p.output(cell);
  return {weights.projection ? layer_matmul(hidden, weights.projection) : hidden, cell};
}

}  // namespace

Value recurrent(Value x, const Recurrent& p, const RecurrentWeights& weights, RecurrentState& state,
                Value lengths) {
  const std::int64_t steps = x.shape()[0];
  const std::int64_t batch = x.shape()[1];
  RecurrentWeights transposed = weights;
  for (Value* matrix : {&transposed.input, &transposed.hidden, &transposed.projection}) {
    if (*matrix) *matrix = swap_last_axes(*matrix);
  }
  // One matmul serves the inputs of all steps.
  const Value from_inputs =
      layer_matmul(reshape(x, {steps * batch, x.shape()[2]}), transposed.input) +
      weights.input_bias;
  if (lengths) lengths = with_axis(cast(lengths, DType::kFloat32), 1);
  ir::Values outputs(steps);
  for (std::int64_t i = 0; i < steps; ++i) {
    const std::int64_t step = p.is_reversed ? steps - 1 - i : i;
    RecurrentState next = advanced(p, transposed, state,
                                   slice_axis(from_inputs, 0, step * batch, (step + 1) * batch));
    outputs[step] = next.hidden;
    if (lengths) {
      const Value is_valid = lengths > static_cast<double>(step);
      outputs[step] = where(is_valid, next.hidden, 0);
      next = {where(is_valid, next.hidden, state.hidden),
              next.cell ? where(is_valid, next.cell, state.cell) : Value()};
    }
    state = next;
  }
  return stack(outputs, 0);
}

}  // namespace emmex::nn
