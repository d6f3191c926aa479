#include "emmex/trace.h"

#include "array/tape.h"
#include "emmex/autograd.h"
#include "emmex/ops/matrix.h"
#include "emmex/ops/reduction.h"
#include "emmex/tensor.h"
#include "support/arrays.h"

namespace emmex {
namespace {

using testing::counting;
using ::testing::ElementsAre;
using testing::fails_with;
using testing::holds;

using Arrays = std::vector<NDArray>;

TracedFunction dense_with(const NDArray& weight) {
  return [weight](const Arrays& in) {
    const NDArray y =
        op::relu(op::fully_connected(in[0], weight, {.num_hidden = 1, .no_bias = true}));
    return Arrays{y, op::argmax(in[0], {.axis = 1})};
  };
}

TEST(Trace, GivesAGraphToLookAt) {
  const Graph graph = trace_graph(dense_with(counting({1, 2})), {counting({3, 2})});
  EXPECT_EQ(to_string(graph), R"(graph(%0: float32(3, 2)):
  %1: float32(1, 2) = Constant[name=constant0]()
  %2: float32(3, 1) = FullyConnected[no_bias=True, num_hidden=1](%0, %1)
  %3: float32(3, 1) = relu(%2)
  %4: float32(3,) = argmax[axis=1](%0)
  return (%3, %4)
)");
  EXPECT_EQ(graph.nodes[2].kind, "relu");
  EXPECT_EQ(graph.nodes[2].inputs[0].id, graph.nodes[1].outputs[0].id);
  EXPECT_EQ(graph.outputs[1].type(), "float32(3,)");
}

TEST(Trace, GivesAModuleThatLearnsAndSaves) {
  const NDArray weight = NDArray::from({1, 2}, {1, -1});
  weight.attach_grad();
  const Module module = trace("Dense", dense_with(weight), {counting({3, 2})});
  const NDArray x = NDArray::from({2, 2}, {5, 1, 1, 5});
  for (const Module& each : {module, Module::from_bytes(module.to_bytes())}) {
    ASSERT_EQ(each.parameters().size(), 1);
    const Dynamic results = each.forward({x});
    EXPECT_TRUE(holds(results.at(0).tensor(), {2, 1}, {4, 0}));
    EXPECT_TRUE(holds(results.at(1).tensor(), {2}, {0, 1}));
  }
  const auto recording = autograd::record();
  module.forward({x}).at(0).tensor().backward();
  EXPECT_TRUE(holds(weight.grad(), {1, 2}, {5, 1}));
}

TEST(Trace, TakesIntegersAndInputsThatPassThrough) {
  const NDArray whole = counting({2}).as_type(DType::kInt64);
  const Module module = trace("Sum", [](const Arrays& in) { return Arrays{in[0] + in[0], in[2]}; },
                              {whole, whole, counting({1})});
  const Dynamic results =
      module.forward({counting({3}).as_type(DType::kInt64), whole, counting({1}, 9)});
  EXPECT_TRUE(holds(results.at(0).tensor(), {3}, {0, 2, 4}));
  EXPECT_TRUE(holds(results.at(1).tensor(), {1}, {9}));
}

Module scripted(const std::string& body) {
  Module module("Test");
  module.register_parameter("weight", NDArray::from({1, 2}, {1, 10}));
  module.register_attribute("calls", 0);
  module.define("def forward(self, x):\n  " + body);
  return module;
}

TEST(Capture, AStraightRunIsOneProgramWithFixedWeights) {
  const Module module =
      scripted("for i in range(3):\n    x = x.relu() + i\n  return torch.linear(x, self.weight)");
  module.parameters()[0].attach_grad();
  const auto recording = autograd::record();
  const NDArray y = module.forward({counting({1, 2})}).tensor();
  const autograd::TapeNode& node = *y.state().history.node;
  EXPECT_THAT(node.recording->program.weights(), ElementsAre(false, true));
  EXPECT_FALSE(autograd::has_history(node.inputs[0]));
  EXPECT_TRUE(holds(y, {1, 1}, {43}));
}

TEST(Capture, AGraphServesOtherBatchSizes) {
  const Module module =
      scripted("return torch.cat([self.weight.expand(x.size(0), 2), x.view(x.size(0), -1)], 1)");
  const Graph graph = graph_of(module, {counting({1, 1, 1})});
  EXPECT_THAT(graph.checkpoint.symbol.arguments(), ElementsAre("weight", "x"));
  const NDArray y =
      Module::from_checkpoint(graph.checkpoint).forward({counting({2, 1, 1})}).tensor();
  EXPECT_TRUE(holds(y, {2, 3}, {1, 10, 0, 1, 10, 1}));
}

TEST(Trace, RefusesToFixWhatDependsOnAnInput) {
  const TracedFunction detaching = [](const std::vector<NDArray>& in) {
    return std::vector{in[0] * ((in[0] + 1).detach() * 2)};
  };
  EXPECT_TRUE(fails_with("can't detach()", [&] { trace_graph(detaching, {counting({2})}); }));
}

TEST(Capture, RefusesWhatAGraphCannotDo) {
  const std::pair<const char*, const char*> cases[] = {
      {"return x if bool(x.sum() > 0) else -x", "depends on the inputs"},
      {"x += 1\n  return x", "changes an input or a member"},
      {"self.calls += 1\n  return x", "changes an input or a member"},
      {"self.weight.add_(1)\n  return x", "can't change a parameter"},
      {"return x / math.sqrt(x.size(0))", "needs the batch size to be fixed"},
      {"return x.squeeze()", "unlike others"},
  };
  for (const auto& [body, message] : cases) {
    const Module module = scripted(body);
    EXPECT_TRUE(fails_with(message, [&] { module.to_checkpoint({counting({1, 2})}); })) << body;
  }
  const Checkpoint fixed = scripted("return x / math.sqrt(x.size(0))")
                               .to_checkpoint({counting({4})}, {.dynamic_batch = false});
  EXPECT_TRUE(holds(Module::from_checkpoint(fixed).forward({counting({4})}).tensor(), {4},
                    {0, 0.5, 1, 1.5}));
}

TEST(Capture, ServesEverySizeOfItsOpenDimensions) {
  for (const char* body : {
           "return x / x.size(0) + x.size(1)",
           "return x.reshape(x.size(1), x.size(0))",
           "return x[:, 1:] - x[:, :-1]",
           "return x[:, -1] + x[:, :3].sum(1)",
           "return x[:, ::2] * x[:, x.size(1) // 2].unsqueeze(1)",
           "return torch.cat([x, x.new_ones(x.size(0), 2 * x.size(1) + 1)], 1).flatten()",
           "return x @ torch.ones(x.size(1), x.size(1)).triu()",
           "return x.repeat(2, 1) + torch.arange(1, x.size(1) + 1)",
           "y = x.clone()\n  y[:, 1:] += 1\n  return y",
           "return x.gather(1, x[:, :1].long().clamp(0, 1).expand(-1, 2))",
       }) {
    const Module module = scripted(body);
    const Checkpoint graph = module.to_checkpoint({counting({1, 4})}, {.shapes = {{"x", {1, -1}}}});
    const Module archive = Module::from_bytes(Module::from_checkpoint(graph).to_bytes());
    for (const Shape& shape : {Shape{1, 2}, Shape{3, 3}, Shape{2, 7}}) {
      const NDArray wanted = module.forward({counting(shape)}).tensor();
      EXPECT_TRUE(holds(archive.forward({counting(shape)}).tensor(), wanted.shape(),
                        wanted.to_vector<double>()))
          << body;
    }
  }
}

}  // namespace
}  // namespace emmex
