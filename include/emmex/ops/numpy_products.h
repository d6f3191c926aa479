#pragma once

// NumPy's matmuls: dot, matmul, tensordot and einsum.

#include <cstdint>
#include <string>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op::np {

/// Sums products over the last axis of a and the last but one of b. Inputs: a, b.
inline constexpr Function<> dot{"_np_dot"};
/// Multiplies the matrices in the last two axes; the others broadcast. Inputs: a, b.
inline constexpr Function<> matmul{"_npi_matmul"};

struct Tensordot {
  Shape a_axes_summed{};
  Shape b_axes_summed{};
};
/// Sums products over pairs of axes. Inputs: a, b.
inline constexpr Function<Tensordot> tensordot{"_npi_tensordot"};

struct TensordotCount {
  std::int64_t axes = 0;
};
/// Sums products over the last axes of a and the first of b. Inputs: a, b.
inline constexpr Function<TensordotCount> tensordot_int_axes{"_npi_tensordot_int_axes"};

struct Einsum {
  std::int64_t num_args = 0;
  std::string subscripts{};
  std::int64_t optimize = 0;
};
/// Sums products as Einstein's notation says. Inputs: data (a list).
inline constexpr Function<Einsum> einsum{"_npi_einsum"};

}  // namespace emmex::op::np
