// Fails one allocation after another in a piece of work, on whichever thread makes it.

#include <atomic>
#include <cstdlib>
#include <new>

#include "emmex/autograd.h"
#include "emmex/function.h"
#include "emmex/runtime.h"
#include "suites/reliability/support/child.h"
#include "suites/reliability/support/serving.h"

namespace {

// The allocation that brings this to zero fails.
std::atomic<std::int64_t> countdown = 0;

}  // namespace

void* operator new(std::size_t size_bytes) {
  void* const block = --countdown == 0 ? nullptr : std::malloc(size_bytes);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}
[[gnu::noinline]] void operator delete(void* block) noexcept { std::free(block); }
[[gnu::noinline]] void operator delete(void* block, std::size_t /*size_bytes*/) noexcept {
  std::free(block);
}

namespace emmex::testing {
namespace {

// Each try gives the right result or says that memory ran out, and the call after it works.
void expect_to_survive_each_failure(const std::function<Floats()>& work) {
  const Floats wanted = work();
  int errors = 0;
  for (std::int64_t position = 1; countdown <= 0; ++position) {
    std::optional<Floats> result;
    const auto attempt = [&](const auto& action) {
      try {
        action();
      } catch (const std::exception& error) {
        ++errors;
        EXPECT_THAT(error.what(), ::testing::ContainsRegex("out of memory|bad_alloc"));
      }
    };
    const auto call = [&] { result = work(); };
    countdown = position;
    attempt(call);
    attempt(wait_all);
    const std::int64_t left = countdown.exchange(0);
    ASSERT_EQ(result.value_or(wanted), wanted) << position;
    ASSERT_EQ(work(), wanted) << position;
    countdown = left;
  }
  countdown = 0;
  EXPECT_GT(errors, 10);
}

TEST(FailedAllocation, InAPredictionIsAnError) {
  EXPECT_TRUE(passes_in_child([] {
    const SharedModel model(classifier());
    const Images images(2, 32, 32);
    expect_to_survive_each_failure([&] { return model(images); });
  }));
}

TEST(FailedAllocation, InLoadingAndCompilingIsAnError) {
  EXPECT_TRUE(passes_in_child([] {
    const Checkpoint model = classifier();
    const Images images(1, 8, 8);
    expect_to_survive_each_failure([&] { return Predictor(model)(images); });
  }));
}

TEST(FailedAllocation, InATrainingStepIsAnError) {
  EXPECT_TRUE(passes_in_child([] {
    const NDArray x = NDArray::full({100'000}, 0.5);
    x.attach_grad();
    expect_to_survive_each_failure([&] {
      const auto recording = autograd::record();
      NDArray y = x;
      for (int step = 0; step < 3; ++step) y = invoke("elemwise_mul", {y, x})[0];
      y.backward();
      return x.grad().slice(0, 2).to_vector();
    });
  }));
}

}  // namespace
}  // namespace emmex::testing
