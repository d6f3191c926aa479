// One definition of a network, trained eagerly, saved as a graph, and loaded again to predict.

#include <emmex/emmex.h>

#include <iostream>

using namespace emmex;

namespace {

constexpr int kHidden = 32;
constexpr int kClasses = 2;

// With NDArray this runs now; with Symbol it builds a graph.
template <Tensor T>
T network(const T& points, const ByName<T>& weights) {
  const T hidden = op::fully_connected(points, weights.at("hidden_weight"),
                                       weights.at("hidden_bias"), {.num_hidden = kHidden});
  return op::fully_connected(op::relu(hidden), weights.at("head_weight"), weights.at("head_bias"),
                             {.num_hidden = kClasses});
}

struct Batch {
  NDArray points;
  NDArray labels;
};

// The class of a point says whether it is inside a circle that covers half of the square.
Batch draw_batch(std::int64_t size) {
  const NDArray points = random::uniform({size, 2}, -1, 1);
  return {points, op::sum(op::square(points), {.axis = Shape{1}}) < 0.64};
}

ByName<NDArray> train() {
  constexpr int kBatchSize = 64;
  const ByName<NDArray> weights = {{"hidden_weight", random::normal({kHidden, 2})},
                                   {"hidden_bias", NDArray::zeros({kHidden})},
                                   {"head_weight", random::normal({kClasses, kHidden}, 0, 0.1)},
                                   {"head_bias", NDArray::zeros({kClasses})}};
  ByName<NDArray> momenta;
  for (const auto& [name, weight] : weights) {
    weight.attach_grad();
    momenta[name] = NDArray::zeros(weight.shape());
  }

  for (int step = 1; step <= 600; ++step) {
    const Batch batch = draw_batch(kBatchSize);
    NDArray loss;
    {
      const auto recording = autograd::record();
      loss = op::softmax_cross_entropy(network(batch.points, weights), batch.labels) / kBatchSize;
    }
    loss.backward();
    for (const auto& [name, weight] : weights) {
      op::sgd_mom_update.into(weight, {weight, weight.grad(), momenta[name]},
                              {.lr = 0.03, .momentum = 0.9});
    }
    if (step % 200 == 0) std::cout << "step " << step << ": loss " << loss.item() << '\n';
  }
  return weights;
}

void save(const std::filesystem::path& prefix, const ByName<NDArray>& weights) {
  ByName<Symbol> variables;
  for (const auto& [name, weight] : weights) variables[name] = Symbol::variable(name);
  save_checkpoint(prefix, 0, {op::softmax(network(Symbol::variable("data"), variables)), weights});
}

NDArray predict(const std::filesystem::path& prefix, const NDArray& points) {
  Checkpoint checkpoint = load_checkpoint(prefix);
  checkpoint.arrays["data"] = points;
  Executor executor(checkpoint.symbol, checkpoint.arrays);
  return op::argmax(executor.forward()[0], {.axis = 1});
}

}  // namespace

int main(int argc, char** argv) try {
  const auto prefix = std::filesystem::path(argc > 1 ? argv[1] : ".") / "circle";
  seed(1);
  save(prefix, train());

  const Batch test = draw_batch(1000);
  const float accuracy = op::mean(predict(prefix, test.points) == test.labels).item();
  std::cout << "accuracy of the loaded network: " << accuracy << '\n';
  return accuracy > 0.9 ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
