#pragma once

// NumPy's reductions.

#include <cstdint>
#include <optional>
#include <string>

#include "emmex/dtype.h"
#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op::np {

/// Without axes, all are reduced, and the result has rank 0.
struct Logical {
  std::optional<Shape> axis{};
  bool keepdims = false;
};
/// Whether no element along some axes is zero.
inline constexpr Function<Logical> all{"_np_all"};
/// Whether any element along some axes is not zero.
inline constexpr Function<Logical> any{"_np_any"};

struct Extreme {
  std::optional<Shape> axis{};
  bool keepdims = false;
  std::optional<double> initial{};
};
/// The largest element along some axes. Inputs: a.
inline constexpr Function<Extreme> max{"_np_max"};
/// The smallest element along some axes. Inputs: a.
inline constexpr Function<Extreme> min{"_np_min"};

struct Accumulation {
  std::optional<Shape> axis{};
  std::optional<DType> dtype{};
  bool keepdims = false;
  std::optional<double> initial{};
};
/// The sum over some axes. Inputs: a.
inline constexpr Function<Accumulation> sum{"_np_sum"};
/// The product over some axes. Inputs: a.
inline constexpr Function<Accumulation> prod{"_np_prod"};
/// The mean over some axes. Inputs: a.
inline constexpr Function<Accumulation> mean{"_npi_mean"};

struct Spread {
  std::optional<Shape> axis{};
  std::optional<DType> dtype{};
  std::int64_t ddof = 0;
  bool keepdims = false;
};
/// The standard deviation over some axes. Inputs: a.
inline constexpr Function<Spread> standard_deviation{"_npi_std"};
/// The variance over some axes. Inputs: a.
inline constexpr Function<Spread> variance{"_npi_var"};

/// Takes data, and weights if `weighted`.
struct Average {
  std::optional<Shape> axis{};
  bool returned = false;
  bool weighted = true;
};
/// The weighted mean over some axes. Inputs: a, weights.
inline constexpr Function<Average> average{"_npi_average"};

struct Cumsum {
  std::optional<std::int64_t> axis{};
  std::optional<DType> dtype{};
};
/// The running sum along an axis. Inputs: a.
inline constexpr Function<Cumsum> cumsum{"_np_cumsum"};

/// Positions come as int64.
struct ArgReduction {
  std::optional<std::int64_t> axis{};
  bool keepdims = false;
};
/// The position of the first largest element.
inline constexpr Function<ArgReduction> argmax{"_npi_argmax"};
/// The position of the first smallest element.
inline constexpr Function<ArgReduction> argmin{"_npi_argmin"};

struct ConstraintCheck {
  std::string msg = "Constraint violated.";
};
/// True if every element is; else reading the result raises an error. Inputs: input.
inline constexpr Function<ConstraintCheck> constraint_check{"_npx_constraint_check"};

}  // namespace emmex::op::np
