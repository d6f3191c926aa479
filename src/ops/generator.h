#pragma once

// A random generator for host kernels, and the samplers that draw from it.

#include <cstdint>

namespace emmex::ops {

/// SplitMix64 (Steele, Lea and Flood, 2014).
class Generator {
 public:
  /// Each index starts at another place of the seed's sequence, a million draws further on.
  explicit Generator(std::uint64_t seed, std::int64_t index = 0)
      : state_(seed + (static_cast<std::uint64_t>(index) * (1'000'003 * kStep))) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += kStep;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  /// Uniform from 0 up to the bound, exclusive, by Lemire's method (2019).
  std::uint64_t below(std::uint64_t bound) {
    while (true) {
      const __uint128_t product = static_cast<__uint128_t>(bits()) * bound;
      const auto rest = static_cast<std::uint64_t>(product);
      if (rest >= bound || rest >= -bound % bound) return static_cast<std::uint64_t>(product >> 64);
    }
  }

  /// Uniform strictly between 0 and 1.
  double uniform() {
    return (static_cast<double>(static_cast<std::int64_t>(bits() >> 12)) + 0.5) * 0x1p-52;
  }
  double normal();
  /// NaN for a parameter out of range.
  double binomial(double trials, double chance);

 private:
  static constexpr std::uint64_t kStep = 0x9E3779B97F4A7C15;

  std::uint64_t state_;
};

// These keep what follows from their parameter. For one out of range they return NaN.

/// With scale 1.
class GammaSampler {
 public:
  explicit GammaSampler(double shape);
  double operator()(Generator& generator) const;

 private:
  double shape_;
  double center_;
  double spread_;
};

class PoissonSampler {
 public:
  explicit PoissonSampler(double mean);
  double operator()(Generator& generator) const;

 private:
  double mean_;
  // The chance of 0 for a small mean, and the hat's width for a large one.
  double constant_;
};

}  // namespace emmex::ops
