// The entry point of libemmex-cuda.so: engine::Driver, and the modules that users compile.

#include <cudaProfiler.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <atomic>

#include "backend/cuda/compiler.h"
#include "backend/cuda/gpu.h"
#include "backend/cuda/libraries/collectives.h"
#include "engine/driver.h"

namespace emmex::cuda {
namespace {

// A kernel must opt in to more shared memory than this.
constexpr unsigned kDefaultSharedBytes = 48 << 10;

class UserModule final : public engine::UserModule {
 public:
  UserModule(CudaSource source, int architecture) : source_(std::move(source)) {
    compiled_for(architecture);
  }
  UserModule(const UserModule&) = delete;
  UserModule& operator=(const UserModule&) = delete;

  ~UserModule() override {
    for (const auto& [gpu, module] : modules_) gpu->unload(module);
  }

  void launch(engine::Queue& queue, const std::string& name, const engine::LaunchShape& shape,
              std::span<void*> arguments) override {
    const Queue& own = queue_of(queue);
    const ContextGuard current(own.gpu().handle());
    CUfunction function = function_on(own.gpu(), name);
    if (shape.shared_bytes > kDefaultSharedBytes) {
      check(cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                               static_cast<int>(shape.shared_bytes)),
            "asking for that much shared memory");
    }
    const auto& [grid, block, shared_bytes] = shape;
    check(cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                         shared_bytes, own.handle(), arguments.data(), nullptr),
          text("launching '{}'", name).c_str());
  }

 private:
  const Compiled& compiled_for(int architecture) {
    if (!compiled_.contains(architecture))
      compiled_.emplace(architecture, compile(source_, architecture));
    return compiled_.at(architecture);
  }

  CUfunction function_on(Gpu& gpu, const std::string& name) {
    const std::scoped_lock lock(mutex_);
    const Compiled& compiled = compiled_for(gpu.architecture());
    if (!modules_.contains(&gpu)) {
      CUmodule module = nullptr;
      check(cuModuleLoadData(&module, compiled.image.c_str()), "cuModuleLoadData");
      modules_[&gpu] = module;
    }
    const auto exported = compiled.symbols.find(name);
    const std::string& symbol = exported == compiled.symbols.end() ? name : exported->second;
    CUfunction function = nullptr;
    const CUresult result = cuModuleGetFunction(&function, modules_.at(&gpu), symbol.c_str());
    if (result == CUDA_ERROR_NOT_FOUND)
      fail("the module has no kernel '{}'; declare it extern \"C\", or list it as an export", name);
    check(result, "cuModuleGetFunction");
    return function;
  }

  CudaSource source_;
  std::mutex mutex_;
  std::map<int, Compiled> compiled_;
  std::map<Gpu*, CUmodule> modules_;
};

thread_local int open_ranges = 0;

int count_devices() {
  const CUresult started = cuInit(0);
  if (started == CUDA_ERROR_NO_DEVICE) fail("the NVIDIA driver finds no GPU");
  check(started, "starting the NVIDIA driver");
  int version = 0;
  check(cuDriverGetVersion(&version), "cuDriverGetVersion");
  if (version / 1000 < CUDA_VERSION / 1000) {
    fail("the NVIDIA driver is for CUDA {}, but this Emmex was built with CUDA {}", version / 1000,
         CUDA_VERSION / 1000);
  }
  int count = 0;
  check(cuDeviceGetCount(&count), "cuDeviceGetCount");
  if (count == 0) fail("the NVIDIA driver finds no GPU");
  return count;
}

class CudaDriver final : public engine::Driver {
 public:
  CudaDriver() : gpus_(count_devices()) { settings(); }

  int device_count() const override { return static_cast<int>(gpus_.size()); }

  // A context takes time and memory, so each waits for its first use.
  Gpu& device(int id) override {
    std::atomic<Gpu*>& place = gpus_.at(id);
    if (place == nullptr) {
      const std::scoped_lock lock(mutex_);
      if (place == nullptr) place = new Gpu(id);
    }
    return *place;
  }

  void synchronize() override {
    for (Gpu* const gpu : gpus_) {
      if (gpu != nullptr) gpu->synchronize();
    }
  }

  bool can_sum(DType dtype) const override { return nccl_can_sum(dtype); }

  void sum(std::span<const engine::DevicePointer> addends, std::byte* total, DType dtype,
           std::size_t count) override {
    nccl_sum(addends, total, dtype, count);
  }

  void broadcast(std::span<const engine::DevicePointer> copies, std::size_t size_bytes) override {
    nccl_broadcast(copies, size_bytes);
  }

  int newest_architecture() const override { return known_architectures().back(); }

  std::unique_ptr<engine::UserModule> compile(const std::string& source,
                                              const std::vector<std::string>& options,
                                              const std::vector<std::string>& exports) override {
    return std::make_unique<UserModule>(CudaSource{source, options, exports}, architecture_of(0));
  }

  void push_range(const std::string& name, std::uint32_t colour) override {
    constexpr std::uint32_t kOpaque = 0xFF000000;
    nvtxEventAttributes_t range{};
    range.version = NVTX_VERSION;
    range.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    range.colorType = NVTX_COLOR_ARGB;
    range.color = colour | kOpaque;
    range.messageType = NVTX_MESSAGE_TYPE_ASCII;
    range.message.ascii = name.c_str();
    nvtxRangePushEx(&range);
    ++open_ranges;
  }

  void pop_range() override {
    if (open_ranges == 0) fail("this thread has no NVTX range to end");
    nvtxRangePop();
    --open_ranges;
  }

  // For the GPUs that are in use, or else the first.
  void set_profiling(bool is_on) override {
    if (std::ranges::all_of(gpus_, [](const Gpu* gpu) { return gpu == nullptr; })) device(0);
    for (const Gpu* const gpu : gpus_) {
      if (gpu == nullptr) continue;
      const ContextGuard current(gpu->handle());
      check(is_on ? cuProfilerStart() : cuProfilerStop(), "switching the profiler");
    }
  }

 private:
  std::mutex mutex_;
  std::vector<std::atomic<Gpu*>> gpus_;
};

}  // namespace

}  // namespace emmex::cuda

extern "C" emmex::engine::Driver* emmex_open_cuda() { return new emmex::cuda::CudaDriver; }
