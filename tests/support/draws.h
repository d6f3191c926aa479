#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include "ir/primitives.h"

namespace emmex::testing {

/// Seeded choices that are the same with every standard library.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : bits_(seed) {}

  /// From low to high, inclusive.
  int integer(int low, int high);
  double real(double low, double high);
  bool chance(double probability) { return real(0, 1) < probability; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[integer(0, static_cast<int>(choices.size()) - 1)];
  }

  Shape shape(int rank, int max_dimension);
  /// Mostly small, but some are long enough for several tiles and threads, and some are empty.
  Shape any_shape();
  DType any_dtype();
  DType floating_dtype();
  ir::Axes permutation(int rank);
  /// Some of the axes, ascending.
  ir::Axes axes(int rank);
  /// A window that fits data of at least 5 along each of its axes.
  ir::Window window(int rank);

 private:
  std::mt19937_64 bits_;
};

}  // namespace emmex::testing
