#pragma once

// Arithmetic of 8 bits, in forms that a pass can recognise.

#include <cmath>

#include "ir/value.h"

namespace emmex::ir {

/// Float32 of a magnitude below 2^22, to the nearest whole number; halves go to the even one.
Value nearest_whole(Value x);
/// The `x` of a result of nearest_whole(), or no value.
Value before_rounding(Value y);

/// Float32 as the nearest int8 or uint8 that is within the limits, which needn't be whole.
Value saturated(Value x, DType dtype, double low = -INFINITY, double high = INFINITY);

/// The sums of (rows, depth) with (columns, depth) as a LowPrecisionConv, of shape (rows, columns,
/// 1).
Value low_precision_matmul(Value data, Value weights, DType dtype);

}  // namespace emmex::ir
