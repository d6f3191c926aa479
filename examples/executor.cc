// Builds a graph, teaches it XOR through an Executor, and saves an MXNet checkpoint.

#include <emmex/emmex.h>

#include <iostream>

using namespace emmex;

int main(int argc, char** argv) {
  const std::filesystem::path folder = argc > 1 ? argv[1] : ".";

  // Inputs that a call leaves off become variables, such as hidden_weight and softmax_label.
  Symbol net = op::fully_connected.named("hidden")(Symbol::variable("data"), {.num_hidden = 16});
  net = op::fully_connected.named("logits")(op::tanh(net), {.num_hidden = 2});
  net = op::softmax_output.named("softmax")(net);

  const NDArray labels = NDArray::from({4}, {0, 1, 1, 0});
  Executor executor = Executor::simple_bind(
      net, {{"data", NDArray::from({4, 2}, {0, 0, 0, 1, 1, 0, 1, 1})}, {"softmax_label", labels}});

  seed(1);
  ByName<NDArray> weights;
  for (const auto& [name, gradient] : executor.gradients()) {
    weights[name] = executor.arrays().at(name);
    random::normal(gradient.array.shape()).copy_to(weights[name]);
  }
  for (int step = 0; step < 300; ++step) {
    executor.forward(/*training=*/true);
    executor.backward();
    for (const auto& [name, weight] : weights) {
      op::sgd_update.into(weight, {weight, executor.gradients().at(name).array}, {.lr = 0.05});
    }
  }

  const NDArray answers = op::argmax(executor.forward()[0], {.axis = 1});
  const int correct = op::sum(answers == labels).item<int>();
  std::cout << correct << " of 4 right; saved "
            << save_checkpoint(folder / "xor", 0, {net, weights}).string() << '\n';
  return correct == 4 ? 0 : 1;
}
