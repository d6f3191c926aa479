#include "emmex/autograd.h"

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
