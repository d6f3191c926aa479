// MXNet's RNN: a stack of recurrent layers whose weights lie in one vector.

#include "nn/recurrent.h"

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
  s.unify(kState, {cells, data.dim(1), output_size(p)});
  if (is_lstm(p)) s.unify(kCell, {cells, data.dim(1), p.state_size});
  if (p.use_sequence_length) s.unify("sequence_length", {data.dim(1)});
  s.unify(s.output(), {data.dim(0), data.dim(1), directions(p) * output_size(p)});
  for (int i = 1; s.output(i) < s.port_count(); ++i) s.equate(kState + i - 1, s.output(i));
}

void rnn_types(const RNN& p, Types& t) {
  t.equate(ir::other_axes(t.port_count(),
                          p.use_sequence_length ? ir::Axes{t.input_count() - 1} : ir::Axes{}));
  check_floating(t, 0);
}

nn::Recurrent layer_of(const RNN& p, std::int64_t inputs) {
  using enum nn::Recurrent::Cell;
  return {.cell = is_lstm(p) ? kLstm : (p.mode == RnnMode::kGru ? kGru : kPlain),
          .inputs = inputs,
          .width = p.state_size,
          .projection = p.projection_size.value_or(0),
          .directions = static_cast<int>(directions(p)),
          .candidate = p.mode == RnnMode::kRnnRelu ? ir::Opcode::kRelu : ir::Opcode::kTanh,
          .cell_min = p.lstm_state_clip_min,
          .cell_max = p.lstm_state_clip_max,
          .clips_nan = p.lstm_state_clip_nan};
}

Values lower_rnn(const RNN& p, Inputs& in) {
  if (in[0].dim(0) == 0) fail("data {} has no steps", in[0].shape());
  check_unrolled(p.num_layers, "layers");
  Value x = widened(in[0]);
  const Value parameters = widened(in[1]);
  // The matrices of all layers come before their biases.
  std::int64_t next_matrix = 0;
  std::int64_t next_bias = all_weights(p, x.shape()[2]);
  const auto next = [&](std::int64_t& position, std::int64_t count) {
    position += count;
    return slice_axis(parameters, 0, position - count, position);
  };
  std::vector<Values> last_states(is_lstm(p) ? 2 : 1);
  for (std::int64_t layer = 0; layer < p.num_layers; ++layer) {
    if (layer > 0 && p.p > 0 && in.training())
      x = where(in.uniform(x.shape(), DType::kFloat32) >= p.p, x * (p.p < 1 ? 1 / (1 - p.p) : 0),
                0);
    const std::int64_t inputs = x.shape()[2];
    const Value matrices = next(next_matrix, directions(p) * rnn_weight_count(p, inputs));
    const Value biases = next(next_bias, directions(p) * 2 * gate_rows(p));
    Values states;
    for (int i = 0; i < std::ssize(last_states); ++i)
      states.push_back(slice_axis(widened(in[kState + i]), 0, layer * directions(p),
                                  (layer + 1) * directions(p)));
    const Values results =
        nn::recurrent(x, layer_of(p, inputs),
                      p.num_layers == 1 ? parameters : ir::concatenate({matrices, biases}, 0),
                      states, p.use_sequence_length ? in.values().back() : Value());
    x = results[0];
    for (std::size_t i = 0; i < last_states.size(); ++i) last_states[i].push_back(results[1 + i]);
  }
  Values outputs = {cast(x, in[0].dtype())};
  for (const Values& layers : last_states) {
    if (p.state_outputs) outputs.push_back(cast(concatenate(layers, 0), in[0].dtype()));
  }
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
