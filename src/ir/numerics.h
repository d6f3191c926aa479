#pragma once

// What gradient rules and layers both need to stay finite and precise.

#include <limits>

#include "base/function_ref.h"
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

/// When a sum of squares has left its dtype's range, and the scales that bring it back.
struct SquareRange {
  /// A sum beyond `limit` is replaced by that of the elements times `scale`.
  struct Rescaling {
    double limit;
    double scale;
  };

  Rescaling small;
  Rescaling large;
  /// Changes no large sum, but keeps ordinary elements' scaled squares from being slow denormals.
  double negligible;
};

/// The range for float64, or else of float32.
constexpr SquareRange square_range(DType dtype) {
  return dtype == DType::kFloat64 ? SquareRange{{0x1p-900, 0x1p600}, {0x1p1000, 0x1p-600}, 0x1p100}
                                  : SquareRange{{0x1p-64, 0x1p94}, {0x1p120, 0x1p-80}, 0x1p18};
}

struct ScaledSquares {
  /// Of the squares of the elements times `scale`.
  Value sum;
  Value scale;
};

/// Sums squares in one pass, at a scale that keeps them in range. `floor` is what will be added to
/// the sum: squares that are lost beside it need no care.
ScaledSquares scaled_squares(Value x, FunctionRef<Value(Value)> sum_of, double floor);
/// The root of such a sum over the divisor, plus epsilon.
Value root_of_squares(Value x, FunctionRef<Value(Value)> sum_of, double divisor, double epsilon);

}  // namespace emmex::ir
