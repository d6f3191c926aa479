#pragma once

// The Recurrent primitive: where its weights lie, its types, its gradient and its decomposition.

#include "ir/primitives.h"

namespace emmex::ir {

/// A matrix, or a vector as one row, in the flat parameters.
struct WeightBlock {
  std::int64_t offset = 0;
  std::int64_t rows = 0;
  std::int64_t columns = 0;

  std::int64_t size() const { return rows * columns; }
};

/// The weights of one direction. Those that the layer lacks are empty.
struct RecurrentWeights {
  WeightBlock input, hidden, projection, input_bias, hidden_bias, peepholes;
};

/// As in MXNet and cuDNN, the parameters are each direction's matrices and then each one's biases.
/// The peepholes come last.
RecurrentWeights weights_of(const Recurrent& p, int direction);
std::int64_t parameter_count(const Recurrent& p);

/// How many vectors of the width training keeps for a step: the gates, and then an
/// LSTM's last cell and its output before a projection, or what a GRU's reset gate scales.
std::int64_t kept_vectors(const Recurrent& p);

std::vector<Type> recurrent_types(const Recurrent& p, const Values& inputs);
/// For Role::kTraining: a node of Role::kGradient, and one matmul for each matrix.
Values recurrent_gradients(const Recurrent& p, const Values& inputs, const Values& results,
                           const Values& gradients);
/// For Role::kForward: a Loop for each direction.
Values recurrent_as_loops(const Recurrent& p, const Values& inputs);

}  // namespace emmex::ir
