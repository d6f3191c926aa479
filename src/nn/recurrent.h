#pragma once

// Recurrent layers, unrolled. The gates are in cuDNN's order, which PyTorch and MXNet share: input,
// forget, cell and output for an LSTM, and reset, update and new for a GRU.

#include <optional>

#include "ir/math.h"

namespace emmex::nn {

struct Recurrent {
  /// The value is the number of gates.
  enum class Cell { kPlain = 1, kGru = 3, kLstm = 4 };
  using Activation = ir::Value (*)(ir::Value);

  Cell cell = Cell::kPlain;
  bool is_reversed = false;
  Activation gate = ir::sigmoid;
  /// Of the new state; a plain cell has only this one.
  Activation candidate = ir::tanh;
  /// Of an LSTM's cell on its way to the output.
  Activation output = ir::tanh;
  /// Limits the magnitude of what `gate` and `candidate` get.
  std::optional<double> gate_limit{};
  /// Limit an LSTM's cell. With `clips_nan`, NaN becomes the lower limit.
  std::optional<double> cell_min{};
  std::optional<double> cell_max{};
  bool clips_nan = false;
  /// Whether a GRU's reset gate scales the matmul of the hidden state, or that state before it.
  bool resets_after_matmul = true;
};

struct RecurrentWeights {
  /// (gates * width, inputs) and (gates * width, outputs).
  ir::Value input;
  ir::Value hidden;
  /// (1, gates * width).
  ir::Value input_bias;
  ir::Value hidden_bias;
  /// Optional, for an LSTM: (outputs, width).
  ir::Value projection{};
  /// Optional, for an LSTM: (1, 3 * width), for the input, forget and output gates.
  ir::Value peepholes{};
};

/// (batch, outputs), and for an LSTM (batch, width).
struct RecurrentState {
  ir::Value hidden;
  ir::Value cell{};
};

/// Runs one direction of one layer over (time, batch, inputs), advances the state, and returns each
/// step's output. `lengths` is optional: past a sequence's end the state stays and the output is 0.
ir::Value recurrent(ir::Value x, const Recurrent& p, const RecurrentWeights& weights,
                    RecurrentState& state, ir::Value lengths = {});

}  // namespace emmex::nn
