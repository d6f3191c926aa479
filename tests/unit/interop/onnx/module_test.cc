// Modules to ONNX and back.

#include <regex>

#include "emmex/autograd.h"
#include "emmex/onnx.h"
#include "emmex/tensor.h"
#include "interop/onnx/model.h"
#include "support/arrays.h"
#include "unit/io/formats/scratch.h"

namespace emmex {
namespace {

using testing::counting;
using ::testing::ElementsAre;
using testing::fails_with;
using testing::holds;

// It gives relu(x0 + 2 x1 - 3).
Module imported_line() {
  const Symbol dense =
      compose("FullyConnected", {Symbol::variable("x.1")}, {{"num_hidden", "1"}}, "fc");
  const Checkpoint line = {
      compose("relu", {dense}),
      {{"fc_weight", counting({1, 2}, 1)}, {"fc_bias", NDArray::full({1}, -3)}}};
  return module_from_onnx(to_onnx(line, {.shapes = {{"x.1", {1, 2}}}}));
}

std::vector<std::string> operators_in(const Bytes& bytes) {
  std::vector<std::string> names;
  for (const onnx::Node& node : onnx::read_model(bytes, {}).graph.nodes) names.push_back(node.op);
  return names;
}

TEST(OnnxModule, RunsOnItsOwnParameters) {
  const Module line = imported_line();
  EXPECT_EQ(line.arguments().at(0).name, "x.1");
  EXPECT_EQ(line.named_parameters().at(0).name, "fc_weight");
  const Module copy = line.clone();
  copy.set_parameters({NDArray::ones({1, 2}), NDArray::zeros({1})});
  EXPECT_TRUE(holds(line.forward({counting({3, 2})}).tensor(), {3, 1}, {0, 5, 11}));
  EXPECT_TRUE(holds(copy.forward({counting({3, 2})}).tensor(), {3, 1}, {1, 5, 9}));
}

TEST(OnnxModule, CanBeFineTuned) {
  const Module line = imported_line();
  const std::vector<NDArray> parameters = line.parameters();
  for (const NDArray& parameter : parameters) parameter.attach_grad();
  {
    const auto recording = autograd::record();
    line.forward({counting({3, 2})}).tensor().backward();
  }
  // Of the last two rows, since the first is cut off.
  EXPECT_TRUE(holds(parameters[0].grad(), {1, 2}, {6, 8}));
  EXPECT_TRUE(holds(parameters[1].grad(), {1}, {2}));
  (parameters[1] - parameters[1].grad()).copy_to(parameters[1]);
  EXPECT_TRUE(holds(line.forward({counting({3, 2})}).tensor(), {3, 1}, {0, 3, 9}));
}

TEST(OnnxModule, RefusesOtherInputs) {
  const Module line = imported_line();
  EXPECT_TRUE(fails_with("'x.1' is (1, 3)", [&] { line.forward({counting({1, 3})}); }));
  EXPECT_TRUE(
      fails_with("takes float32", [&] { line.forward({NDArray::ones({1, 2}, DType::kInt32)}); }));
  EXPECT_TRUE(fails_with("'x.1' must be a Tensor", [&] { line.forward({1}); }));
}

TEST(OnnxModule, GoesOnToTorchScriptAndToOnnxAgain) {
  const scratch::Folder folder;
  const Module line = imported_line();
  Module::from_checkpoint(line.to_checkpoint({counting({1, 2})})).save(folder / "line.pt");
  save_onnx(folder / "line.onnx", line, {counting({1, 2})});
  for (const Module& again : {Module::load(folder / "line.pt"), load_onnx(folder / "line.onnx")})
    EXPECT_TRUE(holds(again.forward({counting({3, 2})}).tensor(), {3, 1}, {0, 5, 11}));
}

TEST(OnnxModule, ExportsAScriptWithItsArgumentsInOrder) {
  const Module module("Script");
  module.register_parameter("weight", counting({2, 2}));
  module.define(R"(
def forward(self, x, shift, times: int):
    y = torch.linear(x.view(x.size(0), -1), self.weight)
    for _ in range(times):
        y = shift + y
    return y, y.sum(0)
)");
  const Bytes bytes = to_onnx(module, {counting({1, 2, 1}), counting({2}), 2});
  EXPECT_THAT(operators_in(bytes), ::testing::Contains("Gemm"));
  const Dynamic result = module_from_onnx(bytes).forward({counting({3, 2, 1}), counting({2}, 1)});
  EXPECT_TRUE(holds(result.at(0).tensor(), {3, 2}, {3, 7, 5, 17, 7, 27}));
  EXPECT_TRUE(holds(result.at(1).tensor(), {2}, {15, 51}));
}

TEST(OnnxModule, ATracedGraphPrintsAsOnnx) {
  const NDArray scale = counting({1, 2}, 1);
  const Graph graph = trace_graph(
      [&](const std::vector<NDArray>& inputs) { return std::vector{op::relu(inputs[0] * scale)}; },
      {counting({3, 2})});
  EXPECT_THAT(operators_in(to_onnx(graph)), ElementsAre("Mul", "Relu", "Identity"));
  // The nodes' names count up through the process.
  EXPECT_EQ(std::regex_replace(to_onnx_text(graph), std::regex("(relu|mul)[0-9]+"), "$1"),
            R"(<ir_version: 8, opset_import: ["" : 18]>
main (float[3, 2] input0) => (float[3, 2] relu_output)
<float[1, 2] constant0 = {1, 2}>
{
  "broadcast_mul/Mul" = Mul (input0, constant0)
  "relu/Relu" = Relu ("broadcast_mul/Mul")
  relu_output = Identity ("relu/Relu")
}
)");
}

}  // namespace
}  // namespace emmex
