// What the passes are there for: fewer steps and less memory.

#include <algorithm>

#include "ir/build.h"
#include "ir/math.h"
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

TEST(Passes, LeaveOneStepForAConvolutionWithScaleBiasResidualAndRelu) {
  Sample s(0);
  const Value x = transpose(s.input({kFloat, {1, 8, 8, 16}}), {0, 3, 1, 2});
  const ir::Conv conv = {
      ir::Conv::Role::kForward, {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}, 1, x.shape()};
  const Value y = ir::apply(conv, {x, s.input({kFloat, {16, 16, 3, 3}})});
  const Value scale = 1 / sqrt(s.input({kFloat, {16, 1, 1}}));
  s.graph.outputs = {transpose(relu(y * scale + s.input({kFloat, {16, 1, 1}}) + x), {0, 2, 3, 1})};
  const plan::Plan plan(s.graph, backend::cpu_backend(),
                        {.fixed_inputs = {false, true, true, true}});
  EXPECT_EQ(step_count(plan), 1) << plan.describe();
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
