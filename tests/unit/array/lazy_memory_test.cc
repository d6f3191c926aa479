// Large zeros and copies take no memory of their own until they are written.

#include <gtest/gtest.h>

#include <algorithm>

#include "array/sharing.h"
#include "array/state.h"
#include "emmex/emmex.h"
#include "engine/engine.h"
#include "support/draws.h"

namespace emmex::testing {
namespace {

constexpr std::int64_t kSize = 1 << 15;

const std::byte* address_of(const NDArray& array) {
  const std::byte* address = nullptr;
  engine::run_now({{region_of(array)}, {}},
                  [&](const engine::Access& access) { address = access.reads[0].data(); });
  return address;
}

TEST(LazyMemory, ACopySharesItsSourcesMemoryUntilOneIsWritten) {
  const NDArray source = NDArray::ones({kSize});
  const NDArray copy = source.copy();
  EXPECT_EQ(address_of(copy), address_of(source));
  NDArray::zeros({1}).copy_to(source.slice(0, 1));
  EXPECT_NE(address_of(copy), address_of(source));
}

TEST(LazyMemory, AWriteThroughAnAddressReachesNoCopy) {
  const NDArray source = NDArray::ones({kSize});
  const NDArray before = source.copy();
  auto* const numbers = reinterpret_cast<float*>(exposed_address(source));
  const NDArray after = source.copy();
  after.wait();
  numbers[0] = 5;
  EXPECT_EQ(before.to_vector<float>()[0], 1);
  EXPECT_EQ(after.to_vector<float>()[0], 1);
  op::zeros.into(source, {}, {.shape = {kSize}});
  source.wait();
  EXPECT_EQ(numbers[0], 0);
}

TEST(LazyMemory, ArraysBehaveAsIfEachHadItsOwn) {
  Draws draws(0);
  std::vector<NDArray> arrays;
  std::vector want(4, std::vector<float>(kSize));
  std::ranges::generate_n(std::back_inserter(arrays), 4, [] { return NDArray::zeros({kSize}); });
  for (int step = 1; step < 400; ++step) {
    const int to = draws.integer(0, 3);
    const int from = draws.integer(0, 3);
    const auto number = static_cast<float>(step);
    switch (draws.integer(0, 5)) {
      case 0:
        op::zeros.into(arrays[to], {}, {.shape = {kSize}});
        std::ranges::fill(want[to], 0);
        break;
      case 1:
        NDArray::full({1}, number).copy_to(arrays[to].slice(step, step + 1));
        want[to][step] = number;
        break;
      case 2:
        op::abs.into(arrays[to], {arrays[from]}, {});
        want[to] = want[from];
        break;
      case 3:
        ASSERT_EQ(arrays[to].to_vector<float>(), want[to]) << "step " << step;
        break;
      default:
        arrays[from].copy_to(arrays[to]);
        want[to] = want[from];
    }
  }
}

}  // namespace
}  // namespace emmex::testing
