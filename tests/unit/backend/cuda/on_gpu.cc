#include "unit/backend/cuda/on_gpu.h"

#include <dlfcn.h>

#include <cstdlib>

namespace emmex::testing {
namespace {

using Counter = int (*)(const char*);

Counter simulators_counter() {
  const char* const file = std::getenv("EMMEX_CUDA_LIBRARY");
  void* const library = file == nullptr ? nullptr : dlopen(file, RTLD_NOW | RTLD_NOLOAD);
  return library == nullptr ? nullptr
                            : reinterpret_cast<Counter>(dlsym(library, "emmex_simulator_calls"));
}

}  // namespace

void OnGpu::SetUp() {
  // A simulator that doesn't load must not pass as a machine without a GPU.
  if (std::getenv("EMMEX_CUDA_LIBRARY") != nullptr) NDArray::zeros({1}, DType::kFloat32, gpu());
  if (gpu_count() == 0) GTEST_SKIP() << "there is no GPU";
  seed(1);
}

void OnTwoGpus::SetUp() {
  if (gpu_count() < 2) GTEST_SKIP() << "there are no two GPUs";
}

bool is_simulated() { return simulators_counter() != nullptr; }

bool calls(const char* function, const std::function<void()>& action, bool wanted) {
  const Counter count = function == nullptr ? nullptr : simulators_counter();
  const int before = count != nullptr ? count(function) : 0;
  action();
  wait_all();
  return count != nullptr ? count(function) > before : wanted;
}

NDArray noise(const Shape& shape, DType dtype) {
  return random::uniform(shape, -1, 1).as_type(dtype);
}

::testing::AssertionResult agrees_with_cpu(const Arrays& inputs,
                                           const std::function<Arrays(const Arrays&)>& function,
                                           double tolerance, const char* call) {
  Arrays moved;
  for (const NDArray& input : inputs) moved.push_back(input.to(gpu()));
  Arrays got;
  if (!calls(call, [&] { got = function(moved); }))
    return ::testing::AssertionFailure() << call << " was not called";
  const Arrays wanted = function(inputs);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (got[i].context() != gpu()) return ::testing::AssertionFailure() << "a result left the GPU";
    if (auto same = matches(got[i].to(cpu()), wanted[i], tolerance); !same)
      return same << " in result " << i;
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult agrees_with_cpu(const Arrays& inputs, const char* op, const Attrs& attrs,
                                           double tolerance, const char* call) {
  return agrees_with_cpu(
      inputs, [&](const Arrays& in) { return invoke(op, in, attrs); }, tolerance, call);
}

}  // namespace emmex::testing
