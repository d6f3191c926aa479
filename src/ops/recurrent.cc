// MXNet's RNN: a stack of recurrent layers whose weights lie in one vector.

#include "nn/recurrent.h"

#include "backend/routines.h"
#include "emmex/ops/sequence.h"
#include "ops/limits.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::RNN;
using op::RnnMode;

constexpr int kState = 2;
constexpr int kCell = 3;

bool is_lstm(const RNN& p) { return p.mode == RnnMode::kLstm; }
std::int64_t directions(const RNN& p) { return p.bidirectional ? 2 : 1; }
std::int64_t output_size(const RNN& p) { return p.projection_size.value_or(p.state_size); }
std::int64_t gate_rows(const RNN& p) {
  return p.state_size * (is_lstm(p) ? 4 : p.mode == RnnMode::kGru ? 3 : 1);
}

// The number of weights in one direction of a layer with that many inputs.
std::int64_t rnn_weight_count(const RNN& p, std::int64_t inputs) {
  return Shape{gate_rows(p), inputs + output_size(p)}.size() +
         p.projection_size.value_or(0) * p.state_size;
}

std::int64_t all_weights(const RNN& p, std::int64_t inputs) {
  return directions(p) *
         (rnn_weight_count(p, inputs) +
          Shape{p.num_layers - 1, rnn_weight_count(p, directions(p) * output_size(p))}.size());
}

Outputs rnn_outputs(const RNN& p) {
  Outputs outputs = {{"output"}};
  if (p.state_outputs) outputs.push_back({"state_output"});
  if (p.state_outputs && is_lstm(p)) outputs.push_back({"statecell_output"});
  return outputs;
}

void infer_rnn(const RNN& p, Shapes& s) {
  if (!is_lstm(p) && (p.projection_size || p.lstm_state_clip_min || p.lstm_state_clip_max))
    fail("only an LSTM has a projection or clips its state");
  if (!s[0].has_rank()) return;
  const Shape data = s.with_rank(0, 3);
  const std::int64_t cells = p.num_layers * directions(p);
  if (data[2] >= 0) s.unify(1, {all_weights(p, data[2]) + 2 * cells * gate_rows(p)});
  s.unify(kState, {cells, data[1], output_size(p)});
  if (is_lstm(p)) s.unify(kCell, {cells, data[1], p.state_size});
  if (p.use_sequence_length) s.unify("sequence_length", {data[1]});
  s.unify(s.output(), {data[0], data[1], directions(p) * output_size(p)});
  for (int i = 1; s.output(i) < s.port_count(); ++i) s.equate(kState + i - 1, s.output(i));
}

void rnn_types(const RNN& p, Types& t) {
  t.equate(ir::other_axes(t.port_count(),
                          p.use_sequence_length ? ir::Axes{t.input_count() - 1} : ir::Axes{}));
  check_floating(t, 0);
}

// Takes consecutive pieces of the parameters.
class Reader {
 public:
  Reader(Value parameters, std::int64_t position) : parameters_(parameters), position_(position) {}

  Value next(const Shape& shape) {
    const std::int64_t begin = std::exchange(position_, position_ + shape.size());
    return reshape(slice_axis(parameters_, 0, begin, position_), shape);
  }

 private:
  Value parameters_;
  std::int64_t position_;
};

nn::Recurrent layer_of(const RNN& p, bool is_reversed) {
  using enum nn::Recurrent::Cell;
  return {.cell = is_lstm(p) ? kLstm : (p.mode == RnnMode::kGru ? kGru : kPlain),
          .is_reversed = is_reversed,
          .candidate = p.mode == RnnMode::kRnnRelu ? ir::relu : ir::tanh,
          .cell_min = p.lstm_state_clip_min,
          .cell_max = p.lstm_state_clip_max,
          .clips_nan = p.lstm_state_clip_nan};
}

