#pragma once

// How a number changes the dtype of an array in `mx.np`. A frontend may send 2 as 2.0, so only its
// value can tell. Param::append_key keeps what is asked of it here in the Plan's key.

#include <cmath>

#include "base/error.h"
#include "ops/inference.h"

namespace emmex::ops {

/// Whether it is NaN, or finite and not whole.
inline bool is_fraction(double number) { return std::trunc(number) != number; }

/// The dtype of a result from the array at that port and such a number. Throws if the result must
/// go into an array of integers.
inline DType with_fraction(const Types& t, int port) {
  if (is_floating(t[port])) return t[port];
  const DType output = t[t.output()];
  if (output != DType::kUnknown && !is_floating(output)) {
    fail(ErrorKind::kType,
         "{} with a floating-point number gives float64, which can't be written to {}; assign the "
         "result to a new array",
         t[port], output);
  }
  return DType::kFloat64;
}

}  // namespace emmex::ops
