// RNN as ONNX's LSTM, GRU or RNN, one node for each layer.

#include "emmex/ops/sequence.h"
#include "interop/onnx/export/builder.h"
#include "ir/build.h"

namespace emmex::onnx {
namespace {

using ir::Value;
using ir::Values;
using op::RnnMode;

// MXNet's gates, in ONNX's order.
Integers gate_order(RnnMode mode) {
  if (mode == RnnMode::kLstm) return {0, 3, 1, 2};
  return mode == RnnMode::kGru ? Integers{1, 0, 2} : Integers{0};
}

// Takes consecutive matrices of the parameters, which have a block of rows for each gate.
struct Pieces {
  const op::RNN& p;
  Value parameters;
  std::int64_t position = 0;

  Value next(std::int64_t columns) {
    const std::int64_t size = p.state_size * columns;
    Values gates;
    for (const std::int64_t gate : gate_order(p.mode))
      gates.push_back(
          slice_axis(parameters, 0, position + (gate * size), position + ((gate + 1) * size)));
    position += std::ssize(gates) * size;
    return reshape(ir::concatenate(gates, 0), {1, std::ssize(gates) * p.state_size, columns});
  }
};

Attributes attributes_of(const op::RNN& p) {
  Attributes attributes = {{"hidden_size", p.state_size},
                           {"direction", p.bidirectional ? "bidirectional" : "forward"}};
  if (p.mode == RnnMode::kGru) attributes.emplace("linear_before_reset", 1);
  if (p.mode == RnnMode::kRnnRelu)
    attributes.emplace("activations", Names(p.bidirectional ? 2 : 1, "Relu"));
  return attributes;
}

}  // namespace

void write_recurrent_form(Builder& out, const Lowering& lowered) {
  const auto& p = options_of<op::RNN>(out);
  if (p.projection_size || p.lstm_state_clip_min || p.lstm_state_clip_max) return;
  const Values& in = lowered.inputs;
  const int directions = p.bidirectional ? 2 : 1;
  const int state_count = p.mode == RnnMode::kLstm ? 2 : 1;
  const std::int64_t rows = std::ssize(gate_order(p.mode)) * p.state_size;
  const char* const kind = p.mode == RnnMode::kGru ? "GRU" : "RNN";
  Pieces weights = {p, in[1]};
  Pieces biases = {p, in[1], in[1].shape()[0] - (2 * rows * directions * p.num_layers)};
  const std::string lengths = p.use_sequence_length ? out.full(cast(in.back(), DType::kInt32)) : "";
  std::string x = out.full(in[0]);
  std::vector<Names> last_states(state_count);
  for (std::int64_t layer = 0; layer < p.num_layers; ++layer) {
    Values w;
    Values r;
    Values b;
    for (int direction = 0; direction < directions; ++direction) {
      w.push_back(weights.next(layer == 0 ? in[0].shape()[2] : directions * p.state_size));
      r.push_back(weights.next(p.state_size));
      b.insert(b.end(), {biases.next(1), biases.next(1)});
    }
    Names inputs = {x, out.full(ir::concatenate(w, 0)), out.full(ir::concatenate(r, 0)),
                    out.full(reshape(ir::concatenate(b, 0), {directions, 2 * rows})), lengths};
    for (int state = 0; state < state_count; ++state)
      inputs.push_back(
          out.full(slice_axis(in[2 + state], 0, layer * directions, (layer + 1) * directions)));
    const Names results =
        out.add_node(state_count == 2 ? "LSTM" : kind, inputs, attributes_of(p), 1 + state_count);
    x = out.reshape(out.add("Transpose", {results[0]}, {{"perm", Shape{0, 2, 1, 3}}}),
                    lowered.outputs[0].shape());
    for (int state = 0; state < state_count; ++state)
      last_states[state].push_back(results[1 + state]);
  }
  out.bind(lowered.outputs[0], x);
  for (std::size_t i = 1; i < lowered.outputs.size(); ++i)
    out.bind(lowered.outputs[i], out.add("Concat", last_states[i - 1], {{"axis", 0}}));
}

}  // namespace emmex::onnx
