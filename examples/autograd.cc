// Fits a line to noisy points by gradient descent.

#include <emmex/emmex.h>

#include <cmath>
#include <iostream>

using namespace emmex;

int main() {
  seed(1);
  const NDArray x = random::uniform({256}, -1, 1);
  const NDArray y = 3 * x - 2 + random::normal({256}, 0, 0.01);

  NDArray slope = NDArray::zeros({1});
  NDArray offset = NDArray::zeros({1});
  slope.attach_grad();
  offset.attach_grad();
  for (int step = 0; step < 100; ++step) {
    {
      const auto recording = autograd::record();
      op::mean(op::square(slope * x + offset - y)).backward();
    }
    slope -= 0.3 * slope.grad();
    offset -= 0.3 * offset.grad();
  }

  std::cout << "slope " << slope.item() << ", offset " << offset.item() << '\n';
  return std::abs(slope.item() - 3) < 0.01 && std::abs(offset.item() + 2) < 0.01 ? 0 : 1;
}
