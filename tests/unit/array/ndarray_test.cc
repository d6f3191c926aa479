// NDArray and the arithmetic that it shares with Symbol.

#include <cmath>

#include "emmex/executor.h"
#include "emmex/ops/reduction.h"
#include "emmex/random.h"
#include "emmex/runtime.h"
#include "emmex/tensor.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

template <Tensor T>
T formula(const T& x, const T& y) {
  T z = maximum(2 - x, y / 2) + (x > 1) * pow(2, y);
  z *= 3;
  z -= reshape(dot(transpose(x), x), {-1, 2});
  return z;
}

TEST(Tensor, GivesOneResultEagerlyAndAsAGraph) {
  const NDArray x = counting({2, 2});
  const NDArray y = counting({2}, 1);
  EXPECT_TRUE(holds(formula(x, y), {2, 2}, {2, -3, 1.5, 5}));
  Executor executor(formula(Symbol::variable("x"), Symbol::variable("y")), {{"x", x}, {"y", y}});
  EXPECT_TRUE(holds(executor.forward()[0], {2, 2}, {2, -3, 1.5, 5}));
}

TEST(NDArray, ViewsShareStorage) {
  const NDArray x = counting({3, 2});
  NDArray row = x.at(1);
  row += 10;
  EXPECT_TRUE(holds(x.slice(1, 3).view({4}), {4}, {12, 13, 4, 5}));
  EXPECT_TRUE(fails_with("index 3 is out of range", [&] { x.at(3); }));
}

TEST(NDArray, WritesThatOverlapTheirInputSeeTheOldValues) {
  const NDArray x = counting({3000});
  x.slice(0, 2999).copy_to(x.slice(1, 3000));
  EXPECT_TRUE(matches(x.slice(1, 3000), counting({2999})));

  NDArray square = counting({2, 2});
  op::transpose.into(square, {square});
  square += square.at(0);
  EXPECT_TRUE(holds(square, {2, 2}, {0, 4, 1, 5}));
}

TEST(NDArray, HoldsAndCastsEveryDtype) {
  for (int from = 0; from < kDTypeCount; ++from) {
    for (int to = 0; to < kDTypeCount; ++to) {
      const NDArray x = NDArray::from({3}, {0, 1, 100})
                            .as_type(dtype_from_code(from))
                            .as_type(dtype_from_code(to));
      const bool is_flag = dtype_from_code(from) == DType::kBool || x.dtype() == DType::kBool;
      EXPECT_TRUE(holds(x, {3}, {0, 1, is_flag ? 1.0 : 100.0}, 0)) << from << " to " << to;
    }
  }
}

TEST(NDArray, KeepsAllBitsOfLargeIntegers) {
  const std::int64_t large = (std::int64_t{1} << 60) + 1;
  const NDArray x = NDArray::from({1}, std::vector{large});
  EXPECT_EQ((x + x).item<std::int64_t>(), 2 * large);
}

TEST(NDArray, SumsLongArraysWithoutDrift) {
  EXPECT_TRUE(holds(op::sum(NDArray::full({1 << 24}, 0.1)), {1}, {0.1 * (1 << 24)}));
}

TEST(NDArray, MayBeEmpty) {
  const NDArray none = NDArray::zeros({3, 0});
  EXPECT_TRUE(holds(none + 1, {3, 0}, {}));
  EXPECT_TRUE(holds(op::prod(none), {1}, {1}));
  EXPECT_TRUE(holds(op::mean(none), {1}, {NAN}));
  EXPECT_TRUE(holds(dot(none, NDArray::zeros({0, 1})), {3, 1}, {0, 0, 0}));
}

TEST(Random, DependsOnlyOnTheSeed) {
  const int threads = thread_count();
  seed(7, cpu(0));
  seed(7, cpu(1));
  const NDArray first = random::normal({100000}, 3, 2);
  first.wait();
  set_thread_count(threads + 1);
  EXPECT_TRUE(matches(random::normal({100000}, 3, 2, DType::kFloat32, cpu(1)), first));
  set_thread_count(threads);
  EXPECT_FALSE(matches(random::normal({100000}, 3, 2), first));
  EXPECT_NEAR(op::mean(first).item(), 3, 0.03);
  EXPECT_NEAR(op::mean(op::square(first - 3)).item(), 4, 0.08);
}

TEST(Random, UniformNeverReachesItsBound) {
  const NDArray x = random::uniform({100000}, 2, 3, DType::kFloat16);
  EXPECT_GE(op::min(x).item(), 2);
  EXPECT_LT(op::max(x).item(), 3);
  EXPECT_NEAR(op::mean(x).item(), 2.5, 0.01);
}

}  // namespace
}  // namespace emmex::testing
