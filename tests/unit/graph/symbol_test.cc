#include "emmex/ops.h"
#include "emmex/tensor.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

using ::testing::ElementsAre;

Symbol small_network() {
  const Symbol conv =
      op::convolution.named("conv")(Symbol::variable("data"), {.kernel = {3, 3}, .num_filter = 4});
  const Symbol dense =
      op::fully_connected.named("fc")(op::batch_norm.named("bn")(conv), {.num_hidden = 10});
  return op::softmax_output.named("softmax")(dense);
}

TEST(Symbol, MakesVariablesForMissingInputsInMxnetsOrder) {
  const Symbol net = small_network();
  EXPECT_THAT(net.arguments(), ElementsAre("data", "conv_weight", "conv_bias", "bn_gamma",
                                           "bn_beta", "fc_weight", "fc_bias", "softmax_label"));
  EXPECT_THAT(net.auxiliary_states(), ElementsAre("bn_moving_mean", "bn_moving_var"));
  EXPECT_THAT(net.outputs(), ElementsAre("softmax_output"));
  EXPECT_EQ(net.internals().output("bn_moving_var").attr("__init__"), R"(["one", {}])");
}

TEST(Symbol, InfersWeightsFromTheData) {
  const Inferred<Shape> shapes = small_network().infer_shapes({{"data", {8, 3, 6, 7}}});
  EXPECT_THAT(shapes.arguments,
              ElementsAre(Shape{8, 3, 6, 7}, Shape{4, 3, 3, 3}, Shape{4}, Shape{4}, Shape{4},
                          Shape{10, 80}, Shape{10}, Shape{8}));
  EXPECT_THAT(shapes.outputs, ElementsAre(Shape{8, 10}));
}

TEST(Symbol, InfersBackwardsAndFromPartialShapes) {
  const Symbol state = op::zeros.all<Symbol>({}, {.shape = {0, 5}})[0];
  const Symbol hidden = op::fully_connected.named("fc")(Symbol::variable("x"), {.num_hidden = 5});
  const Symbol net = op::elemwise_add(op::elemwise_add(hidden, state), Symbol::variable("y"));
  const Inferred<Shape> shapes = net.infer_shapes({{"x", {-1, 2}}, {"y", {7, -1}}});
  EXPECT_THAT(shapes.arguments, ElementsAre(Shape{7, 2}, Shape{5, 2}, Shape{5}, Shape{7, 5}));
  EXPECT_THAT(net.infer_shapes_partial({}).outputs, ElementsAre(Shape{-1, 5}));
  EXPECT_TRUE(fails_with("leave 'x' unknown", [&] { net.infer_shapes({}); }));
}

TEST(Symbol, KeepsBatchNormParametersInFloat32ForHalfData) {
  using enum DType;
  const Inferred<DType> types = small_network().infer_types({{"data", kFloat16}});
  EXPECT_THAT(types.arguments, ElementsAre(kFloat16, kFloat16, kFloat16, kFloat32, kFloat32,
                                           kFloat16, kFloat16, kFloat16));
}

TEST(Symbol, NamesTheNodeInAShapeError) {
  EXPECT_TRUE(fails_with("FullyConnected 'fc': weight is (10, 9)", [] {
    small_network().infer_shapes({{"data", {1, 1, 3, 3}}, {"fc_weight", {10, 9}}});
  }));
}

TEST(Symbol, SurvivesAVeryDeepGraph) {
  Symbol x = Symbol::variable("x");
  for (int i = 0; i < 50000; ++i) x = -x;
  EXPECT_THAT(x.infer_shapes({{"x", {2}}}).outputs, ElementsAre(Shape{2}));
}

}  // namespace
}  // namespace emmex::testing
