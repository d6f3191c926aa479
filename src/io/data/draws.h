#pragma once

// The random numbers of shuffling and augmentation.

#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <numbers>
#include <numeric>
#include <vector>

namespace emmex::data {

/// Random numbers that follow from a few keys, alike on every platform (SplitMix64). It costs
/// nothing to start, so each sample has its own and no thread's share of the work matters.
class Draws {
 public:
  Draws(std::initializer_list<std::int64_t> keys) {
    for (const std::int64_t key : keys) state_ = bits() ^ static_cast<std::uint64_t>(key);
  }

  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }
  /// Uniform on [-bound, bound).
  double within(double bound) { return uniform(-bound, bound); }
  bool chance(double probability) { return uniform() < probability; }
  /// Both ends are included.
  std::int64_t integer(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(bits() % static_cast<std::uint64_t>(high - low + 1));
  }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(uniform(0, 2 * std::numbers::pi));
  }
  /// 0 to count - 1, shuffled or not.
  std::vector<std::int64_t> order(std::int64_t count, bool shuffle = true) {
    std::vector<std::int64_t> items(count);
    std::iota(items.begin(), items.end(), 0);
    for (std::int64_t i = count - 1; shuffle && i > 0; --i)
      std::swap(items[i], items[integer(0, i)]);
    return items;
  }

 private:
  std::uint64_t bits() {
    std::uint64_t x = state_ += 0x9E3779B97F4A7C15;
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
  }

  std::uint64_t state_ = 0;
};

}  // namespace emmex::data
