#pragma once

// Random arrays.

#include "emmex/ndarray.h"

namespace emmex::random {

/// Draws from the uniform distribution on [low, high); emmex::seed decides the stream.
NDArray uniform(const Shape& shape, double low = 0, double high = 1, DType dtype = DType::kFloat32,
                Context context = cpu());
/// Draws from the normal distribution.
NDArray normal(const Shape& shape, double mean = 0, double deviation = 1,
               DType dtype = DType::kFloat32, Context context = cpu());

}  // namespace emmex::random
