#pragma once

// Random samplers that no formula over uniform numbers can express. Each element has a seed of its
// own, so the results don't depend on the thread count.

#include "ops/registry.h"

namespace emmex::ops {

/// SplitMix64 (Steele, Lea and Flood, 2014), for host kernels.
class Generator {
 public:
  explicit Generator(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits();
  /// Uniform from 0 up to the bound, exclusive.
  std::uint64_t below(std::uint64_t bound);
  /// Uniform strictly between 0 and 1.
  double uniform();
  double normal();
  /// With scale 1.
  double gamma(double shape);
  double poisson(double mean);
  double binomial(double trials, double chance);

 private:
  std::uint64_t state_;
};

// In float64, and NaN for a parameter out of range. The parameter broadcasts to the shape.
Value draw_gamma(Inputs& in, const Shape& shape, Value alpha);
Value draw_poisson(Inputs& in, const Shape& shape, Value mean);
Value draw_binomial(Inputs& in, const Shape& shape, Value trials, Value chance);

/// For each row of weights, that many int64 positions, each as likely as its weight.
Value draw_categories(Inputs& in, Value weights, std::int64_t count);

/// Uniform from low up to high, which rounding to that dtype doesn't reach.
Value draw_uniform(Inputs& in, const ir::Type& type, Value low, Value high);

}  // namespace emmex::ops
