// RNN, GRU and LSTM.

#include "nn/recurrent.h"

#include "emmex/ops/sequence.h"
#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

constexpr std::int64_t kMaxSteps = 20000;

using Cell = nn::Recurrent::Cell;

nn::Recurrent direction_of(NodeCall& s, Cell cell, std::size_t direction) {
  static const ByName<nn::Recurrent::Activation> known = {
      {"Relu", ir::relu}, {"Sigmoid", ir::sigmoid}, {"Tanh", ir::tanh}};
  nn::Recurrent layer = {.cell = cell};
  layer.resets_after_matmul = s.flag("linear_before_reset") || cell != Cell::kGru;
  if (s.has("clip")) layer.gate_limit = s.real("clip");
  if (!s.has("activations")) return layer;
  std::vector places = {&layer.candidate};
  if (cell != Cell::kPlain) places.insert(places.begin(), &layer.gate);
  if (cell == Cell::kLstm) places.push_back(&layer.output);
  const Names& names = s.attribute("activations", Attribute::Kind::kTexts).texts;
  if (names.size() < (direction + 1) * places.size()) fail("it names too few activations");
  for (std::size_t i = direction * places.size(); nn::Recurrent::Activation* place : places) {
    if (!known.contains(names[i])) unsupported(text("the activation '{}'", names[i]));
    *place = known.at(names[i++]);
  }
  return layer;
}

// The blocks of the first axis in another order.
Value with_gates(Value x, const std::vector<int>& order) {
  const std::int64_t width = x.shape()[0] / std::ssize(order);
  Values gates;
  for (const int gate : order) gates.push_back(slice_axis(x, 0, gate * width, (gate + 1) * width));
  return concatenate(gates, 0);
}

nn::RecurrentWeights weights_of(NodeCall& s, Cell cell, int direction) {
  const std::vector<int> order = cell == Cell::kLstm  ? std::vector{0, 2, 3, 1}
                                 : cell == Cell::kGru ? std::vector{1, 0, 2}
                                                      : std::vector{0};
  const auto own = [&](int input, int rank) {
    return index_axis(widened(s.with_rank(input, rank)), 0, direction);
  };
  const std::int64_t rows = s[1].shape()[1];
  const auto bias = [&](int half) {
    if (!s.optional(3)) return ir::constant(s.graph(), {widened(s[1]).dtype(), {1, rows}}, 0);
    return with_axis(with_gates(slice_axis(own(3, 2), 0, half * rows, (half + 1) * rows), order),
                     0);
  };
  const bool has_peepholes = cell == Cell::kLstm && s.optional(7);
  return {with_gates(own(1, 3), order),
          with_gates(own(2, 3), order),
          bias(0),
          bias(1),
          {},
          has_peepholes ? with_axis(with_gates(own(7, 2), {0, 2, 1}), 0) : Value()};
}

// Whether MXNet's RNN has these options.
bool is_ordinary(const nn::Recurrent& layer, const nn::RecurrentWeights& weights) {
  const nn::Recurrent usual;
  return layer.gate == usual.gate && layer.candidate == usual.candidate &&
         layer.output == usual.output && layer.resets_after_matmul && !layer.gate_limit &&
         !weights.peepholes;
}

// The outputs as (time, batch, directions * width), and the last states.
Values as_one_operator(NodeCall& s, Cell cell, Value x, const Values& states,
                       const std::vector<nn::RecurrentWeights>& weights) {
  Values parameters;
  for (const auto& own : weights)
    parameters.insert(parameters.end(), {flat(own.input), flat(own.hidden)});
  for (const auto& own : weights)
    parameters.insert(parameters.end(), {flat(own.input_bias), flat(own.hidden_bias)});
  Values inputs = {x, concatenate(parameters, 0)};
  inputs.insert(inputs.end(), states.begin(), states.end());
  const op::RnnMode plain = cell == Cell::kGru ? op::RnnMode::kGru : op::RnnMode::kRnnTanh;
  const op::RNN options = {.state_size = states[0].shape()[2],
                           .num_layers = 1,
                           .bidirectional = weights.size() == 2,
                           .mode = cell == Cell::kLstm ? op::RnnMode::kLstm : plain,
                           .state_outputs = true};
  return s.apply(ops::call_of(op::rnn, options, inputs.size()), inputs);
}

Values recurrent(NodeCall& s, Cell cell) {
  const bool is_batch_first = s.flag("layout");
  const auto swapped = [&](Value y) { return is_batch_first ? move_axis(y, 0, 1) : y; };
  const Value x = swapped(widened(s.with_rank(0, 3)));
  const std::int64_t width = s.with_rank(2, 3).shape()[2];
  const int way = s.choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = way == 2 ? 2 : 1;
  if (s.integer("hidden_size", width) != width ||
      s.with_rank(1, 3).shape()[1] != width * static_cast<int>(cell))
    fail("weights {} and {} don't suit its hidden size", s[1].shape(), s[2].shape());
  if (x.shape()[0] < 1 || x.shape()[0] > kMaxSteps)
    unsupported(text("a sequence of {} steps", x.shape()[0]));
  s.interpreter().spend_steps(x.shape()[0] * directions);
  if (s.flag("input_forget")) unsupported("input_forget");
  const Value lengths = s.optional(4) ? s.with_rank(4, 1) : Value();
  const Shape state_shape = {directions, x.shape()[1], width};
  Values states;
  for (int input = 5; input < (cell == Cell::kLstm ? 7 : 6); ++input) {
    states.push_back(s.optional(input) ? swapped(widened(s.with_rank(input, 3)))
                                       : ir::constant(s.graph(), {x.dtype(), state_shape}, 0));
  }
  std::vector<nn::Recurrent> layers;
  std::vector<nn::RecurrentWeights> weights;
  bool fits_operator = way != 1 && !lengths && x.shape().size() > 0 && width > 0;
  for (int i = 0; i < directions; ++i) {
    layers.emplace_back(direction_of(s, cell, i)).is_reversed = way == 1 || i == 1;
    fits_operator &= is_ordinary(layers[i], weights.emplace_back(weights_of(s, cell, i)));
  }

  Values results;
  if (fits_operator) {
    results = as_one_operator(s, cell, x, states, weights);
    const Shape by_direction = {x.shape()[0], x.shape()[1], directions, width};
    results[0] = move_axis(reshape(results[0], by_direction), 2, 1);
  } else {
    std::vector<Values> parts(1 + states.size());
    for (int i = 0; i < directions; ++i) {
      nn::RecurrentState state = {index_axis(states[0], 0, i)};
      if (cell == Cell::kLstm) state.cell = index_axis(states[1], 0, i);
      parts[0].push_back(nn::recurrent(x, layers[i], weights[i], state, lengths));
      parts[1].push_back(state.hidden);
      if (state.cell) parts[2].push_back(state.cell);
    }
    for (const Values& part : parts) results.push_back(stack(part, results.empty() ? 1 : 0));
  }
  for (Value& result : results) {
    const bool is_output = &result == results.data();
    result = cast(is_batch_first ? move_axis(result, is_output ? 2 : 1, 0) : result, s[0].dtype());
  }
  return results;
}

}  // namespace

void add_recurrent(Lowerings& table) {
  table.insert({{"GRU", [](NodeCall& s) { return recurrent(s, Cell::kGru); }},
                {"LSTM", [](NodeCall& s) { return recurrent(s, Cell::kLstm); }},
                {"RNN", [](NodeCall& s) { return recurrent(s, Cell::kPlain); }}});
}

}  // namespace emmex::onnx
