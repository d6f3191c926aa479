#pragma once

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
inline constexpr Function<Dot> dot{"dot"};
inline constexpr Function<Dot> batch_dot{"batch_dot"};

/// Takes data, weight and bias.
struct FullyConnected {
  std::int64_t num_hidden = 0;
  bool no_bias = false;
  bool flatten = true;
};
inline constexpr Function<FullyConnected> fully_connected{"FullyConnected"};

}  // namespace emmex::op
