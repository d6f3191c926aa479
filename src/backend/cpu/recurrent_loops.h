#pragma once

// One step of a recurrent cell for one item of the batch, compiled for each Highway target. Gates
// lie one after another, each as wide as the cell.

#include <cstdint>

namespace emmex::backend::cpu {

struct CellOptions {
  std::int64_t width;
  /// For a plain cell; else it is tanh.
  bool is_relu;
  // For an LSTM's cell.
  float cell_min;
  float cell_max;
  bool clips_nan;
};

struct CellStep {
  /// The matmuls, with their biases.
  const float* from_input;
  const float* from_hidden;
  /// An LSTM's cell, which is updated, or the last output of a GRU.
  float* state;
  float* output;
  /// Null in inference; see ir::kept_vectors.
  float* kept;
  /// For a GRU that resets before the matmul of its third gate, that matmul.
  const float* third_from_hidden = nullptr;
};

struct CellGradient {
  const float* kept;
  /// A GRU's last output.
  const float* last;
  const float* by_output;
  /// Updated for an LSTM's cell. For a GRU, written with what reaches its last output directly.
  float* by_state;
  float* by_input;
  /// For a GRU; for others it would be the same as `by_input`.
  float* by_hidden;
};

struct RecurrentLoops {
  using Step = void (*)(const CellOptions& p, const CellStep& step);
  using Gradient = void (*)(const CellOptions& p, const CellGradient& step);

  Step plain;
  Step gru;
  Step lstm;
  // For a GRU that resets before its matmul: the output of the first is the reset state.
  Step gru_reset;
  Step gru_after_reset;
  Gradient plain_gradient;
  Gradient gru_gradient;
  Gradient lstm_gradient;
};

/// The loops of the Highway target that vector_kernels() uses.
const RecurrentLoops& recurrent_loops();

}  // namespace emmex::backend::cpu
