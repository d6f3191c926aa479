#pragma once

// Reductions over axes.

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
/// The sum over some axes.
inline constexpr Function<Reduction> sum{"sum"};
/// The mean over some axes.
inline constexpr Function<Reduction> mean{"mean"};
/// The product over some axes.
inline constexpr Function<Reduction> prod{"prod"};
/// The largest element along some axes.
inline constexpr Function<Reduction> max{"max"};
/// The smallest element along some axes.
inline constexpr Function<Reduction> min{"min"};

/// Positions come in the input's dtype.
struct ArgReduction {
  std::optional<std::int64_t> axis{};
  bool keepdims = false;
};
/// The position of the first largest element.
inline constexpr Function<ArgReduction> argmax{"argmax"};
/// The position of the first smallest element.
inline constexpr Function<ArgReduction> argmin{"argmin"};

/// The sum over some axes, without the NaNs.
inline constexpr Function<Reduction> nansum{"nansum"};
/// The product over some axes, without the NaNs.
inline constexpr Function<Reduction> nanprod{"nanprod"};
/// The sum of the squares over some axes.
inline constexpr Function<Reduction> square_sum{"_square_sum"};
/// The position of the first largest element along axis 1.
inline constexpr Function<> argmax_channel{"argmax_channel"};

struct Norm {
  std::int64_t ord = 2;
  std::optional<Shape> axis{};
  std::optional<DType> out_dtype{};
  bool keepdims = false;
};
/// The sum of the absolute values over some axes, or the root of the sum of squares.
inline constexpr Function<Norm> norm{"norm"};

/// Returns the mean and the variance.
struct Moments {
  std::optional<Shape> axes{};
  bool keepdims = false;
};
/// The mean and the variance over some axes.
inline constexpr Function<Moments> moments{"moments"};

struct AllClose {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = true;
};
/// 1 if |a - b| <= atol + rtol * |b| everywhere, else 0. Inputs: a, b.
inline constexpr Function<AllClose> allclose{"_contrib_allclose"};

}  // namespace emmex::op
