#pragma once

// NumPy's cross and Kronecker products, and interpolation.

#include <cstdint>
#include <optional>

#include "emmex/function.h"

namespace emmex::op::np {

/// The axes that hold the vectors of both inputs, and of the result.
struct Cross {
  std::int64_t axisa = -1;
  std::int64_t axisb = -1;
  std::int64_t axisc = -1;
};
/// The cross product of vectors of 2 or 3 elements; that of two short ones is a number. Inputs: a,
/// b.
inline constexpr Function<Cross> cross{"_npi_cross"};

/// The Kronecker product: b, scaled by each element of a. Inputs: a, b.
inline constexpr Function<> kron{"_npi_kron"};

/// Takes the known points' places and values, and unless `x_is_scalar` the places to ask for.
struct Interpolation {
  std::optional<double> left{};
  std::optional<double> right{};
  std::optional<double> period{};
  double x_scalar = 0;
  bool x_is_scalar = false;
};
/// The values at x of the line through the points (xp, fp), whose xp ascend. Inputs: xp, fp, x.
inline constexpr Function<Interpolation> interp{"_npi_interp"};

}  // namespace emmex::op::np
