// Each graph comes in two sizes, so that the tests' times show how the cost grows.

#include <pthread.h>

#include "array/deferred.h"
#include "base/system.h"
#include "emmex/autograd.h"
#include "emmex/executor.h"
#include "emmex/io.h"
#include "emmex/ops/elementwise.h"
#include "emmex/tensor.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

// Any recursion along the graph would need many times this stack.
void on_small_stack(std::function<void()> body) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::size_t{256} << 10);
  const auto start = [](void* function) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(function))());
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &body), 0);
  pthread_join(thread, nullptr);
}

// Saves, loads and binds the graph with ones for all its variables, and runs it both ways.
void expect_results(const Symbol& built, int output, int gradient_of_data) {
  const Symbol graph = symbol_from_json(to_json(built));
  ByName<NDArray> arrays;
  const std::vector<std::string> names = graph.arguments();
  const std::vector<Shape> shapes = graph.infer_shapes({{"data", {1, 1}}}).arguments;
  for (std::size_t i = 0; i < names.size(); ++i) arrays[names[i]] = NDArray::ones(shapes[i]);
  EXPECT_EQ(Executor(graph, arrays).forward()[0].item(), output);

  ByName<Gradient> gradients;
  for (const auto& [name, array] : arrays) gradients[name] = {NDArray::empty(array.shape())};
  Executor executor(graph, arrays, gradients);
  EXPECT_EQ(executor.forward(true)[0].item(), output);
  executor.backward();
  EXPECT_EQ(gradients.at("data").array.item(), gradient_of_data);
}

using Nodes = ::testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(, Nodes, ::testing::Values(10'000, 100'000),
                         ::testing::PrintToStringParamName());

TEST_P(Nodes, InAChain) {
  on_small_stack([] {
    const Symbol data = Symbol::variable("data");
    Symbol x = data;
    for (int i = 0; i < GetParam() / 2; ++i) x = op::relu(x) + data;
    expect_results(x, GetParam() / 2 + 1, GetParam() / 2 + 1);
  });
}

TEST_P(Nodes, InLayersWithWeights) {
  on_small_stack([] {
    Symbol x = Symbol::variable("data");
    for (int i = 0; i < GetParam() / 4; ++i)
      x = op::relu(compose("FullyConnected", {x}, {{"num_hidden", "1"}}));
    expect_results(x, GetParam() / 4 + 1, 1);
  });
}

TEST_P(Nodes, SideBySide) {
  on_small_stack([] {
    const int count = GetParam() / 2;
    const Symbol wide = compose("tile", {Symbol::variable("data")},
                                {{"reps", "(1," + std::to_string(count) + ")"}});
    std::vector<Symbol> parts =
        compose("split", {wide}, {{"num_outputs", std::to_string(count)}}).split();
    for (Symbol& part : parts) part = op::square(op::relu(part));
    expect_results(compose("sum", {compose("concat", parts)}), count, 2 * count);
  });
}

TEST_P(Nodes, OfDeferredCompute) {
  on_small_stack([] {
    NDArray x = NDArray::ones({1});
    deferred::set_variables({x}, {Symbol::variable("data")});
    for (int i = 0; i < GetParam(); ++i)
      x = deferred::invoke(ops::operator_named("_plus_scalar"), {x}, {{"scalar", "1"}}, {}, {})[0];
    EXPECT_EQ(deferred::symbol_of({x}).internals().output_count(), GetParam() + 1);
    deferred::compute(x);
    EXPECT_EQ(x.item(), GetParam() + 1);
  });
}

using Steps = ::testing::TestWithParam<int>;
INSTANTIATE_TEST_SUITE_P(, Steps, ::testing::Values(100'000, 1'000'000),
                         ::testing::PrintToStringParamName());

TEST_P(Steps, OfAutograd) {
  on_small_stack([] {
    const NDArray x = NDArray::ones({1});
    x.attach_grad();
    const auto recording = autograd::record();
    NDArray y = x;
    for (int i = 0; i < GetParam(); ++i) y = y + x;
    // The tape is kept, so that all of it is freed at once.
    autograd::backward({y}, {.retain_graph = true});
    EXPECT_EQ(x.grad().item(), GetParam() + 1);
  });
}

TEST(LargeArray, HasMoreElementsThanAnIntCounts) {
  if (memory_limit_bytes() < 12e9) GTEST_SKIP() << "this needs 12 GB of memory";
  constexpr std::int64_t kSide = 46'400;
  constexpr std::int64_t kSize = kSide * kSide;
  static_assert(kSize > std::int64_t{1} << 31);
  const NDArray x = NDArray::ones({kSize}, DType::kInt8);
  NDArray::full({1}, 7, DType::kInt8).copy_to(x.slice(kSize - 2, kSize - 1));
  const auto end_of = [](const NDArray& array) {
    return array.view({kSize}).slice(kSize - 3, kSize);
  };
  EXPECT_TRUE(holds(end_of(x + x), {3}, {2, 14, 2}));
  EXPECT_EQ(invoke("_npi_argmax", {x})[0].item<std::int64_t>(), kSize - 2);
  const NDArray places = NDArray::from({2}, std::vector<std::int64_t>{kSize - 2, kSize - 1});
  EXPECT_TRUE(holds(invoke("take", {x, places})[0], {2}, {7, 1}));
  const NDArray flipped = invoke("reverse", {x.view({kSide, kSide})}, {{"axis", "0"}})[0];
  EXPECT_TRUE(holds(flipped.at(0).slice(kSide - 3, kSide), {3}, {1, 7, 1}));
}

}  // namespace
}  // namespace emmex::testing