// `between_layers` is the dropout.
Values unrolled(const RNN& p, const Values& in, FunctionRef<Value(Value)> between_layers) {
  check_unrolled(Shape{in[0].shape()[0], p.num_layers, directions(p)}.size(),
                 "steps in all layers");
  Value x = widened(in[0]);
  const Value parameters = widened(in[1]);
  Reader weights(parameters, 0);
  Reader biases(parameters, all_weights(p, x.shape()[2]));
  const Value lengths = p.use_sequence_length ? in.back() : Value();
  Values hiddens;
  Values cells;
  for (std::int64_t layer = 0; layer < p.num_layers; ++layer) {
    if (layer > 0) x = between_layers(x);
    Values halves;
    for (std::int64_t direction = 0; direction < directions(p); ++direction) {
      const auto initial = [&](int input) {
        return index_axis(widened(in[input]), 0, std::ssize(hiddens));
      };
      nn::RecurrentState state = {initial(kState), is_lstm(p) ? initial(kCell) : Value()};
      const nn::RecurrentWeights own = {
          weights.next({gate_rows(p), x.shape()[2]}), weights.next({gate_rows(p), output_size(p)}),
          biases.next({1, gate_rows(p)}), biases.next({1, gate_rows(p)}),
          p.projection_size ? weights.next({output_size(p), p.state_size}) : Value()};
      halves.push_back(nn::recurrent(x, layer_of(p, direction == 1), own, state, lengths));
      hiddens.push_back(state.hidden);
      cells.push_back(state.cell);
    }
    x = p.bidirectional ? concatenate(halves, 2) : halves[0];
  }
  Values outputs = {x, stack(hiddens, 0)};
  if (is_lstm(p)) outputs.push_back(stack(cells, 0));
  for (Value& output : outputs) output = cast(output, in[0].dtype());
  return outputs;
}

backend::Routine routine_for(const RNN& p) {
  using enum backend::Recurrent::Cell;
  const auto plain = p.mode == RnnMode::kRnnRelu ? kRelu : kTanh;
  const auto cell = is_lstm(p) ? kLstm : (p.mode == RnnMode::kGru ? kGru : plain);
  return {backend::Recurrent{cell, p.num_layers, p.bidirectional}};
}

Values lower_rnn(const RNN& p, Inputs& in) {
  if (in[0].shape()[0] == 0) fail("data {} has no steps", in[0].shape());
  const bool drops = p.p > 0 && in.training();
  const auto dropout = [&](Value x) {
    if (!drops) return x;
    return where(in.uniform(x.shape(), DType::kFloat32) >= p.p, x * (p.p < 1 ? 1 / (1 - p.p) : 0),
                 0);
  };
  const auto composed = [p](const Values& operands) {
    return unrolled(p, operands, [](Value x) { return x; });
  };
  const bool is_ordinary = !drops && !p.use_sequence_length && !p.projection_size &&
                           !p.lstm_state_clip_min && !p.lstm_state_clip_max;
  Values outputs = is_ordinary && backend::LoweringFor::offers(routine_for(p), in.values())
                       ? backend::apply(routine_for(p), in.values(), composed)
                       : unrolled(p, in.values(), dropout);
  if (!p.state_outputs) outputs.resize(1);
  return outputs;
}

}  // namespace

void add_recurrent_ops(Registry& ops) {
  constexpr double kMaxSize = 1 << 20;
  ops.add(op::rnn,
          {.aliases = {"_npx_rnn"},
           .doc = "Runs layers of recurrent cells over sequences given as (time, batch, inputs).",
           .inputs = {"data", weight("parameters"), "state", when(is_lstm, "state_cell"),
                      when(&RNN::use_sequence_length, "sequence_length")},
           .outputs = rnn_outputs,
           .params =
               {required(&RNN::state_size, "state_size", "The width of each cell's state.")
                    .at_least(1)
                    .at_most(kMaxSize),
                required(&RNN::num_layers, "num_layers", "The number of layers.")
                    .at_least(1)
                    .at_most(kMaxSize),
                param(&RNN::bidirectional, "bidirectional",
                      "Also run each layer from the end to the start."),
                required(&RNN::mode, "mode", "The kind of cell.")
                    .one_of({"gru", "lstm", "rnn_relu", "rnn_tanh"}),
                param(&RNN::p, "p", "The share of dropout between layers.").at_least(0).at_most(1),
                param(&RNN::state_outputs, "state_outputs", "Also return the last states."),
                param(&RNN::projection_size, "projection_size",
                      "The width to which an LSTM projects its output.")
                    .at_least(1)
                    .at_most(kMaxSize),
                param(&RNN::lstm_state_clip_min, "lstm_state_clip_min",
                      "The lower limit of an LSTM's cell."),
                param(&RNN::lstm_state_clip_max, "lstm_state_clip_max", "Its upper limit."),
                param(&RNN::lstm_state_clip_nan, "lstm_state_clip_nan",
                      "Clip NaN too, to the lower limit."),
                param(&RNN::use_sequence_length, "use_sequence_length",
                      "Take each sequence's length as the last input.")},
           .infer = infer_rnn,
           .types = rnn_types,
           .lower = lower_rnn});
}

}  // namespace emmex::ops
