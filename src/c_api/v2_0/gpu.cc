// The C functions for CUDA streams and NVIDIA's profilers.

#include "emmex/c/v2_0/gpu.h"

#include "array/sharing.h"
#include "c_api/support/arguments.h"
#include "engine/driver.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

// DLPack's number for CUDA's legacy default stream.
constexpr int kDefaultStream = 1;

}  // namespace

int MXGetMaxSupportedArch(uint32_t* max_arch) {
  return guard([&] { not_null(max_arch, "max_arch") = engine::driver().newest_architecture(); });
}

int MXGetCurrentStream(int device_id, int* stream) {
  return guard([&] {
    engine::check_available(gpu(device_id));
    not_null(stream, "stream") = kDefaultStream;
  });
}

int MXPushStreamDep(NDArrayHandle handle, int /*stream*/) {
  return guard([&] {
    const NDArray& array = array_of(handle);
    if (array.context().type != DeviceType::kGpu)
      fail("only an array on a GPU has streams, and this one is on {}", array.context());
    wait_until_idle(array);
  });
}

int MXNVTXRangePush(const char* name, mx_uint color) {
  return guard([&] { engine::driver().push_range(string_of(name, "name"), color); });
}

int MXNVTXRangePop() {
  return guard([&] { engine::driver().pop_range(); });
}

int MXCUDAProfilerStart() {
  return guard([&] { engine::driver().set_profiling(true); });
}

int MXCUDAProfilerStop() {
  return guard([&] { engine::driver().set_profiling(false); });
}
