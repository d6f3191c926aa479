// Exports of small graphs, which the import then runs. The Python tests ask ONNX Runtime.

#include "emmex/onnx.h"
#include "emmex/ops/control_flow.h"
#include "emmex/tensor.h"
#include "interop/onnx/import/imported_model.h"
#include "support/arrays.h"
#include "support/draws.h"

namespace emmex {
namespace {

using testing::counting;
using testing::fails_with;
using testing::holds;
using Symbols = std::vector<Symbol>;

std::vector<NDArray> run(const Bytes& bytes, const std::vector<NDArray>& inputs) {
  const onnx::ImportedModel imported(onnx::read_model(bytes, {}));
  return imported.run(imported.with_initializers(inputs));
}

Symbol apply(const char* op, const Symbols& inputs, const Attrs& attrs = {}) {
  return compose(op, inputs, attrs, "node");
}

TEST(OnnxExport, ComputesWhatDependsOnTheBatchSize) {
  const Symbol x = Symbol::variable("x");
  const Symbol outputs =
      Symbol::group({apply("mean", {x}, {{"axis", "0"}}), apply("shape_array", {x}),
                     apply("reverse", {x}, {{"axis", "0"}})});
  const Bytes bytes = to_onnx(Checkpoint{outputs}, {.shapes = {{"x", {1, 2}}}});
  const std::vector<NDArray> four = run(bytes, {counting({4, 2})});
  EXPECT_TRUE(holds(four[0], {2}, {3, 4}));
  EXPECT_TRUE(holds(four[1], {2}, {4, 2}));
  EXPECT_TRUE(holds(four[2], {4, 2}, {6, 7, 4, 5, 2, 3, 0, 1}));
  EXPECT_TRUE(holds(run(bytes, {counting({1, 2})})[0], {2}, {0, 1}));
}

TEST(OnnxExport, BatchesOnlyTheInputsThatHaveTheBatchSize) {
  const Checkpoint product = {apply("dot", {Symbol::variable("x"), Symbol::variable("m")})};
  OnnxOptions options = {.shapes = {{"x", {1, 2}}, {"m", {2, 1}}}};
  EXPECT_TRUE(holds(run(to_onnx(product, options), {counting({3, 2}), counting({2, 1}, 1)})[0],
                    {3, 1}, {2, 8, 14}));
  options.batch_axes = {{"x", -1}, {"m", 1}};
  options.input_order = {"m"};
  EXPECT_TRUE(holds(run(to_onnx(product, options), {counting({2, 3}), counting({1, 2}, 1)})[0],
                    {1, 3}, {6, 9, 12}));
}

TEST(OnnxExport, ALoopStopsWhereItsInputSays) {
  const op::Step<Symbol> loop = op::while_loop<Symbol>(
      [](const Symbols& states) { return apply("_lesser_scalar", states, {{"scalar", "10"}}); },
      [](const Symbols& states) { return op::Step<Symbol>{{states[0] + 0.5}, {states[0] * 2}}; },
      {Symbol::variable("x")}, 4);
  const Bytes bytes = to_onnx(Checkpoint{Symbol::group({loop.outputs[0], loop.states[0]})},
                              {.dynamic_batch = false, .shapes = {{"x", {1}}}});
  const std::vector<NDArray> early = run(bytes, {NDArray::full({1}, 3)});
  EXPECT_TRUE(holds(early[0], {4, 1}, {3.5, 6.5, 0, 0}));
  EXPECT_TRUE(holds(early[1], {1}, {12}));
  EXPECT_TRUE(holds(run(bytes, {NDArray::full({1}, 0.25)})[1], {1}, {4}));
}

TEST(OnnxExport, ALoopThatNeverRunsGivesZeros) {
  const op::Step<Symbol> loop = op::while_loop<Symbol>(
      [](const Symbols& states) { return apply("_lesser_scalar", states, {{"scalar", "10"}}); },
      [](const Symbols& states) { return op::Step<Symbol>{{states[0] + 1}, {states[0] * 2}}; },
      {Symbol::variable("x")}, 2);
  const Bytes bytes =
      to_onnx(Checkpoint{loop.outputs[0]}, {.dynamic_batch = false, .shapes = {{"x", {1}}}});
  EXPECT_TRUE(holds(run(bytes, {NDArray::full({1}, 11)})[0], {2, 1}, {0, 0}));
}

TEST(OnnxExport, LeavesAnyDimensionOfAModuleOpen) {
  Module module("M");
  module.define(R"(
def forward(self, x):
  rows = x.reshape(x.size(0) * x.size(1), x.size(2))[1:] / x.size(1)
  return rows + torch.arange(x.size(2))
)");
  const Bytes bytes = to_onnx(module, {counting({1, 4, 4})}, {.shapes = {{"x", {1, -1, -1}}}});
  EXPECT_TRUE(holds(run(bytes, {counting({1, 2, 3})})[0], {1, 3}, {1.5, 3, 4.5}));
  EXPECT_TRUE(holds(run(bytes, {counting({3, 1, 1})})[0], {2, 1}, {1, 2}));
}

TEST(OnnxExport, RefusesWithTheCause) {
  const Symbol x = Symbol::variable("x");
  const ByName<Shape> shapes = {{"x", {2, 2}}};
  const struct {
    Symbol symbol;
    OnnxOptions options;
    const char* message;
  } cases[] = {
      {x + 1, {}, "'x'"},
      {x + 1, {.shapes = {{"y", {1}}}}, "'y' is none of the graph's inputs: x"},
      {x + 1, {.shapes = shapes, .batch_axes = {{"x", 2}}}, "its batch axis can't be 2"},
      {x + 1,
       {.dynamic_batch = false, .shapes = shapes, .batch_axes = {{"x", 0}}},
       "only to a dynamic batch"},
      {apply("Reshape", {x}, {{"shape", "(4,)"}}),
       {.shapes = shapes},
       "Reshape 'node': it needs the batch size to be fixed"},
      {apply("Reshape", {x}, {{"shape", "(0, 224)"}}),
       {.shapes = {{"x", {1, -1}}}},
       "Reshape 'node': it needs axis 1 of 'x' to be fixed"},
      {apply("FullyConnected", {x}, {{"num_hidden", "1"}}),
       {.shapes = shapes},
       "the weight 'node_weight'"},
      {apply("_random_uniform_like", {x}), {.shapes = shapes}, "random numbers"},
      {apply("_linalg_potrf", {x}), {.shapes = shapes}, "_linalg_potrf 'node'"},
      {apply("_npx_nonzero", {x}), {.shapes = shapes}, "depends on the data"},
  };
  for (const auto& c : cases)
    EXPECT_TRUE(fails_with(c.message, [&] { to_onnx(Checkpoint{c.symbol}, c.options); }));
}

TEST(OnnxImport, RunsOrRefusesADamagedFile) {
  Symbol y = compose("Convolution", {Symbol::variable("x")},
                     {{"kernel", "(2, 2)"}, {"num_filter", "2"}}, "conv");
  y = apply("Pooling", {y}, {{"kernel", "(2, 2)"}});
  y = apply("topk", {apply("Reshape", {apply("transpose", {y}, {{"axes", "(0, 2, 3, 1)"}})},
                           {{"shape", "(0, -1)"}})});
  const Bytes whole = to_onnx(
      Checkpoint{y, {{"conv_weight", counting({2, 1, 2, 2})}, {"conv_bias", counting({2})}}},
      {.shapes = {{"x", {1, 1, 4, 4}}}});
  const NDArray x = counting({1, 1, 4, 4});
  const auto is_refused = [&](const Bytes& bytes) {
    try {
      for (const NDArray& output : run(bytes, {x})) output.wait();
      return false;
    } catch (const Error&) {
      return true;
    }
  };
  ASSERT_FALSE(is_refused(whole));
  for (auto end = whole.begin(); end != whole.end(); ++end)
    EXPECT_TRUE(is_refused({whole.begin(), end}));
  testing::Draws draws(7);
  int refused = 0;
  for (int i = 0; i < 3000; ++i) {
    Bytes damaged = whole;
    damaged[draws.integer(0, static_cast<int>(whole.size()) - 1)] =
        static_cast<std::byte>(draws.integer(0, draws.one_of({8, 255})));
    refused += is_refused(damaged) ? 1 : 0;
  }
  EXPECT_GT(refused, 1500);
}

}  // namespace
}  // namespace emmex
