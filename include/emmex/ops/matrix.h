#pragma once

// Matmuls and the fully connected layer.

#include <cstdint>
#include <optional>

#include "emmex/function.h"
#include "emmex/ops/elementwise.h"

namespace emmex::op {

struct Dot {
  bool transpose_a = false;
  bool transpose_b = false;
  std::optional<StorageType> forward_stype{};
};
/// Sums products over the last axis of lhs and the first of rhs. Inputs: lhs, rhs.
inline constexpr Function<Dot> dot{"dot"};
/// Multiplies the matrices in the last two axes, pair by pair. Inputs: lhs, rhs.
inline constexpr Function<Dot> batch_dot{"batch_dot"};

/// Takes data, weight and bias.
struct FullyConnected {
  std::int64_t num_hidden = 0;
  bool no_bias = false;
  bool flatten = true;
};
/// Multiplies data by the transposed weight and adds the bias. Inputs: data, weight, bias.
inline constexpr Function<FullyConnected> fully_connected{"FullyConnected"};

}  // namespace emmex::op
