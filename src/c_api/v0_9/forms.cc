// The C functions whose signatures changed after 0.9.

#include "c_api/support/arrays.h"
#include "c_api/support/profiling.h"
#include "emmex/c/mxnet_0_9.h"

using namespace emmex;
using namespace emmex::c_api;

int MXNDArrayGetData(NDArrayHandle handle, mx_float** out_pdata) {
  return guard([&] {
    const NDArray& array = array_of(handle);
    if (!array.is_none() && array.dtype() != DType::kFloat32)
      fail("the array is {}, not float32", array.dtype());
    not_null(out_pdata, "out_pdata") = static_cast<mx_float*>(address_of(array));
  });
}

int MXSetProfilerConfig(int mode, const char* filename) {
  return guard([&] {
    if (mode != 0 && mode != 1) fail("the profiler's mode is 0 or 1, not {}", mode);
    profiling::configure({{"filename", string_of(filename, "filename")},
                          {"profile_imperative", mode == 1 ? "1" : "0"},
                          {"profile_memory", "0"},
                          {"profile_api", "0"},
                          {"continuous_dump", "0"}});
  });
}

int MXDumpProfile() {
  return guard([&] { profiling::dump(true); });
}
