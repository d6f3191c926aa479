// The test's own process never uses the library, so each of its children starts cold.

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <future>
#include <thread>

#include "array/state.h"
#include "emmex/function.h"
#include "emmex/runtime.h"
#include "engine/engine.h"
#include "suites/reliability/support/child.h"
#include "suites/reliability/support/serving.h"
#include "support/arrays.h"

#ifdef EMMEX_ADDRESS_SANITIZER
// A child lacks its parent's threads, so all that those hold would count as leaked.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int __lsan_is_turned_off() { return 1; }
#endif

namespace emmex::testing {
namespace {

#ifdef EMMEX_ADDRESS_SANITIZER
constexpr int kRounds = 20;  // Each fork copies the tables of its shadow memory.
#else
constexpr int kRounds = 1000;
#endif
constexpr int kColdRounds = kRounds / 10;

// Leaves work pending for the engine's thread, the pool and oneDNN, which ends in all ones.
NDArray pending_ones(int steps) {
  NDArray x = NDArray::ones({2, 16, 48, 48});
  const NDArray weight = NDArray::full({16, 8, 1, 1}, 0.125);
  const Attrs attrs = {
      {"kernel", "(1,1)"}, {"num_filter", "16"}, {"num_group", "2"}, {"no_bias", "true"}};
  for (int step = 0; step < steps; ++step) x = invoke("Convolution", {x, weight}, attrs)[0];
  return x;
}

bool is_all_ones(const NDArray& x) { return x.to_vector() == Floats(x.size(), 1); }

std::jthread repeating(std::function<void(int)> work) {
  return std::jthread([work = std::move(work)](const std::stop_token& stop) {
    for (int count = 0; !stop.stop_requested(); ++count) work(count);
  });
}

TEST(Fork, DuringWorkLeavesBothSidesWorking) {
  EXPECT_TRUE(passes_in_child([] {
    set_thread_count(2);
    const SharedModel model(classifier());
    const Images images(1, 16, 16);
    const Floats wanted = model(images);
    const std::jthread others[] = {
        repeating([&](int /*count*/) { EXPECT_EQ(model(images), wanted); }),
        repeating([&](int count) { model(Images(1, 4 + count % 31, 4 + count % 37)); }),
        repeating([](int /*count*/) { EXPECT_TRUE(is_all_ones(pending_ones(3))); })};
    for (int round = 0; round < kRounds; ++round) {
      const NDArray unfinished = pending_ones(4);
      ASSERT_TRUE(passes_in_child([&] {
        EXPECT_TRUE(is_all_ones(unfinished));
        EXPECT_TRUE(is_all_ones(pending_ones(1)));
        EXPECT_EQ(model(images), wanted);
        EXPECT_EQ(model(Images(2, 5, 5)).size(), 2 * kClasses);  // This one must be compiled.
      })) << round;
    }
  }));
}

TEST(Fork, WhileAnotherThreadFirstUsesTheLibrary) {
  const auto use = [] { EXPECT_TRUE(is_all_ones(pending_ones(1))); };
  for (int round = 0; round < kColdRounds; ++round) {
    ASSERT_TRUE(passes_in_child([&] {
      const std::jthread other(use);
      ::usleep(round * round);
      EXPECT_TRUE(passes_in_child(use));
    })) << round;
  }
}

TEST(Fork, DoesNotWaitForWorkOutsideTheEngine) {
  EXPECT_TRUE(passes_in_child([] {
    const NDArray held = NDArray::ones({3});
    std::promise<std::shared_ptr<engine::AsyncTask>> async_task;
    engine::submit_async({.reads = {region_of(held)}, .writes = {region_of(held)}},
                         [&](const auto& given) { async_task.set_value(given); });
    const NDArray later = held.copy();
    std::future<std::shared_ptr<engine::AsyncTask>> started = async_task.get_future();
    started.wait();
    const auto finish = [&] {
      started.get();
      async_task = {};
    };
    EXPECT_TRUE(passes_in_child([&] {
      EXPECT_TRUE(fails_with("when the process forked", [&] { later.wait(); }));
      NDArray::ones({3}).copy_to(held);
      finish();
      EXPECT_TRUE(is_all_ones(held));
      wait_all();
    }));
    finish();
    EXPECT_TRUE(is_all_ones(later));
  }));
}

void exit_with_work_pending(int round) {
  const NDArray unfinished = pending_ones(30);
  ::usleep(round % 50 * 20);
  std::exit(0);
}

TEST(Exit, WithWorkPendingEndsWell) {
  for (int round = 0; round < kColdRounds; ++round)
    ASSERT_TRUE(passes_in_child([&] { exit_with_work_pending(round); })) << round;
  EXPECT_TRUE(passes_in_child([] {
    pending_ones(1).wait();
    for (int round = 0; round < kRounds; ++round)
      ASSERT_TRUE(passes_in_child([&] { exit_with_work_pending(round); })) << round;
  }));
}

TEST(Exit, WhileAnotherThreadPredictsEndsWell) {
  for (int round = 0; round < kColdRounds; ++round) {
    ASSERT_TRUE(passes_in_child([&] {
      const SharedModel model(classifier());
      std::thread([&] {
        try {
          for (int count = 0;; ++count) model(Images(1, 30 + count % 7, 30 + count % 11));
        } catch (const std::runtime_error& error) {
          if (!std::string_view(error.what()).ends_with("the process is exiting")) std::abort();
        }
      }).detach();
      ::usleep(round * round);
      std::exit(0);
    })) << round;
  }
}

}  // namespace
}  // namespace emmex::testing
