#pragma once

// Recurrent layers. The gates are in cuDNN's order, which PyTorch and MXNet share: input, forget,
// cell and output for an LSTM, and reset, update and new for a GRU.

#include "ir/build.h"
#include "ir/graph.h"
#include "ir/math.h"
#include "ir/recurrent.h"

namespace emmex::nn {

/// The primitive has the options of all three frameworks.
using Recurrent = ir::Recurrent;

/// Runs one layer over (time, batch, inputs). Returns each step's output, and then the last states.
/// `lengths` is optional: past a sequence's end the states stay and the output is 0.
inline ir::Values recurrent(ir::Value x, Recurrent p, ir::Value parameters,
                            const ir::Values& states, ir::Value lengths = {}) {
  ir::Values inputs = {x, parameters};
  inputs.insert(inputs.end(), states.begin(), states.end());
  p.has_lengths = static_cast<bool>(lengths);
  if (lengths)
    inputs.push_back(cast(is_floating(lengths.dtype()) ? ceil(lengths) : lengths, DType::kInt64));
  p.allows_tf32 = x.graph().allows_tf32_matmul;
  return x.graph().add_node(p, std::move(inputs));
}

}  // namespace emmex::nn
