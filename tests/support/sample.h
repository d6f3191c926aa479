#pragma once

// Graphs of primitives with data for their inputs, and what they give.

#include <gtest/gtest.h>

#include <vector>

#include "plan/plan.h"
#include "support/draws.h"

namespace emmex::testing {

inline constexpr plan::Passes kNoPasses = {false, false, false, false, false,
                                           false, false, false, false, false};

/// A row-major array outside the engine.
struct Data {
  explicit Data(const ir::Type& type);

  std::int64_t size() const { return type.shape.size(); }
  double at(std::int64_t index) const;
  void set(std::int64_t index, double value) const;

  ir::Type type;
  engine::Region region;
};

struct Range {
  double low = -3;
  double high = 3;
  /// Whether some floats are zero, infinite, NaN, tiny or huge.
  bool has_special_values = false;
};

class Sample {
 public:
  explicit Sample(std::uint64_t seed) : draws(seed) {}

  /// A new input of the graph, with random elements.
  ir::Value input(const ir::Type& type, Range range = {});
  /// The same, but seen through a random transpose, slice and broadcast, and so with any strides.
  ir::Value strided(const ir::Type& type, Range range = {});

  std::vector<Data> run(const plan::Plan& plan) const;
  /// By the reference back end, without any optional pass.
  std::vector<Data> expected() const;

  Draws draws;
  ir::Graph graph;
  std::vector<Data> inputs;
};

/// A few units in the last place of a floating-point dtype, and 0 for any other.
double tolerance_of(DType dtype);

/// Whether each element is within tolerance * (|wanted| + floor), or both are the same non-number.
::testing::AssertionResult agree(const Data& got, const Data& want, double tolerance, double floor);

}  // namespace emmex::testing
