// Each front end's spelling of attention reaches the one kernel.

#include "base/profiler.h"
#include "emmex/emmex.h"
#include "emmex/onnx.h"
#include "support/arrays.h"
#include "unit/interop/onnx/messages.h"

namespace emmex::onnx {
namespace {

using namespace messages;

bool runs_attention(const Module& module, const Shape& shape) {
  const NDArray x = random::uniform(shape, -1, 1);
  profiler::listen_to(profiler::kSymbolic);
  module.forward({x}).tensor().wait();
  profiler::listen_to(0);
  profiler::summary(/*reset=*/true);
  return std::ranges::any_of(profiler::trace(/*reset=*/true).events,
                             [](const profiler::Event& event) {
                               return event.kernel.find("attention") != std::string::npos;
                             });
}

TEST(Attention, IsFoundInMxnetsOperators) {
  const Symbol x = Symbol::variable("x");
  const Symbol scores = compose("batch_dot", {x, x}, {{"transpose_b", "True"}});
  const Symbol plain = compose("batch_dot", {compose("softmax", {scores}), x});
  EXPECT_TRUE(runs_attention(Module::from_checkpoint({plain}), {2, 40, 16}));
  const Attrs heads = {{"heads", "2"}};
  const Symbol weights =
      compose("softmax", {compose("_contrib_interleaved_matmul_selfatt_qk", {x}, heads)});
  const Symbol interleaved =
      compose("_contrib_interleaved_matmul_selfatt_valatt", {x, weights}, heads);
  EXPECT_TRUE(runs_attention(Module::from_checkpoint({interleaved}), {40, 2, 96}));
}

TEST(Attention, IsFoundInScripts) {
  for (const char* options :
       {"", ", is_causal=True", ", x[:, :, :1, :1] > 0", ", x[:, :, :1, :1]"}) {
    Module module("M");
    module.define(text(
        "def forward(self, x):\n  return torch.scaled_dot_product_attention(x, x, x{})", options));
    EXPECT_TRUE(runs_attention(module, {2, 2, 40, 16})) << options;
  }
}

TEST(Attention, IsFoundInOnnxModels) {
  for (const Messages& nodes :
       {Messages{node("Attention", {"x", "x", "x"}, {"y"})},
        Messages{node("Transpose", {"x"}, {"k"}, {attribute("perm", Shape{0, 1, 3, 2})}),
                 node("MatMul", {"x", "k"}, {"s"}), node("Softmax", {"s"}, {"w"}),
                 node("MatMul", {"w", "x"}, {"y"})}})
    EXPECT_TRUE(runs_attention(module_from_onnx(model(graph_with(nodes, {"x"}, {"y"}), {}, 23)),
                               {2, 2, 40, 16}));
}

}  // namespace
}  // namespace emmex::onnx
