// Computes with arrays, and saves them for NumPy and for MXNet.

#include <emmex/emmex.h>

#include <iostream>

using namespace emmex;

int main(int argc, char** argv) {
  const std::filesystem::path folder = argc > 1 ? argv[1] : ".";

  const NDArray a = NDArray::from({2, 3}, {1, 2, 3, 4, 5, 6});
  NDArray gram = dot(a, transpose(a));
  gram -= 14;
  const NDArray is_large = (gram > 20).as_type(DType::kBool);

  save_arrays(folder / "arrays.npz", {{gram, is_large}, {"gram", "is_large"}});
  save_arrays(folder / "arrays.params", {{gram}, {"gram"}});

  const std::vector<float> loaded = load_arrays(folder / "arrays.params").arrays[0].to_vector();
  std::cout << "gram " << to_string(gram.shape()) << ":";
  for (const float value : loaded) std::cout << ' ' << value;
  std::cout << '\n';
  return loaded == std::vector<float>{0, 18, 18, 63} ? 0 : 1;
}
