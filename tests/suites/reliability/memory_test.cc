#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/error.h"
#include "emmex/autograd.h"
#include "emmex/executor.h"
#include "emmex/function.h"
#include "emmex/runtime.h"
#include "suites/reliability/support/child.h"
#include "suites/reliability/support/serving.h"
#include "support/draws.h"

namespace emmex::testing {
namespace {

struct Use {
  double heap_bytes = 0;
  double resident_bytes = 0;
};

Use memory_in_use() {
  wait_all();
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  const struct mallinfo2 heap = mallinfo2();
  return {static_cast<double>(heap.uordblks + heap.hblkhd), pages * ::getpagesize()};
}

// The caches have the first half of the steps to fill. One block lost in each step of the second
// half would pass the bound on the heap, since none is smaller than 32 bytes. Resident memory rises
// and falls as the heap is trimmed, so its peaks are compared.
void expect_flat(int steps, const std::function<void(int)>& step) {
  Use middle;
  std::array<double, 4> peaks{};
  for (int number = 0; number < steps; ++number) {
    if (number == steps / 2) middle = memory_in_use();
    step(number);
    double& peak = peaks[4 * number / steps];
    if (number % 250 == 0) peak = std::max(peak, memory_in_use().resident_bytes);
  }
  const Use end = memory_in_use();
  std::puts(text("heap after {} and {} steps: {:.2f} and {:.2f} MB; "
                 "most resident in the last two quarters: {:.1f} and {:.1f} MB",
                 steps / 2, steps, middle.heap_bytes / 1e6, end.heap_bytes / 1e6, peaks[2] / 1e6,
                 peaks[3] / 1e6)
                .c_str());
  EXPECT_LT(end.heap_bytes - middle.heap_bytes, 16.0 * steps / 2);
  EXPECT_LT(peaks[3] - peaks[2], 4e6);
}

// Each shape differs from the last. One in 25 is rare, and those are more than any cache holds.
template <class Model>
void expect_flat_predictions() {
  Model model(classifier());
  std::vector<Images> common;
  common.reserve(24);
  for (int i = 0; i < 24; ++i) common.emplace_back(1 + i % 2, 5 + i % 5, 5 + i % 7);
  Draws draws(1);
  expect_flat(100'000, [&](int step) {
    const Floats scores =
        step % 25 < 24
            ? model(common[step % 25])
            : model(Images(draws.integer(1, 8), draws.integer(4, 24), draws.integer(4, 24)));
    ASSERT_GT(scores[0], 0);
  });
}

TEST(Memory, IsFlatOverACachedOpsPredictions) {
  EXPECT_TRUE(passes_in_child(expect_flat_predictions<SharedModel>));
}

TEST(Memory, IsFlatOverAPredictorsPredictions) {
  EXPECT_TRUE(passes_in_child(expect_flat_predictions<Predictor>));
}

// Adam, with a rate that is new at every step.
class Learner {
 public:
  void update(const std::string& name, const NDArray& weight, const NDArray& gradient, int step) {
    const auto [state, is_new] = moments_.try_emplace(name);
    if (is_new) state->second = {NDArray::zeros(weight.shape()), NDArray::zeros(weight.shape())};
    invoke("adam_update", {weight, gradient, state->second.first, state->second.second},
           {{"lr", text("{}", 1.0 / (100 + step))}}, {weight});
  }

 private:
  ByName<std::pair<NDArray, NDArray>> moments_;
};

TEST(Memory, IsFlatOverAnExecutorsTrainingSteps) {
  EXPECT_TRUE(passes_in_child([] {
    const Checkpoint model = classifier();
    // Minus the logarithm of the first class's probability.
    const Symbol first =
        compose("slice_axis", {model.symbol}, {{"axis", "1"}, {"begin", "0"}, {"end", "1"}});
    const Symbol loss = compose("negative", {compose("log", {first})});
    const NDArray data = NDArray::from({4, kChannels, 12, 12}, Images(4, 12, 12).pixels);
    Executor executor = Executor::simple_bind(loss, {{"data", data}});
    for (const auto& [name, array] : model.arrays) array.copy_to(executor.arrays().at(name));
    Learner learner;
    expect_flat(10'000, [&](int step) {
      executor.forward(true);
      executor.backward();
      for (const auto& [name, gradient] : executor.gradients())
        learner.update(name, executor.arrays().at(name), gradient.array, step);
    });
    EXPECT_LT(executor.outputs()[0].to_vector()[0], 0.01);
  }));
}

TEST(Memory, IsFlatOverAutogradsTrainingSteps) {
  EXPECT_TRUE(passes_in_child([] {
    const NDArray weight = NDArray::full({64, 512}, 0.01);
    weight.attach_grad();
    Learner learner;
    expect_flat(10'000, [&](int step) {
      // An inference in between keeps packed weights, which each update makes stale.
      const NDArray data = NDArray::ones({1 + step % 40, 512});
      const Attrs dense = {{"num_hidden", "64"}, {"no_bias", "true"}};
      invoke("FullyConnected", {data, weight}, dense);
      {
        const auto recording = autograd::record();
        const NDArray kept = invoke("Dropout", {data}, {{"p", "0.1"}})[0];
        invoke("square", invoke("FullyConnected", {kept, weight}, dense))[0].backward();
      }
      learner.update("weight", weight, weight.grad(), step);
    });
    EXPECT_LT(std::abs(weight.to_vector()[0]), 0.005);
  }));
}

}  // namespace
}  // namespace emmex::testing
