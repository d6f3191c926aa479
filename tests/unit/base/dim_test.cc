// Symbolic dimensions: their algebra, and the guards that keep it right.

#include <gtest/gtest.h>

#include "base/shape_env.h"
#include "support/arrays.h"
#include "support/draws.h"

namespace emmex::testing {
namespace {

class SymbolicDims : public ::testing::Test {
 protected:
  bool serves(std::int64_t first, std::int64_t second) const {
    return env->evaluate(std::array{first, second}).has_value();
  }

  std::shared_ptr<ShapeEnv> env = std::make_shared<ShapeEnv>();
  Dim a = env->symbol(0, 6);
  Dim b = env->symbol(1, 10);
};

TEST_F(SymbolicDims, WhatHoldsForAllSizesNeedsNoGuard) {
  EXPECT_TRUE((a + 1) * b * 12 / (4 * b) == (3 * a) + 3);
  EXPECT_TRUE(a * b > 3 && a != 1 && min(a, INT64_MAX) == a && max(a - 1, 0) == a - 1);
  EXPECT_TRUE((Shape{a, 4, b}.count() == Shape{b * 2, a, 2}.count()));
  EXPECT_TRUE(env->guards().empty());
  EXPECT_TRUE(serves(2, 1000));
  EXPECT_FALSE(serves(1, 10));
}

TEST_F(SymbolicDims, ReadingADimensionPinsOnlyThatOne) {
  const Shape shape = {a, b};
  EXPECT_EQ(shape[0], 6);
  EXPECT_TRUE(surely_equal(a * b, 6 * b));
  EXPECT_TRUE(serves(6, 3));
  EXPECT_FALSE(serves(7, 10));
}

TEST_F(SymbolicDims, AnEqualityRemovesASymbol) {
  EXPECT_TRUE(b == a + 4);
  EXPECT_TRUE(surely_equal(b / 2, (a + 4) / 2));
  EXPECT_TRUE(serves(20, 24));
  EXPECT_FALSE(serves(20, 25));
}

TEST_F(SymbolicDims, SizesThatOverflowAreNotServed) {
  EXPECT_EQ((a * b).hint(), 60);
  EXPECT_FALSE(serves(std::int64_t{1} << 40, std::int64_t{1} << 40));
}

TEST_F(SymbolicDims, NoGuardComesAfterTheCompilation) {
  env->freeze();
  EXPECT_TRUE(fails_with("after its compilation", [&] { a.pinned(); }));
}

// Arithmetic that branches on its own results.
Dim random_program(int seed, Dims values) {
  Draws draws(seed);
  for (int step = 0; step < 10; ++step) {
    const auto any = [&] {
      return draws.chance(0.25) ? Dim(draws.integer(-3, 5))
                                : values[draws.integer(0, static_cast<int>(values.size()) - 1)];
    };
    const Dim x = any();
    const Dim y = any();
    const std::array<std::function<Dim()>, 8> choices = {[&] { return x + y; },
                                                         [&] { return x - y; },
                                                         [&] { return clamp(x * y, -999, 999); },
                                                         [&] { return y != 0 ? x / y : x; },
                                                         [&] { return y > 0 ? x % y : y; },
                                                         [&] { return x * 3; },
                                                         [&] { return x == y ? x + 1 : max(x, y); },
                                                         [&] { return x < y ? y : x - 1; }};
    values.push_back(choices.at(draws.integer(0, 7))());
  }
  return values.back() + values.end()[-2];
}

TEST(SymbolicPrograms, AgreeWithPlainNumbersWhereverTheirGuardsHold) {
  int served = 0;
  for (int seed = 0; seed < 400; ++seed) {
    const auto env = std::make_shared<ShapeEnv>();
    const Dim result =
        random_program(seed, {env->symbol(0, 2 + (seed % 5)), env->symbol(1, 2 + (seed % 7))});
    env->freeze();
    for (std::int64_t i = 0; i < 100; ++i) {
      const std::optional<Sizes> sizes = env->evaluate(std::array{i / 10, i % 10});
      if (!sizes) continue;
      ++served;
      ASSERT_EQ((*sizes)(result), random_program(seed, {i / 10, i % 10}).hint())
          << seed << ", " << i;
    }
  }
  EXPECT_GT(served, 10'000);
}

}  // namespace
}  // namespace emmex::testing
