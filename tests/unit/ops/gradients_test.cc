// The gradients that are not simply the derivative of an operator's result.

#include "emmex/autograd.h"
#include "emmex/function.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

struct GradientCase {
  const char* why;
  const char* op;
  Shape shape;
  std::vector<float> data;
  std::vector<float> labels;
  Attrs attrs;
  std::vector<double> want;
};

NDArray gradient_of(const GradientCase& c, GradReq request) {
  std::vector<NDArray> inputs = {NDArray::from(c.shape, c.data)};
  if (!c.labels.empty())
    inputs.push_back(NDArray::from({c.shape[0], std::ssize(c.labels) / c.shape[0]}, c.labels));
  inputs[0].attach_grad(request);
  NDArray::ones(c.shape).copy_to(inputs[0].grad());
  const auto recording = autograd::record();
  invoke(c.op, inputs, c.attrs)[0].backward();
  return inputs[0].grad();
}

TEST(Gradients, FollowMxnetsDefinitionsWhetherWrittenOrAdded) {
  const std::vector<float> even = {0, 0, 0, 0};
  const GradientCase cases[] = {
      {"output minus label", "SoftmaxOutput", {2, 2}, even, {0, 1}, {}, {-0.5, 0.5, 0.5, -0.5}},
      {"labels as probabilities",
       "SoftmaxOutput",
       {2, 2},
       even,
       {0.25, 0.75, 0.5, 0.5},
       {},
       {0.25, -0.25, 0, 0}},
      {"over the batch",
       "SoftmaxOutput",
       {2, 2},
       even,
       {0, 1},
       {{"normalization", "batch"}, {"grad_scale", "4"}},
       {-1, 1, 1, -1}},
      {"over the valid labels",
       "SoftmaxOutput",
       {2, 2},
       even,
       {0, -1},
       {{"normalization", "valid"}, {"use_ignore", "1"}},
       {-0.5, 0.5, 0, 0}},
      {"smoothed",
       "SoftmaxOutput",
       {2, 2},
       even,
       {0, 1},
       {{"smooth_alpha", "0.25"}},
       {-0.25, 0.25, 0.25, -0.25}},
      {"over the positions",
       "SoftmaxOutput",
       {1, 2, 2},
       even,
       {0, 1},
       {{"multi_output", "1"}},
       {-0.25, 0.25, 0.25, -0.25}},
      {"over the outputs", "LinearRegressionOutput", {1, 2}, {3, 5}, {1, 1}, {}, {1, 2}},
      {"sigmoid minus label", "LogisticRegressionOutput", {1, 1}, {0}, {1}, {}, {-0.5}},
      {"the error's sign", "MAERegressionOutput", {2, 1}, {3, -5}, {1, 1}, {}, {1, -1}},
      {"over the valid items",
       "MakeLoss",
       {3},
       {0, 2, 3},
       {},
       {{"normalization", "valid"}},
       {0.5, 0.5, 0.5}},
      {"a zero factor", "prod", {2}, {5, 0}, {}, {}, {0, 5}},
      {"equal maxima share it", "max", {3}, {2, 2, 1}, {}, {}, {0.5, 0.5, 0}},
      {"as do minima", "_np_min", {2, 2}, {1, 1, 1, 3}, {}, {{"axis", "0"}}, {0.5, 1, 0.5, 0}},
      {"the first of equal maxima",
       "Pooling",
       {1, 1, 3},
       {2, 2, 1},
       {},
       {{"global_pool", "1"}},
       {1, 0, 0}},
      {"the limits pass it on",
       "clip",
       {3},
       {0, 1, 2},
       {},
       {{"a_min", "0"}, {"a_max", "1"}},
       {1, 1, 0}},
      {"no overflow",
       "Activation",
       {3},
       {-200, 0, 200},
       {},
       {{"act_type", "softrelu"}},
       {0, 0.5, 1}},
      {"no overflow", "LeakyReLU", {1}, {200}, {}, {{"act_type", "elu"}}, {1}},
      {"nothing", "BlockGrad", {1}, {1}, {}, {}, {0}},
  };
  for (const GradientCase& c : cases) {
    EXPECT_TRUE(holds(gradient_of(c, GradReq::kWrite), c.shape, c.want)) << c.op << ": " << c.why;
    std::vector<double> added = c.want;
    for (double& value : added) value += 1;
    EXPECT_TRUE(holds(gradient_of(c, GradReq::kAdd), c.shape, added)) << c.op << ": " << c.why;
  }
}

TEST(Gradients, DropoutUsesTheMaskOfItsForwardPass) {
  const NDArray x = NDArray::ones({4000});
  x.attach_grad();
  const auto recording = autograd::record();
  const NDArray y = invoke("Dropout", {x}, {{"p", "0.75"}})[0];
  y.backward();
  EXPECT_TRUE(matches(x.grad(), y));
  EXPECT_TRUE(holds(invoke("max", {y.detach()})[0], {1}, {4}));
  EXPECT_NEAR(invoke("mean", {y.detach()})[0].item(), 1, 0.15);
}

}  // namespace
}  // namespace emmex::testing
