#pragma once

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
inline constexpr Function<Logical> all{"_np_all"};
inline constexpr Function<Logical> any{"_np_any"};

struct Extreme {
  std::optional<Shape> axis{};
  bool keepdims = false;
  std::optional<double> initial{};
};
inline constexpr Function<Extreme> max{"_np_max"};
inline constexpr Function<Extreme> min{"_np_min"};

struct Accumulation {
  std::optional<Shape> axis{};
  std::optional<DType> dtype{};
  bool keepdims = false;
  std::optional<double> initial{};
};
inline constexpr Function<Accumulation> sum{"_np_sum"};
inline constexpr Function<Accumulation> prod{"_np_prod"};
inline constexpr Function<Accumulation> mean{"_npi_mean"};

struct Spread {
  std::optional<Shape> axis{};
  std::optional<DType> dtype{};
  std::int64_t ddof = 0;
  bool keepdims = false;
};
inline constexpr Function<Spread> standard_deviation{"_npi_std"};
inline constexpr Function<Spread> variance{"_npi_var"};

/// Takes data, and weights if `weighted`.
struct Average {
  std::optional<Shape> axis{};
  bool returned = false;
  bool weighted = true;
};
inline constexpr Function<Average> average{"_npi_average"};

struct Cumsum {
  std::optional<std::int64_t> axis{};
  std::optional<DType> dtype{};
};
inline constexpr Function<Cumsum> cumsum{"_np_cumsum"};

/// Positions come as int64.
struct ArgReduction {
  std::optional<std::int64_t> axis{};
  bool keepdims = false;
};
inline constexpr Function<ArgReduction> argmax{"_npi_argmax"};
inline constexpr Function<ArgReduction> argmin{"_npi_argmin"};

struct ConstraintCheck {
  std::string msg = "Constraint violated.";
};
inline constexpr Function<ConstraintCheck> constraint_check{"_npx_constraint_check"};

}  // namespace emmex::op::np
