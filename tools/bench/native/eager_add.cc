// Adds two small arrays through the C API of any libmxnet.so, and waits for the result.
// The arguments are the library, the job's file and the file for the sum.

#include <dlfcn.h>

#include <array>
#include <fstream>
#include <stdexcept>

#include "emmex/c/mxnet_1_9.h"
#include "serving.h"

namespace {

void* library = nullptr;

template <class Function>
Function* find(const char* name) {
  void* const address = dlsym(library, name);
  if (address == nullptr) throw std::runtime_error(dlerror());
  return reinterpret_cast<Function*>(address);
}

void check(int status) {
  if (status != 0) throw std::runtime_error(find<decltype(MXGetLastError)>("MXGetLastError")());
}

void serve(char** arguments) {
  library = dlopen(arguments[0], RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  std::array<float, 16> values = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3};
  const std::uint32_t size = values.size();
  std::array<NDArrayHandle, 2> inputs{};
  for (NDArrayHandle& input : inputs) {
    check(find<decltype(MXNDArrayCreate)>("MXNDArrayCreate")(&size, 1, 1, 0, 0, &input));
    check(find<decltype(MXNDArraySyncCopyFromCPU)>("MXNDArraySyncCopyFromCPU")(input, values.data(),
                                                                               size));
  }
  OpHandle add = nullptr;
  check(find<decltype(NNGetOpHandle)>("NNGetOpHandle")("elemwise_add", &add));
  auto* const invoke = find<decltype(MXImperativeInvoke)>("MXImperativeInvoke");
  auto* const wait = find<decltype(MXNDArrayWaitToRead)>("MXNDArrayWaitToRead");
  auto* const release = find<decltype(MXNDArrayFree)>("MXNDArrayFree");
  const auto sum = [&] {
    int count = 0;
    NDArrayHandle* outputs = nullptr;
    check(invoke(add, 2, inputs.data(), &count, &outputs, 0, nullptr, nullptr));
    NDArrayHandle result = outputs[0];
    check(wait(result));
    return result;
  };
  check(
      find<decltype(MXNDArraySyncCopyToCPU)>("MXNDArraySyncCopyToCPU")(sum(), values.data(), size));
  std::ofstream(arguments[2]) << nlohmann::json(values);
  bench::time_steps([&] { check(release(sum())); }, 1000);
}

}  // namespace

int main(int argc, char** argv) { return bench::run_worker(argc, argv, 3, serve); }
