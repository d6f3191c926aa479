#pragma once

#include <cstdint>
#include <string>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op::np {

inline constexpr Function<> dot{"_np_dot"};
inline constexpr Function<> matmul{"_npi_matmul"};

struct Tensordot {
  Shape a_axes_summed{};
  Shape b_axes_summed{};
};
inline constexpr Function<Tensordot> tensordot{"_npi_tensordot"};

struct TensordotCount {
  std::int64_t axes = 0;
};
inline constexpr Function<TensordotCount> tensordot_int_axes{"_npi_tensordot_int_axes"};

struct Einsum {
  std::int64_t num_args = 0;
  std::string subscripts{};
  std::int64_t optimize = 0;
};
inline constexpr Function<Einsum> einsum{"_npi_einsum"};

}  // namespace emmex::op::np
