// What an imported model records on the tracer.

#include "emmex/autograd.h"
#include "emmex/onnx.h"
#include "graph/executable_cache.h"
#include "graph/node.h"
#include "interop/onnx/import/imported_model.h"
#include "support/arrays.h"
#include "unit/interop/onnx/messages.h"

namespace emmex::onnx {
namespace {

using namespace messages;
using testing::counting;
using testing::holds;

// The elements of x * w that are above w, doubled.
constexpr std::int64_t kDataSize = 1 << 15;

Bytes selecting_model() {
  return model(graph_with({node("Mul", {"x", "w"}, {"a"}), node("Greater", {"a", "w"}, {"m"}),
                           node("Compress", {"a", "m"}, {"b"}), node("Add", {"b", "b"}, {"y"})},
                          {"x"}, {"y"}, {tensor("w", NDArray::full({1}, 2))}));
}

NDArray data_ending_in(const std::vector<float>& last) {
  std::vector<float> all(kDataSize - last.size());
  all.insert(all.end(), last.begin(), last.end());
  return NDArray::from({kDataSize}, all);
}

TEST(OnnxImport, APlanEndsWhereAShapeDependsOnData) {
  const ImportedModel imported(read_model(selecting_model(), {}));
  EXPECT_EQ(imported.runner().stage_count(), 3);
  const auto run = [&](const std::vector<float>& last) {
    return imported.run(imported.with_initializers({data_ending_in(last)}))[0];
  };
  run({3, 0, 4});
  run({3, 5, 4});
  const std::int64_t compiled = graph::first_stage_count();
  EXPECT_TRUE(holds(run({2, 0, 3, 4, 5}), {4}, {8, 12, 16, 20}));
  EXPECT_EQ(graph::first_stage_count(), compiled);
}

TEST(OnnxImport, JoinsManySelections) {
  Messages nodes;
  Names parts;
  for (const char letter : std::string_view("abcdefgh")) {
    const std::string name(1, letter);
    nodes.push_back(node("Greater", {"x", "w"}, {name + "_mask"}));
    nodes.push_back(node("Compress", {"x", name + "_mask"}, {parts.emplace_back(name)}));
  }
  nodes.push_back(node("Concat", parts, {"y"}, {attribute("axis", 0)}));
  const Module module = module_from_onnx(
      model(graph_with(nodes, {"x"}, {"y"}, {tensor("w", NDArray::full({1}, 2))})));
  EXPECT_TRUE(
      holds(module.forward({NDArray::from({2}, {1, 3})}).tensor(), {8}, {3, 3, 3, 3, 3, 3, 3, 3}));
  EXPECT_TRUE(holds(module.forward({NDArray::from({2}, {1, 2})}).tensor(), {0}, {}));
  EXPECT_TRUE(
      holds(module.forward({NDArray::from({2}, {4, 3})}).tensor().slice(13, 16), {3}, {3, 4, 3}));
}

// Output i has the places where x is above i, times i; the last alone has it plus i.
TEST(OnnxImport, StagesThatAreAlikeCompileOnce) {
  constexpr int kCount = 20;
  Messages nodes;
  Messages bounds;
  Names outputs;
  for (int i = 0; i < kCount; ++i) {
    const auto own = [i](const char* name) { return name + std::to_string(i); };
    const NDArray number = NDArray::full({1}, i);
    bounds.push_back(tensor(own("bound"), number));
    nodes.insert(nodes.end(), {node("Greater", {"x", own("bound")}, {own("mask")}),
                               node("NonZero", {own("mask")}, {own("places")}),
                               node("Cast", {own("places")}, {own("kept")},
                                    {attribute("to", code_of(DType::kFloat32))}),
                               node("Shape", {own("kept")}, {own("shape")}),
                               node("ConstantOfShape", {own("shape")}, {own("filled")},
                                    {tensor_attribute("value", number)}),
                               node(i + 1 < kCount ? "Mul" : "Add", {own("kept"), own("filled")},
                                    {outputs.emplace_back(own("y"))})});
  }
  const Module module = module_from_onnx(model(graph_with(nodes, {"x"}, outputs, bounds)));
  const std::int64_t compiled = graph::first_stage_count();
  const std::vector<NDArray> results = module.forward({NDArray::from({3}, {30, 2, 40})}).tensors();
  EXPECT_LT(graph::first_stage_count() - compiled, kCount);
  EXPECT_TRUE(holds(results[1], {1, 3}, {0, 1, 2}));
  for (int i = 2; i + 1 < kCount; ++i) EXPECT_TRUE(holds(results[i], {1, 2}, {0, 2.0 * i})) << i;
  EXPECT_TRUE(holds(results.back(), {1, 2}, {19, 21}));
}

TEST(OnnxImport, GradientsCrossTheEndOfAPlan) {
  const Module module = module_from_onnx(selecting_model());
  const NDArray weight = module.parameters().at(0);
  weight.attach_grad();
  const auto recording = autograd::record();
  const NDArray y = module.forward({data_ending_in({3, 1, 4})}).tensor();
  y.backward();
  EXPECT_TRUE(holds(y, {2}, {12, 16}));
  EXPECT_TRUE(holds(weight.grad(), {1}, {14}));
}

TEST(OnnxImport, SoftplusHasItsSlopeAtZero) {
  const NDArray x = NDArray::zeros({1});
  x.attach_grad();
  const Module module =
      module_from_onnx(model(graph_with({node("Softplus", {"x"}, {"y"})}, {"x"}, {"y"})));
  const auto recording = autograd::record();
  module.forward({x}).tensor().backward();
  EXPECT_TRUE(holds(x.grad(), {1}, {0.5}));
}

TEST(OnnxImport, ACheckpointKeepsTheLayers) {
  const NDArray image = counting({1, 2, 4, 4});
  const Messages arrays = {
      tensor("c", NDArray::ones({2})), tensor("k", NDArray::ones({2, 2, 2, 2})),
      tensor("s", NDArray::from({4}, {1, 1, 2, 2})), tensor("w", NDArray::ones({1, 4, 2})),
      tensor("r", NDArray::ones({1, 4, 1}))};
  const struct {
    Message node;
    const char* op;
    NDArray x;
  } cases[] = {
      {node("ConvTranspose", {"x", "k"}, {"y"}), "Deconvolution", image},
      {node("MaxPool", {"x"}, {"y"},
            {attribute("kernel_shape", Shape{3, 3}), attribute("strides", Shape{2, 2}),
             attribute("ceil_mode", 1)}),
       "Pooling", image},
      {node("Resize", {"x", "", "s"}, {"y"}), "UpSampling", image},
      {node("Resize", {"x", "", "s"}, {"y"}, {attribute("mode", "linear")}),
       "_contrib_BilinearResize2D", image},
      {node("InstanceNormalization", {"x", "c", "c"}, {"y"}), "InstanceNorm", image},
      {node("LayerNormalization", {"x", "c", "c"}, {"y"}), "LayerNorm", counting({3, 2})},
      {node("LSTM", {"x", "w", "r"}, {"y"}), "RNN", counting({5, 3, 2})},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.op);
    const Module module = module_from_onnx(model(graph_with({c.node}, {"x"}, {"y"}, arrays)));
    const Checkpoint checkpoint = module.to_checkpoint({c.x}, {.dynamic_batch = false});
    const graph::NodeOrder order(checkpoint.symbol);
    const auto is_layer = [&](const auto& n) {
      return !n->is_variable() && n->call.op->name == c.op;
    };
    EXPECT_EQ(std::ranges::count_if(order.nodes(), is_layer), 1);
    EXPECT_TRUE(testing::matches(Module::from_checkpoint(checkpoint).forward({c.x}).tensor(),
                                 module.forward({c.x}).tensor(), 1e-6));
  }
}

}  // namespace
}  // namespace emmex::onnx
