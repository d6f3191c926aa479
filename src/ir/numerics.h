#pragma once

// What gradient rules and layers both need to stay finite and precise.

#include <limits>

#include "ir/math.h"

namespace emmex::ir {

/// Whether it is float16 or bfloat16.
inline bool is_16_bit_float(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBfloat16;
}

/// x / norm for floating-point values, but 0 with the gradient 0 where the norm is 0.
inline Value divided_by_norm(Value x, Value norm) {
  return x / where(equal(norm, 0), std::numeric_limits<double>::infinity(), norm);
}

}  // namespace emmex::ir
