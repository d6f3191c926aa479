// The engine's ordering, errors and memory.

#include "engine/engine.h"

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "base/error.h"
#include "emmex/runtime.h"
#include "engine/derived.h"
#include "support/arrays.h"
#include "support/draws.h"

namespace emmex::testing {
namespace {

using engine::Access;
using engine::Cost;
using engine::Region;

std::uint64_t& number_in(const Region& region) {
  return *reinterpret_cast<std::uint64_t*>(region.data());
}

void assign(const Region& cell, std::uint64_t value) {
  engine::submit(
      {{}, {cell}}, [=](const Access& access) { number_in(access.writes[0]) = value; },
      Cost::kLarge);
}

Region new_cell(std::uint64_t value) {
  Region cell = Region::allocate(sizeof(value), cpu());
  assign(cell, value);
  return cell;
}

std::uint64_t value_of(const Region& cell) {
  std::uint64_t value = 0;
  engine::run_now({{cell}, {}}, [&](const Access& access) { value = number_in(access.reads[0]); });
  return value;
}

void mix(const Region& a, const Region& b, const Region& target, Cost cost) {
  engine::submit(
      {{a, b}, {target}},
      [](const Access& access) {
        number_in(access.writes[0]) = (3 * number_in(access.reads[0])) + number_in(access.reads[1]);
      },
      cost);
}

void spoil(const Region& cell) {
  engine::submit({{}, {cell}}, [](const Access&) { fail("spoilt"); }, Cost::kLarge);
}

TEST(Engine, GivesTheResultsOfRunningInOrder) {
  Draws draws(0);
  std::vector<std::uint64_t> want = {1, 2, 3, 4, 5};
  std::vector<Region> cells;
  cells.reserve(want.size());
  for (const std::uint64_t value : want) cells.push_back(new_cell(value));
  for (int step = 0; step < 20000; ++step) {
    const int a = draws.integer(0, 4);
    const int b = draws.integer(0, 4);
    const int target = draws.integer(0, 4);
    mix(cells[a], cells[b], cells[target], draws.one_of({Cost::kSmall, Cost::kLarge}));
    want[target] = (3 * want[a]) + want[b];
    if (draws.chance(0.01)) {
      ASSERT_EQ(value_of(cells[a]), want[a]);
    }
  }
  for (int i = 0; i < 5; ++i) EXPECT_EQ(value_of(cells[i]), want[i]);
}

TEST(Engine, RaisesAnErrorOnceAtWhatDependsOnIt) {
  const Region source = new_cell(1);
  const Region result = new_cell(2);
  const Region bystander = new_cell(3);
  spoil(source);
  mix(source, bystander, result, Cost::kSmall);
  EXPECT_EQ(value_of(bystander), 3);
  EXPECT_TRUE(fails_with("spoilt", [&] { value_of(result); }));
  EXPECT_NO_THROW(value_of(source));
  EXPECT_NO_THROW(wait_all());
}

TEST(Engine, RaisesAnErrorInEachThreadAndThenGivesZeros) {
  const Region cell = new_cell(7);
  spoil(cell);
  const auto wait_twice = [&] {
    EXPECT_TRUE(fails_with("spoilt", [&] { value_of(cell); }));
    EXPECT_EQ(value_of(cell), 0);
  };
  std::jthread([] { EXPECT_TRUE(fails_with("spoilt", wait_all)); }).join();
  std::jthread(wait_twice).join();
  wait_twice();
}

TEST(Engine, ClearsAFailedResultButKeepsWhatItWouldHaveUpdated) {
  const Region source = new_cell(1);
  const Region updated = new_cell(2);
  // It gets the memory of an earlier array, if any.
  const auto used = [] { return Region::allocate(std::size_t{1} << 20, cpu()); };
  assign(used(), 99);
  const Region fresh = used();
  spoil(source);
  mix(source, updated, updated, Cost::kSmall);
  mix(source, source, fresh, Cost::kSmall);
  EXPECT_TRUE(fails_with("spoilt", wait_all));
  EXPECT_EQ(value_of(updated), 2);
  EXPECT_EQ(value_of(fresh), 0);
}

TEST(Engine, HidesNoErrorBehindTheOneThatWaitAllRaises) {
  const Region first = new_cell(1);
  const Region second = new_cell(2);
  spoil(first);
  spoil(second);
  EXPECT_TRUE(fails_with("spoilt", wait_all));
  EXPECT_TRUE(fails_with("spoilt", [&] { value_of(second); }));
}

TEST(Engine, KeepsAnOverwrittenErrorForWaitAll) {
  const Region cell = new_cell(1);
  spoil(cell);
  assign(cell, 5);
  EXPECT_EQ(value_of(cell), 5);
  EXPECT_TRUE(fails_with("spoilt", wait_all));
}

TEST(Engine, WorksInChildrenForkedBesideOtherThreads) {
  const auto fork_many = [] {
    for (int round = 0; round < 75; ++round) {
      const Region cell = new_cell(round);
      const pid_t child = fork();
      if (child == 0) {
        mix(cell, cell, cell, Cost::kLarge);
        _exit(value_of(cell) == 4U * round ? 0 : 1);
      }
      int status = -1;
      waitpid(child, &status, 0);
      ASSERT_EQ(status, 0);
    }
  };
  std::vector<std::jthread> threads;
  while (threads.size() < 4) threads.emplace_back(fork_many);
}

TEST(DerivedValues, AreKeptUntilTheirSourceChangesOrGoes) {
  constexpr std::size_t kBytes = 4096;
  const std::size_t bytes_before = engine::derived_bytes();
  {
    const Region cell = new_cell(1);
    int computations = 0;
    const auto use = [&] {
      engine::run_now({{cell}, {}}, [&](const Access& /*access*/) {
        engine::derived_value("recipe", std::array{&cell}, kBytes,
                              [&](std::byte* /*target*/) { ++computations; });
      });
    };
    use();
    use();
    EXPECT_EQ(computations, 1);
    assign(cell, 2);
    use();
    EXPECT_EQ(computations, 2);
    EXPECT_THAT(engine::derived_bytes() - bytes_before,
                ::testing::AllOf(::testing::Gt(kBytes), ::testing::Lt(2 * kBytes)));
    // The worker lets go of a finished task's buffers before it starts the next task.
    value_of(new_cell(0));
  }
  EXPECT_EQ(engine::derived_bytes(), bytes_before);
}

void derive_from(const Region& source) {
  engine::run_now({{source}, {}}, [&](const Access& /*access*/) {
    engine::derived_value("copy", std::array{&source}, source.size_bytes, [](std::byte*) {});
  });
}

TEST(DerivedValues, OfViewsThatSlideStayNearTheSizeOfTheirBuffer) {
  const std::size_t bytes_before = engine::derived_bytes();
  const Region table = Region::allocate(1'000'000, cpu());
  for (std::size_t offset = 0; offset < 500; ++offset) derive_from({table.buffer, offset, 100'000});
  EXPECT_LT(engine::derived_bytes() - bytes_before, 3 * table.size_bytes);
}

TEST(Memory, EmptiesTheCachesBeforeItReportsARequestThatItCannotMeet) {
  const Region cell = new_cell(1);
  derive_from(cell);
  EXPECT_TRUE(
      fails_with("out of memory", [] { const engine::Memory memory(std::size_t{1} << 60); }));
  EXPECT_EQ(engine::derived_bytes(), 0);
}

}  // namespace
}  // namespace emmex::testing
