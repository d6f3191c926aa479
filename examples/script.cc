// Defines a module in TorchScript, saves it for PyTorch, and fine-tunes what it loads again.

#include <emmex/emmex.h>

#include <cmath>
#include <iostream>

using namespace emmex;

int main(int count, char** arguments) {
  const std::filesystem::path path =
      std::filesystem::path(count > 1 ? arguments[1] : ".") / "power.pt";
  const Module power("Power");
  power.register_parameter("rate", NDArray::ones({1}));
  power.define(R"(
      def forward(self, x: Tensor, steps: int = 3):
          for _ in range(steps):
              x = x * self.rate
          return x
  )");
  power.save(path);

  const Module model = Module::load(path);
  NDArray rate = model.parameters()[0];
  rate.attach_grad();
  for (int step = 0; step < 100; ++step) {
    {
      const auto recording = autograd::record();
      op::square(model.forward({NDArray::ones({1})}).tensor() - 8).backward();
    }
    rate -= 0.002 * rate.grad();
  }
  std::cout << model.dump({.parameter_values = true});
  return std::abs(rate.item() - 2) < 0.01 ? 0 : 1;
}
