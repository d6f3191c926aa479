#pragma once

#include <cstdint>
#include <optional>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

/// Without axes, all are reduced, and the result has shape (1,).
struct Reduction {
  std::optional<Shape> axis{};
  bool keepdims = false;
  bool exclude = false;
};
inline constexpr Function<Reduction> sum{"sum"};
inline constexpr Function<Reduction> mean{"mean"};
inline constexpr Function<Reduction> prod{"prod"};
inline constexpr Function<Reduction> max{"max"};
inline constexpr Function<Reduction> min{"min"};

/// Positions come in the input's dtype.
struct ArgReduction {
  std::optional<std::int64_t> axis{};
  bool keepdims = false;
};
inline constexpr Function<ArgReduction> argmax{"argmax"};
inline constexpr Function<ArgReduction> argmin{"argmin"};

}  // namespace emmex::op
