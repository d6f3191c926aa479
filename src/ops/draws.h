#pragma once

// Random samplers that no formula over uniform numbers can express. Each element has a generator of
// its own, so the results don't depend on the thread count.

#include "ops/generator.h"
#include "ops/registry.h"

namespace emmex::ops {

// In float64, and NaN for a parameter out of range. The parameter broadcasts to the shape.
Value draw_gamma(Inputs& in, const Shape& shape, Value alpha);
Value draw_poisson(Inputs& in, const Shape& shape, Value mean);
Value draw_binomial(Inputs& in, const Shape& shape, Value trials, Value chance);

/// For each row of weights, that many int64 positions, each as likely as its weight.
Value draw_categories(Inputs& in, Value weights, std::int64_t count);

/// That many distinct int64 from 0 up to `limit`, in a random order.
Value draw_distinct(Inputs& in, std::int64_t limit, std::int64_t count);

/// Uniform from low up to high, which rounding to that dtype doesn't reach.
Value draw_uniform(Inputs& in, const ir::Type& type, Value low, Value high);

}  // namespace emmex::ops
