// The C functions for the number of GPUs and their memory.

#include "emmex/c/shared/gpu.h"

#include <algorithm>
#include <limits>

#include "c_api/support/arguments.h"
#include "emmex/runtime.h"
#include "engine/driver.h"
#include "engine/memory.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

template <class Count>
void return_memory(int id, Count* free_bytes, Count* total_bytes) {
  const engine::DeviceMemory memory = engine::device_of(gpu(id))->memory();
  const auto fitted = [](std::size_t bytes) {
    return static_cast<Count>(std::min<std::size_t>(bytes, std::numeric_limits<Count>::max()));
  };
  not_null(total_bytes, "total_mem");
  not_null(free_bytes, "free_mem") = fitted(memory.free_bytes);
  *total_bytes = fitted(memory.total_bytes);
}

}  // namespace

int MXStorageEmptyCache(int dev_type, int dev_id) {
  return guard([&] {
    const Context context = context_of(dev_type, dev_id);
    engine::Device* device = engine::device_of(context);
    if (device == nullptr) device = engine::pinning_device(context);
    device != nullptr ? device->release_spare_memory() : engine::release_spare_memory();
  });
}

int MXGetGPUCount(int* out) {
  return guard([&] { not_null(out, "out") = gpu_count(); });
}

int MXGetGPUMemoryInformation(int dev, int* free_mem, int* total_mem) {
  return guard([&] { return_memory(dev, free_mem, total_mem); });
}

int MXGetGPUMemoryInformation64(int dev, uint64_t* free_mem, uint64_t* total_mem) {
  return guard([&] { return_memory(dev, free_mem, total_mem); });
}
