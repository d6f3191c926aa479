// The thread pool.

#include "base/thread_pool.h"

#include <thread>

#include "base/error.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

TEST(ThreadPool, VisitsEachIndexOnceForSeveralCallers) {
  const auto count_visits = [] {
    std::vector<int> visits(1001);
    for (int round = 0; round < 500; ++round) {
      parallel_ranges(std::ssize(visits), 10, [&](std::int64_t begin, std::int64_t end) {
        parallel_tasks(static_cast<int>(end - begin), [&](int task) { ++visits[begin + task]; });
      });
    }
    EXPECT_THAT(visits, ::testing::Each(500));
  };
  const std::jthread other(count_visits);
  count_visits();
}

TEST(ThreadPool, HandsAnExceptionToTheCaller) {
  EXPECT_TRUE(fails_with("task 5", [] {
    parallel_tasks(8, [](int task) {
      if (task == 5) fail("task {}", task);
    });
  }));
}

}  // namespace
}  // namespace emmex::testing
