#include <latch>
#include <thread>

#include "emmex/autograd.h"
#include "emmex/function.h"
#include "emmex/module.h"
#include "emmex/runtime.h"
#include "suites/reliability/support/serving.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

void on_threads(int count, const std::function<void(int)>& body) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) {
    threads.emplace_back([&, number] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(body(number));
    });
  }
}

// The threads go first, so that they also race to fill each cache.
TEST(Threads, EightShareACachedOpAndEightOwnPredictors) {
  constexpr int kThreads = 16;
  constexpr int kCalls = 40;
  set_thread_count(3);
  // From work for the caller's thread to work for the engine's and the pool.
  const std::vector<Images> requests = {{1, 8, 8}, {2, 9, 13}, {1, 32, 32}, {3, 40, 24}, {1, 5, 7}};
  const Checkpoint model = classifier();
  const SharedModel shared(model);
  std::vector<std::vector<Floats>> results(kThreads);
  on_threads(kThreads, [&](int number) {
    std::optional<Predictor> own;
    if (number % 2 == 1) own.emplace(model);
    for (int call = 0; call < kCalls; ++call) {
      const Images& images = requests[(number + call) % requests.size()];
      results[number].push_back(own ? (*own)(images) : shared(images));
    }
  });

  const SharedModel alone(model);
  std::vector<Floats> wanted(requests.size());
  std::ranges::transform(requests, wanted.begin(), std::cref(alone));
  ASSERT_NE(wanted[0], wanted[4]);
  for (int number = 0; number < kThreads; ++number) {
    for (int call = 0; call < kCalls; ++call)
      ASSERT_EQ(results[number].at(call), wanted[(number + call) % requests.size()]) << number;
  }
}

TEST(Threads, EachHasATapeOfItsOwnOverSharedWeights) {
  const NDArray weight = NDArray::full({200, 200}, 0.5);
  on_threads(8, [&](int number) {
    const NDArray x = NDArray::full({4, 200}, number);
    x.attach_grad();
    for (int step = 0; step < 10; ++step) {
      const auto recording = autograd::record();
      invoke("square", invoke("dot", {x, weight.copy()}))[0].backward();
      ASSERT_TRUE(matches(x.grad(), NDArray::full({4, 200}, 20000 * number)));
    }
  });
}

TEST(Threads, WritesToOneArrayAllCount) {
  const NDArray total = NDArray::zeros({100'000});
  on_threads(8, [&](int /*number*/) {
    for (int step = 0; step < 25; ++step)
      invoke("_plus_scalar", {total}, {{"scalar", "1"}}, {total});
  });
  EXPECT_TRUE(matches(total, NDArray::full({100'000}, 200)));
}

TEST(Threads, ShareAScriptModule) {
  const Module module("Steps");
  module.register_buffer("step", NDArray::full({3}, 2));
  module.define(
      "def forward(self, x, count: int):\n"
      "  for i in range(count):\n"
      "    x = x + self.step\n"
      "  return x\n");
  on_threads(8, [&](int number) {
    for (int count = 1; count < 6; ++count) {
      const Dynamic result = module.forward({NDArray::full({3}, number), count});
      ASSERT_TRUE(matches(result.tensors().at(0), NDArray::full({3}, number + 2 * count)));
    }
  });
}

}  // namespace
}  // namespace emmex::testing
