// The C functions for errors, features, seeds and settings of the process.

#include "emmex/c/shared/runtime.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/numpy_mode.h"
#include "base/system.h"
#include "c_api/support/arguments.h"
#include "c_api/support/guard.h"
#include "c_api/support/profiling.h"
#include "c_api/support/version.h"
#include "distributed/job/mesh.h"
#include "emmex/runtime.h"
#include "engine/driver.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

// The Python frontend raises for a name that isn't listed.
std::vector<const char*> feature_names() {
  std::vector<const char*> names = {"CUDA",
                                    "CUDNN",
                                    "NCCL",
                                    "CUDA_RTC",
                                    "TENSORRT",
                                    "CUTENSOR",
                                    "CPU_SSE",
                                    "CPU_SSE2",
                                    "CPU_SSE3",
                                    "CPU_SSE4_1",
                                    "CPU_SSE4_2",
                                    "CPU_SSE4A",
                                    "CPU_AVX",
                                    "CPU_AVX2",
                                    "OPENMP",
                                    "SSE",
                                    "F16C",
                                    "JEMALLOC",
                                    "BLAS_OPEN",
                                    "BLAS_ATLAS",
                                    "BLAS_MKL",
                                    "BLAS_APPLE",
                                    "LAPACK",
                                    "MKLDNN",
                                    "ONEDNN",
                                    "OPENCV",
                                    "CAFFE",
                                    "PROFILER",
                                    "DIST_KVSTORE",
                                    "CXX14",
                                    "INT64_TENSOR_SIZE",
                                    "SIGNAL_HANDLER",
                                    "DEBUG",
                                    "TVM_OP"};
  using Names = std::set<std::string_view>;
  const Names absent = is_api_2() ? Names{"CUDA_RTC", "MKLDNN", "CAFFE", "PROFILER", "CXX14"}
                                  : Names{"CUTENSOR", "ONEDNN"};
  std::erase_if(names, [&](const char* name) { return absent.contains(name); });
  return names;
}

// MKLDNN stays off: frontends take it to mean MXNet's own subgraph operators.
std::vector<LibFeature> find_features() {
  const std::vector<std::string> of_processor = cpu_features();
  std::vector<LibFeature> features;
  for (const char* const feature : feature_names()) {
    std::string_view name = feature;
    if (name.starts_with("CPU_")) name.remove_prefix(4);
    features.push_back(
        {feature, name == "INT64_TENSOR_SIZE" ||
                      (name == "DIST_KVSTORE" && distributed::has_transport()) ||
                      ((name.starts_with("CUDA") || name == "CUDNN" || name == "NCCL") &&
                       engine::is_cuda_installed()) ||
                      std::ranges::count(of_processor, name) > 0});
  }
  return features;
}

}  // namespace

const char* MXGetLastError() { return last_error(); }

const char* NNGetLastError() { return last_error(); }

int MXGetVersion(int* out) {
  return guard([&] { not_null(out, "out") = static_cast<int>(kApi); });
}

int MXLibInfoFeatures(const struct LibFeature** lib_feature, size_t* size) {
  return guard([&] {
    static const auto features = find_features();
    not_null(lib_feature, "lib_feature") = features.data();
    not_null(size, "size") = features.size();
  });
}

int MXRandomSeed(int seed) {
  return guard([&] { emmex::seed(static_cast<std::uint32_t>(seed)); });
}

int MXRandomSeedContext(int seed, int dev_type, int dev_id) {
  return guard(
      [&] { emmex::seed(static_cast<std::uint32_t>(seed), context_of(dev_type, dev_id)); });
}

int MXNotifyShutdown() {
  return guard([&] {
    stop_releases();
    wait_all();
    profiling::before_exit();
  });
}

int MXSetNumOMPThreads(int thread_num) {
  return guard([&] { set_thread_count(thread_num); });
}

int MXEngineSetBulkSize(int bulk_size, int* prev_bulk_size) {
  return guard([&] {
    thread_local int current = 0;
    int& previous = not_null(prev_bulk_size, "prev_bulk_size");
    previous = std::exchange(current, bulk_size);
  });
}

int MXIsNumpyShape(int* curr) {
  return guard([&] { not_null(curr, "curr") = static_cast<int>(numpy_shapes()); });
}

int MXSetIsNumpyShape(int is_np_shape, int* prev) {
  return guard([&] {
    if (is_np_shape < 0 || is_np_shape > 2)
      fail("the NumPy shape mode is 0, 1 or 2, not {}", is_np_shape);
    not_null(prev, "prev") = static_cast<int>(numpy_shapes());
    set_numpy_shapes(static_cast<NumpyShapes>(is_np_shape));
  });
}

int MXGetEnv(const char* name, const char** value) {
  return guard([&] { not_null(value, "value") = std::getenv(string_of(name, "name")); });
}

int MXSetEnv(const char* name, const char* value) {
  return guard([&] { set_environment_variable(string_of(name, "name"), value); });
}

int MXLoadTVMOp(const char*) { return unimplemented(__func__, "running TVM operators"); }

int MXLoadTVMConfig(ConfigSpaces) { return unimplemented(__func__, "running TVM operators"); }
