#pragma once

#include <cstdint>
#include <optional>

#include "emmex/dtype.h"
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

inline constexpr Function<Reduction> nansum{"nansum"};
inline constexpr Function<Reduction> nanprod{"nanprod"};
inline constexpr Function<Reduction> square_sum{"_square_sum"};
inline constexpr Function<> argmax_channel{"argmax_channel"};

struct Norm {
  std::int64_t ord = 2;
  std::optional<Shape> axis{};
  std::optional<DType> out_dtype{};
  bool keepdims = false;
};
inline constexpr Function<Norm> norm{"norm"};

/// Gives the mean and the variance.
struct Moments {
  std::optional<Shape> axes{};
  bool keepdims = false;
};
inline constexpr Function<Moments> moments{"moments"};

struct AllClose {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = true;
};
inline constexpr Function<AllClose> allclose{"_contrib_allclose"};

}  // namespace emmex::op
