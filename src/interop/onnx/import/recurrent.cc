// RNN, GRU and LSTM.

#include "nn/recurrent.h"

#include "base/collections.h"
#include "emmex/ops/sequence.h"
#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

using Cell = nn::Recurrent::Cell;

nn::Recurrent direction_of(NodeCall& s, Cell cell, std::size_t direction) {
  using enum ir::Opcode;
  static const ByName<ir::Opcode> known = {{"Relu", kRelu}, {"Sigmoid", kSigmoid}, {"Tanh", kTanh}};
  nn::Recurrent layer = {.cell = cell, .inputs = s[0].shape()[2], .width = s[2].shape()[2]};
  layer.has_peepholes = cell == Cell::kLstm && s.optional(7);
  layer.resets_after_matmul = s.flag("linear_before_reset") || cell != Cell::kGru;
  if (s.has("clip")) layer.gate_limit = s.real("clip");
  if (!s.has("activations")) return layer;
  std::vector places = {&layer.candidate};
  if (cell != Cell::kPlain) places.insert(places.begin(), &layer.gate);
  if (cell == Cell::kLstm) places.push_back(&layer.output);
  const Names& names = s.attribute("activations", Attribute::Kind::kTexts).texts;
  if (names.size() < (direction + 1) * places.size()) fail("it names too few activations");
  for (std::size_t i = direction * places.size(); ir::Opcode* place : places) {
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

// Those directions' weights, in the primitive's order.
Value parameters_of(NodeCall& s, const nn::Recurrent& layer, int first) {
  const std::vector<int> order = layer.cell == Cell::kLstm  ? std::vector{0, 2, 3, 1}
                                 : layer.cell == Cell::kGru ? std::vector{1, 0, 2}
                                                            : std::vector{0};
  const std::int64_t rows = layer.gate_width();
  Values matrices;
  Values biases;
  Values peepholes;
  for (int direction = first; direction < first + layer.directions; ++direction) {
    const auto own = [&](int input, const Shape& shape) {
      if (s.with_rank(input, shape.rank() + 1).shape().without(0) != shape)
        fail("input {} is {}, but needs {} for each direction", input, s[input].shape(), shape);
      return index_axis(widened(s[input]), 0, direction);
    };
    matrices.push_back(flat(with_gates(own(1, {rows, layer.inputs}), order)));
    matrices.push_back(flat(with_gates(own(2, {rows, layer.width}), order)));
    const Value both = s.optional(3)
                           ? own(3, {2 * rows})
                           : ir::constant(s.graph(), {matrices[0].dtype(), {2 * rows}}, 0);
    for (const std::int64_t begin : {std::int64_t{0}, rows})
      biases.push_back(with_gates(slice_axis(both, 0, begin, begin + rows), order));
    if (layer.has_peepholes) peepholes.push_back(with_gates(own(7, {3 * layer.width}), {0, 2, 1}));
  }
  for (const Values& more : {biases, peepholes})
    matrices.insert(matrices.end(), more.begin(), more.end());
  return concatenate(matrices, 0);
}

// As MXNet's operator if that has the options, which an export then keeps.
Values run_layer(NodeCall& s, const nn::Recurrent& layer, Value x, Value parameters,
                 const Values& states, Value lengths) {
  if (!layer.is_ordinary() || layer.is_reversed || !layer.resets_after_matmul || lengths ||
      x.shape().is_empty() || layer.width == 0)
    return nn::recurrent(x, layer, parameters, states, lengths);
  Values inputs = {x, parameters};
  inputs.insert(inputs.end(), states.begin(), states.end());
  using enum op::RnnMode;
  const op::RnnMode plain = layer.candidate == ir::Opcode::kRelu ? kRnnRelu : kRnnTanh;
  const op::RNN options = {
      .state_size = layer.width,
      .num_layers = 1,
      .bidirectional = layer.directions == 2,
      .mode = layer.cell == Cell::kLstm ? kLstm : (layer.cell == Cell::kGru ? kGru : plain),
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
  if (x.dim(0) < 1) unsupported("a sequence of 0 steps");
  if (s.flag("input_forget")) unsupported("input_forget");
  const Value lengths = s.optional(4) ? s.with_rank(4, 1) : Value();
  const Shape state_shape = {directions, x.dim(1), width};
  Values states;
  for (int input = 5; input < (cell == Cell::kLstm ? 7 : 6); ++input) {
    states.push_back(s.optional(input) ? swapped(widened(s.with_rank(input, 3)))
                                       : ir::constant(s.graph(), {x.dtype(), state_shape}, 0));
  }
  nn::Recurrent layer = direction_of(s, cell, 0);
  Values results;
  if (way != 2 || layer == direction_of(s, cell, 1)) {
    layer.directions = directions;
    layer.is_reversed = way == 1;
    results = run_layer(s, layer, x, parameters_of(s, layer, 0), states, lengths);
  } else {
    // The directions differ in their activations.
    for (int i = 0; i < directions; ++i) {
      layer = direction_of(s, cell, i);
      layer.is_reversed = i == 1;
      const Values own =
          map_to_vector(states, [&](Value state) { return slice_axis(state, 0, i, i + 1); });
      Values found = nn::recurrent(x, layer, parameters_of(s, layer, i), own, lengths);
      for (std::size_t j = 0; j < results.size(); ++j)
        found[j] = ir::concatenate({results[j], found[j]}, j == 0 ? 2 : 0);
      results = std::move(found);
    }
  }
  results[0] = move_axis(reshape(results[0], {x.dim(0), x.dim(1), directions, width}), 2, 1);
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
