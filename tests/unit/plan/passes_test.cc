// What the passes are there for: fewer steps and less memory.

#include "plan/passes.h"

#include <algorithm>

#include "emmex/runtime.h"
#include "ir/build.h"
#include "ir/gradient.h"
#include "ir/math.h"
#include "plan/split.h"
#include "support/sample.h"

namespace emmex::testing {
namespace {

using ir::Value;

constexpr DType kFloat = DType::kFloat32;

std::ptrdiff_t step_count(const plan::Plan& plan) {
  return std::ranges::count(plan.describe(), '\n');
}

TEST(Passes, FuseAChainAndItsSumIntoOneStep) {
  Sample s(0);
  const Value x = s.input({kFloat, {8, 100}});
  s.graph.outputs = {sum(tanh(x * s.input({kFloat, {100}}) + 1) * x, {1})};
  const plan::Plan plan(s.graph, backend::cpu_backend());
  EXPECT_EQ(step_count(plan), 1) << plan.describe();
}

TEST(Passes, LeaveOneStepForAConvolutionWithBatchNormResidualAndRelu) {
  Sample s(0);
  // A step of its own, since a convolution of the graph's input keeps its weights.
  const Value x = transpose(relu(s.input({kFloat, {1, 8, 8, 16}})), {0, 3, 1, 2});
  const ir::Conv conv = {
      ir::Conv::Role::kForward, {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, 1, x.shape()};
  const Value y = ir::apply(conv, {x, s.input({kFloat, {16, 16, 3, 3}})});
  const Value scale = 1 / sqrt(s.input({kFloat, {16, 1, 1}}));
  const Value centered = y + -s.input({kFloat, {16, 1, 1}});
  const Value shifted = centered * scale + s.input({kFloat, {16, 1, 1}});
  s.graph.outputs = {transpose(relu(shifted + x), {0, 2, 3, 1})};
  const plan::Plan plan(s.graph, backend::cpu_backend(),
                        {.fixed_inputs = {false, true, true, true, true}});
  EXPECT_EQ(step_count(plan), 2) << plan.describe();
}

void expect_right(const Sample& s, const plan::Plan& plan) {
  const std::vector<Data> want = s.expected();
  const std::vector<Data> got = s.run(plan);
  for (std::size_t i = 0; i < want.size(); ++i)
    EXPECT_TRUE(agree(got[i], want[i], 1e-5, 30)) << "output " << i << "\n" << plan.describe();
}

Value convolved(Sample& s, Value x, std::int64_t filters, std::int64_t groups,
                const ir::Window& window) {
  const Value weight = s.input(
      {kFloat, {filters, x.shape()[1] / groups, window.size[0], window.size[1]}}, {-0.4, 0.4});
  const Value y =
      ir::apply(ir::Conv{ir::Conv::Role::kForward, window, groups, x.shape()}, {x, weight});
  return s.draws.chance(0.5) ? y : clamp(y + s.input({kFloat, {filters, 1, 1}}), 0, 6);
}

TEST(Passes, ChainTheConvolutionsOfAnInvertedBottleneck) {
  const ir::Window point = {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}};
  const ir::Window square = {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Sample s(seed);
    const auto pair = [&](int low, int high) {
      return Shape{s.draws.integer(low, high), s.draws.integer(low, high)};
    };
    const std::int64_t height = (12L * thread_count()) + s.draws.integer(8, 40);
    const Value x =
        transpose(s.input({kFloat, {s.draws.integer(1, 3), height, 80, 5}}), {0, 3, 1, 2});
    const std::int64_t wide = s.draws.one_of({7, 16, 40});
    const bool has_residual = seed % 3 == 0;
    const ir::Window window = {pair(1, 4), pair(1, 3), pair(1, 2), pair(0, 4), pair(0, 4)};
    Value y = convolved(s, x, wide, 1, seed % 2 == 0 ? point : square);
    y = convolved(s, y, wide, wide, has_residual ? square : window);
    if (seed % 4 == 1) y = convolved(s, y, wide, wide, square);
    y = has_residual ? ir::apply(ir::Conv{ir::Conv::Role::kForward, point, 1, y.shape()},
                                 {y, s.input({kFloat, {5, wide, 1, 1}}, {-0.4, 0.4})}) +
                           x
                     : convolved(s, y, 5, 1, point);
    s.graph.outputs = {transpose(y, {0, 2, 3, 1})};
    std::vector is_fixed(s.inputs.size(), true);
    is_fixed[0] = false;
    const plan::Plan plan(s.graph, backend::cpu_backend(), {.fixed_inputs = is_fixed});
    EXPECT_EQ(step_count(plan), 1) << plan.describe();
    expect_right(s, plan);
  }
}

TEST(Passes, MakeOneProductOfASharedWeightsGradient) {
  Sample s(0);
  const Value weight = s.input({kFloat, {40, 50}});
  ir::Values outputs;
  ir::Values gradients;
  for (int step = 0; step < 5; ++step) {
    outputs.push_back(s.input({kFloat, {3, 50}}));
    gradients.push_back(s.input({kFloat, {3, 40}}));
  }
  const Value turned = swap_last_axes(weight);
  for (Value& x : outputs) x = matmul(x, turned);
  s.graph.outputs = ir::differentiate(outputs, gradients, {weight});
  const plan::Plan plan(s.graph, backend::cpu_backend());
  EXPECT_EQ(step_count(plan), 3) << "two joins and a product:\n" << plan.describe();
  expect_right(s, plan);
}

TEST(Passes, KeepOneArrayOfANormalizedAndRectifiedImageForTheBackwardPass) {
  Sample s(0);
  const Value x = tanh(s.input({kFloat, {4, 8, 6, 6}}));
  const ir::Type channels = {kFloat, {1, 8, 1, 1}};
  const ir::Values inputs = {x, s.input(channels), s.input(channels)};
  const Value y =
      sum(square(relu(s.graph.add_node(ir::Normalize{{0, 2, 3}, 0.1}, inputs)[0])), {1, 2, 3});
  const ir::Values sources = s.graph.inputs();
  s.graph.outputs = ir::differentiate({y}, {s.input(y.type())}, sources);
  s.graph.outputs.insert(s.graph.outputs.begin(), y);
  const plan::Split halves = plan::split(
      *plan::simplify(*plan::decompose(s.graph, backend::cpu_backend())), {sources.size(), 1, 1});
  EXPECT_EQ(std::ranges::count(halves.forward->outputs, x.type(), &Value::type), 1);
}

TEST(Passes, FindTheVarianceOfALargeBatchFarFromZeroWhoseFirstImagesDiffer) {
  Sample s(0);
  const Shape shape = {16, 4, 48, 48};
  const Value is_first = cast(ir::positions(s.graph, shape, 0, kFloat) < 2, kFloat);
  const Value x = s.input({kFloat, shape}, {999, 1001}) + (is_first * 50);
  const ir::Type channels = {kFloat, {1, 4, 1, 1}};
  const Value variance =
      s.graph.add_node(ir::Normalize{{0, 2, 3}, 0.1}, {x, s.input(channels), s.input(channels)})[2];
  const Value wide = cast(x, DType::kFloat64);
  s.graph.outputs = {variance, cast(mean(square(wide - mean(wide, {0, 2, 3})), {0, 2, 3}), kFloat)};
  const std::vector<Data> got = s.run(plan::Plan(s.graph, backend::cpu_backend()));
  EXPECT_TRUE(agree(got[0], got[1], 1e-5, 0));
}

// Such results take stores that pass the caches, and odd dimensions misalign them.
TEST(Passes, WriteResultsThatAreTooLargeForTheCaches) {
  Sample s(0);
  const Value row = s.input({kFloat, {1, 1001}});
  const Value column = s.input({kFloat, {6301, 1}});
  const Value x = row * column;
  const Value sampled = slice_axis(x, 0, 6200, 6301);
  const Value turned = swap_last_axes(x);
  s.graph.outputs = {x, turned, softmax(x, 1), softmax(sampled, 1)};
  const std::vector<Data> got = s.run(plan::Plan(s.graph, backend::cpu_backend()));
  for (std::int64_t i = 0; i < x.shape().size(); i += 7) {
    const auto want = static_cast<float>(s.inputs[0].at(i % 1001) * s.inputs[1].at(i / 1001));
    ASSERT_EQ(got[0].at(i), want) << i;
    ASSERT_EQ(got[1].at((i % 1001 * 6301) + (i / 1001)), want) << i;
  }
  for (std::int64_t i = 0; i < got[3].size(); ++i)
    ASSERT_EQ(got[2].at((6200L * 1001) + i), got[3].at(i)) << i;
}

TEST(Passes, ReuseTheMemoryOfValuesThatAreDone) {
  Sample s(0);
  Value x = s.input({kFloat, {100000}});
  for (int i = 0; i < 20; ++i) x = x - reduce(ir::Reduction::kMax, x, {0});
  s.graph.outputs = {x};
  EXPECT_LT(plan::Plan(s.graph, backend::cpu_backend()).arena_bytes(), 3 * x.type().size_bytes());
}

}  // namespace
}  // namespace emmex::testing
