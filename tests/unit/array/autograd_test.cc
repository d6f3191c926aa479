// Recording, backward passes and higher-order gradients.

#include "emmex/autograd.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "array/sharing.h"
#include "emmex/ops/reduction.h"
#include "emmex/tensor.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

NDArray variable(const Shape& shape, GradReq request = GradReq::kWrite) {
  NDArray x = counting(shape, 1);
  x.attach_grad(request);
  return x;
}

TEST(Autograd, SumsTheGradientsOfAllUses) {
  const NDArray x = variable({2, 2});
  const auto recording = autograd::record();
  (x * x + x.at(1)).backward();
  EXPECT_TRUE(holds(x.grad(), {2, 2}, {2, 4, 8, 10}));
}

TEST(Autograd, FreesTheGraphUnlessItIsRetained) {
  const NDArray x = variable({1}, GradReq::kAdd);
  const auto recording = autograd::record();
  const NDArray y = x * 3;
  autograd::backward({y}, {.head_gradients = {NDArray::full({1}, 10)}, .retain_graph = true});
  y.backward();
  EXPECT_TRUE(holds(x.grad(), {1}, {33}));
  EXPECT_TRUE(fails_with("retain_graph", [&] { y.backward(); }));
}

TEST(Autograd, GivesGradientsOfAnyOrder) {
  const NDArray x = variable({2});
  const auto recording = autograd::record();
  NDArray y = pow(x, 4);
  for (int order = 0; order < 3; ++order)
    y = autograd::gradients({y}, {x}, {.create_graph = true})[0];
  EXPECT_TRUE(holds(y, {2}, {24, 48}));
}

TEST(Autograd, StopsAtPausesAndAtNewVariables) {
  const NDArray x = variable({1});
  const auto recording = autograd::record();
  const NDArray middle = x * 5;
  middle.attach_grad();
  NDArray constant;
  {
    const auto paused = autograd::pause();
    constant = x * 7;
  }
  (middle * constant + x).backward();
  EXPECT_TRUE(holds(x.grad(), {1}, {1}));
  EXPECT_TRUE(holds(middle.grad(), {1}, {7}));
}

TEST(Autograd, RefusesWhatWouldGiveAWrongGradient) {
  NDArray x = variable({1});
  EXPECT_TRUE(fails_with("no history", [&] { (x * 2).backward(); }));
  const auto recording = autograd::record();
  EXPECT_TRUE(fails_with("in place", [&] { x += 1; }));
}

TEST(Autograd, UsesTheValuesThatTheForwardPassSaw) {
  // The larger size shares its memory with a copy until one is written.
  for (const std::int64_t size : {3, 30'000}) {
    const NDArray w = variable({size});
    NDArray discount = NDArray::ones({size});
    const NDArray view = discount.slice(0, 1);
    const auto recording = autograd::record();
    NDArray loss = w * 0;
    for (int step = 0; step < 3; ++step) {
      loss = loss + w * discount;
      discount *= 0.5;
    }
    loss.backward();
    EXPECT_TRUE(matches(w.grad(), NDArray::full({size}, 1.75)));
    EXPECT_TRUE(holds(view, {1}, {0.125}));
  }
}

TEST(Autograd, KeepsAnOverwrittenResultAndOverlappingViews) {
  const NDArray w = variable({2});
  const NDArray table = counting({4}, 1);
  const auto recording = autograd::record();
  const NDArray root = op::sqrt(w * w);
  const NDArray loss = root + w * table.slice(0, 2) + w * table.slice(1, 3);
  const auto paused = autograd::pause();
  NDArray::zeros({2}).copy_to(root);
  NDArray::zeros({1}).copy_to(table.slice(1, 2));
  loss.backward();
  EXPECT_TRUE(holds(w.grad(), {2}, {4, 6}));
}

TEST(Autograd, GivesHigherOrdersAtTheRecordedPoint) {
  const NDArray x = variable({2});
  const auto recording = autograd::record();
  const NDArray y = op::exp(x);
  NDArray::zeros({2}).copy_to(x.detach());
  autograd::gradients({y}, {x}, {.create_graph = true})[0].backward();
  EXPECT_TRUE(holds(x.grad(), {2}, {std::exp(1), std::exp(2)}));
}

TEST(Autograd, LeavesAnExposedArrayAtItsAddress) {
  const NDArray w = variable({30'000});
  NDArray x = NDArray::ones(w.shape());
  const auto* const first = reinterpret_cast<const float*>(exposed_address(x));
  const auto recording = autograd::record();
  const NDArray y = w * x;
  x += 4;
  y.backward();
  x.wait();
  EXPECT_EQ(*first, 5);
  EXPECT_TRUE(matches(w.grad(), NDArray::ones(w.shape())));
}

TEST(Autograd, KeepsWhatIsOverwrittenThroughAnEarlierPointer) {
  const NDArray w = variable({30'000});
  const NDArray x = NDArray::ones(w.shape());
  const std::span numbers(reinterpret_cast<float*>(exposed_address(x)), x.size());
  const auto recording = autograd::record();
  NDArray total = NDArray::zeros(w.shape());
  for (const float next : {1.F, 3.F, 100.F}) {
    total = total + w * x;
    total.wait();
    std::ranges::fill(numbers, next);
  }
  total.backward();
  EXPECT_TRUE(matches(w.grad(), NDArray::full(w.shape(), 1 + 1 + 3)));
}

TEST(Autograd, GivesHigherOrdersAfterAWriteThroughAnEarlierPointer) {
  const NDArray x = variable({2});
  auto* const first = reinterpret_cast<float*>(exposed_address(x));
  const auto recording = autograd::record();
  const NDArray y = op::exp(x);
  y.wait();
  *first = 0;
  autograd::gradients({y}, {x}, {.create_graph = true})[0].backward();
  EXPECT_TRUE(holds(x.grad(), {2}, {std::exp(1), std::exp(2)}));
}

TEST(Autograd, CopiesALentArrayOnceAndOnlyIfAGradientNeedsIt) {
  const NDArray w = variable({2});
  exposed_address(w);
  const std::weak_ptr<engine::Buffer>& copy = region_of(w).buffer->watches().last_copy;
  const auto recording = autograd::record();
  const NDArray linear = w.at(0) + w;
  EXPECT_TRUE(copy.expired());
  const NDArray first = w * linear;
  const std::shared_ptr<engine::Buffer> shared = copy.lock();
  const NDArray second = w * first;
  EXPECT_NE(shared, nullptr);
  EXPECT_EQ(copy.lock(), shared);
}

TEST(Autograd, WatchesNoArrayOnceTheBackwardPassIsSubmitted) {
  const NDArray w = variable({2});
  const auto recording = autograd::record();
  const NDArray y = w * w;
  EXPECT_NE(region_of(w).buffer->watches().first, nullptr);
  y.backward();
  EXPECT_EQ(region_of(w).buffer->watches().first, nullptr);
}

TEST(Autograd, SurvivesAVeryLongTape) {
  const NDArray x = variable({1});
  const auto recording = autograd::record();
  NDArray y = x;
  for (int i = 0; i < 50001; ++i) y = -y;
  autograd::backward({y}, {.retain_graph = true});
  EXPECT_TRUE(holds(x.grad(), {1}, {-1}));
}

}  // namespace
}  // namespace emmex::testing
