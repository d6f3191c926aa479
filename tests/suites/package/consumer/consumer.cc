// Uses an installed Emmex: a product reaches oneDNN, and an exception crosses into the program.

#include <emmex/emmex.h>

#include <iostream>
#include <vector>

int main() {
  const auto x = emmex::NDArray::from({2, 2}, {1, 2, 3, 4});
  const std::vector<float> square = dot(x, x).to_vector();
  std::cout << square[0] << ' ' << square[1] << ' ' << square[2] << ' ' << square[3] << '\n';
  try {
    dot(x, emmex::NDArray::ones({3, 3})).wait();
  } catch (const emmex::Error&) {
    std::cout << "caught the error\n";
  }
}
