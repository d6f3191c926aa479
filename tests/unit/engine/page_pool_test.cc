// The pool of large blocks.

#include "engine/page_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <span>

#include "support/draws.h"

namespace emmex::testing {
namespace {

constexpr std::size_t kMiB = 1 << 20;

TEST(PagePool, PagesOfOneSizeServeOthers) {
  engine::PagePool pool(64 * kMiB);
  std::byte* const whole = pool.take(8 * kMiB);
  pool.release(whole, 8 * kMiB);
  EXPECT_EQ(pool.take(kMiB), whole);
  EXPECT_EQ(pool.take(5 * kMiB), whole + kMiB);
  pool.release(whole, kMiB);
  pool.release(whole + kMiB, 5 * kMiB);
  EXPECT_EQ(pool.take(8 * kMiB), whole);
  EXPECT_EQ(pool.take(57 * kMiB), nullptr);
  pool.release(whole, 8 * kMiB);
  pool.release_spares();
}

TEST(PagePool, BlocksInUseNeverOverlap) {
  engine::PagePool pool(48 * kMiB);
  Draws draws(0);
  std::vector<std::span<std::byte>> blocks(12);
  for (int turn = 0; turn < 400; ++turn) {
    const auto number = static_cast<std::byte>(draws.integer(0, 11));
    std::span<std::byte>& block = blocks[static_cast<int>(number)];
    ASSERT_EQ(std::ranges::count(block, number), std::ssize(block));
    if (!block.empty()) pool.release(block.data(), block.size());
    if (draws.chance(0.05)) pool.release_spares();
    const std::size_t size = draws.integer(1, draws.chance(0.2) ? 3 * kMiB : kMiB / 4);
    block = {pool.take(size), size};
    std::ranges::fill(block, number);
  }
  for (const std::span<std::byte> block : blocks) pool.release(block.data(), block.size());
  pool.release_spares();
}

}  // namespace
}  // namespace emmex::testing
