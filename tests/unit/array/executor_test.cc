// Binding and running Executors.

#include "emmex/executor.h"

#include <thread>

#include "emmex/autograd.h"
#include "emmex/ops.h"
#include "emmex/random.h"
#include "emmex/runtime.h"
#include "emmex/tensor.h"
#include "support/arrays.h"

namespace emmex::testing {
namespace {

template <Tensor T>
T network(const ByName<T>& in) {
  const T conv =
      op::convolution(in.at("data"), in.at("filters"),
                      {.kernel = {3, 3}, .pad = {1, 1}, .num_filter = 4, .no_bias = true});
  const T normal = op::batch_norm(conv, in.at("gamma"), in.at("beta"), in.at("mean"),
                                  in.at("variance"), {.fix_gamma = false});
  const T pooled =
      op::pooling(op::relu(normal + in.at("data")), {.kernel = {2, 2}, .stride = {2, 2}});
  return op::softmax_output(
      op::fully_connected(pooled, in.at("weight"), in.at("bias"), {.num_hidden = 3}),
      in.at("label"));
}

ByName<NDArray> random_arrays() {
  seed(1);
  return {{"data", random::normal({2, 4, 6, 6})},
          {"filters", random::normal({4, 4, 3, 3})},
          {"gamma", random::normal({4})},
          {"beta", random::normal({4})},
          {"mean", random::normal({4})},
          {"variance", random::uniform({4}, 20, 30)},
          {"weight", random::normal({3, 36}, 0, 0.1)},
          {"bias", random::normal({3})},
          {"label", NDArray::from({2}, {2, 0})}};
}

Symbol symbolic_network() {
  ByName<Symbol> variables;
  for (const auto& [name, array] : random_arrays()) variables.emplace(name, Symbol::variable(name));
  return network(variables);
}

TEST(Executor, AgreesWithAutogradInBothModes) {
  for (const bool training : {false, true}) {
    const ByName<NDArray> eager = random_arrays();
    ByName<Gradient> gradients;
    for (const char* name : {"data", "filters", "gamma", "beta", "weight", "bias"}) {
      eager.at(name).attach_grad();
      gradients[name] = {NDArray::zeros(eager.at(name).shape())};
    }
    Executor executor(symbolic_network(), random_arrays(), gradients);
    executor.forward(training);
    executor.backward();

    const auto recording = autograd::record(training);
    const NDArray output = network(eager);
    output.backward();
    EXPECT_TRUE(matches(executor.outputs()[0], output, 1e-5));
    for (const auto& [name, array] : eager)
      EXPECT_TRUE(matches(executor.arrays().at(name), array, 1e-5)) << name;
    for (const auto& [name, gradient] : gradients)
      EXPECT_TRUE(matches(gradient.array, eager.at(name).grad(), 1e-5)) << name;
  }
}

TEST(Executor, SeesEachChangeToAWeight) {
  ByName<NDArray> arrays = random_arrays();
  Executor executor(symbolic_network(), arrays);
  for (const char* name : {"filters", "gamma", "mean", "weight"}) {
    executor.forward();
    NDArray part = arrays.at(name).slice(0, 2);
    part *= -2;
    EXPECT_TRUE(matches(executor.forward()[0], network(arrays), 1e-5)) << name;
  }
}

TEST(Executor, SharesWeightsBetweenThreads) {
  const Symbol symbol = symbolic_network();
  const ByName<NDArray> arrays = random_arrays();
  const NDArray want = Executor(symbol, arrays).forward()[0];
  std::vector<std::jthread> threads;
  while (threads.size() < 4) {
    threads.emplace_back([&] {
      Executor executor(symbol, arrays);
      for (int pass = 0; pass < 50; ++pass) EXPECT_TRUE(matches(executor.forward()[0], want));
    });
  }
}

TEST(Executor, AddsToAGradientAndTakesHeadGradients) {
  const Symbol x = Symbol::variable("x");
  const NDArray total = NDArray::ones({2});
  Executor executor(x * x, {{"x", counting({2}, 1)}}, {{"x", {total, GradReq::kAdd}}});
  executor.forward(true);
  executor.backward({NDArray::from({2}, {10, 100})});
  EXPECT_TRUE(holds(total, {2}, {21, 401}));
}

TEST(Executor, SaysWhatIsMissing) {
  const Symbol x = Symbol::variable("x");
  EXPECT_TRUE(fails_with("no array is bound to 'x'", [&] { const Executor executor(-x, {}); }));
  EXPECT_TRUE(fails_with("no gradient was bound",
                         [&] { Executor(-x, {{"x", counting({1})}}).backward(); }));
}

}  // namespace
}  // namespace emmex::testing
