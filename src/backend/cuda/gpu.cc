#include "backend/cuda/gpu.h"

#include <limits>

namespace emmex::cuda {
namespace {

constexpr std::size_t kMostSparePinnedBytes = std::size_t{1} << 30;

CUdevice device_numbered(int id) {
  CUdevice device = 0;
  check(cuDeviceGet(&device, id), "cuDeviceGet");
  return device;
}

CUcontext primary_context(CUdevice device) {
  CUcontext context = nullptr;
  check(cuDevicePrimaryCtxRetain(&context, device), "cuDevicePrimaryCtxRetain");
  return context;
}

int attribute(CUdevice device, CUdevice_attribute name) {
  int value = 0;
  check(cuDeviceGetAttribute(&value, name, device), "cuDeviceGetAttribute");
  return value;
}

class Graph final : public engine::Capture {
 public:
  Graph(Gpu& gpu, CUgraphExec handle) : gpu_(gpu), handle_(handle) {}
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  // The driver keeps a graph until its launches have ended.
  ~Graph() override {
    ignoring_errors([&] {
      const ContextGuard current(gpu_.handle());
      cuGraphExecDestroy(handle_);
    });
  }

  void replay() override {
    const ContextGuard current(gpu_.handle());
    check(cuGraphLaunch(handle_, gpu_.compute().handle()), "cuGraphLaunch");
  }

 private:
  Gpu& gpu_;
  CUgraphExec handle_;
};

}  // namespace

int architecture_of(int id) {
  const CUdevice device = device_numbered(id);
  return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

Gpu::Gpu(int id)
    : id_(id),
      device_(device_numbered(id)),
      handle_(primary_context(device_)),
      architecture_(architecture_of(id)),
      backend_(new_backend(*this)) {
  if (attribute(device_, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) == 0)
    fail("{} is not available: its driver has no stream-ordered memory pools", context());
  const ContextGuard current(handle_);
  total_bytes_ = memory().total_bytes;
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = id;
  check(cuMemPoolCreate(&pool_, &properties), "cuMemPoolCreate");
  // Otherwise each wait would return the pool's spare memory to the driver.
  cuuint64_t kept_bytes = std::numeric_limits<cuuint64_t>::max();
  check(cuMemPoolSetAttribute(pool_, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &kept_bytes),
        "cuMemPoolSetAttribute");
}

void Gpu::share_memory_with(const Gpu& other) {
  const ContextGuard current(handle_);
  const std::scoped_lock lock(mutex_);
  if (&other == this || peers_.contains(other.id_)) return;
  int is_connected = 0;
  check(cuDeviceCanAccessPeer(&is_connected, other.device_, device_), "cuDeviceCanAccessPeer");
  CUmemAccessDesc access{};
  access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  access.location.id = other.id_;
  access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  if (is_connected != 0) check(cuMemPoolSetAccess(pool_, &access, 1), "cuMemPoolSetAccess");
  peers_.insert(other.id_);
}

void Gpu::unload(CUmodule module) noexcept {
  ignoring_errors([&] {
    const ContextGuard current(handle_);
    compute_.synchronize();
    cuModuleUnload(module);
  });
}

void Gpu::synchronize() {
  for (Queue* queue : {&uploads_, &compute_, &downloads_}) queue->synchronize();
}

// The event names the capture queue as its stream, since the engine never launches there.
std::shared_ptr<engine::Event> Gpu::record_default_stream() {
  return std::make_shared<Event>(handle_, CU_STREAM_LEGACY, captures_);
}

void Gpu::hold_default_stream(const engine::Event& event) {
  const ContextGuard current(handle_);
  check(cuStreamWaitEvent(CU_STREAM_LEGACY, static_cast<const Event&>(event).handle(), 0),
        "cuStreamWaitEvent");
}

std::unique_ptr<engine::Capture> Gpu::capture(FunctionRef<void(engine::Stream&)> launch) {
  if (!settings().uses_graphs) return nullptr;
  const ContextGuard current(handle_);
  const std::scoped_lock lock(capture_mutex_);
  check(cuStreamBeginCapture(captures_.handle(), CU_STREAM_CAPTURE_MODE_RELAXED),
        "cuStreamBeginCapture");
  bool is_whole = true;
  try {
    launch(captures_);
  } catch (const std::exception&) {
    is_whole = false;  // If the capture is not to blame, the plain launch fails too, and says why.
  }
  CUgraph graph = nullptr;
  CUgraphExec ready = nullptr;
  is_whole = cuStreamEndCapture(captures_.handle(), &graph) == CUDA_SUCCESS && is_whole &&
             cuGraphInstantiateWithFlags(&ready, graph, 0) == CUDA_SUCCESS;
  if (graph != nullptr) cuGraphDestroy(graph);
  return is_whole ? std::make_unique<Graph>(*this, ready) : nullptr;
}

void Gpu::free(std::byte* data) noexcept {
  ignoring_errors([&] {
    const ContextGuard current(handle_);
    cuMemFreeAsync(address_of(data), compute_.handle());
  });
}

std::byte* Gpu::allocate_pinned(std::size_t size_bytes) {
  const ContextGuard current(handle_);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto spare = spare_pinned_.extract(size_bytes)) {
      spare_pinned_bytes_ -= size_bytes;
      return spare.mapped();
    }
  }
  void* data = nullptr;
  CUresult result = cuMemHostAlloc(&data, size_bytes, CU_MEMHOSTALLOC_PORTABLE);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    release_spare_pinned();
    result = cuMemHostAlloc(&data, size_bytes, CU_MEMHOSTALLOC_PORTABLE);
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    fail("out of memory: {} more pinned bytes were needed", size_bytes);
  check(result, "cuMemHostAlloc");
  return static_cast<std::byte*>(data);
}

// Pinning and unpinning each stall the GPU, so blocks are kept.
void Gpu::free_pinned(std::byte* data, std::size_t size_bytes) noexcept {
  ignoring_errors([&] {
    const ContextGuard current(handle_);
    const std::scoped_lock lock(mutex_);
    if (spare_pinned_bytes_ + size_bytes > kMostSparePinnedBytes) {
      cuMemFreeHost(data);
      return;
    }
    spare_pinned_.emplace(size_bytes, data);
    spare_pinned_bytes_ += size_bytes;
  });
}

engine::DeviceMemory Gpu::memory() {
  const ContextGuard current(handle_);
  engine::DeviceMemory memory;
  check(cuMemGetInfo(&memory.free_bytes, &memory.total_bytes), "cuMemGetInfo");
  return memory;
}

void Gpu::release_spare_pinned() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [size_bytes, data] : spare_pinned_) cuMemFreeHost(data);
  spare_pinned_.clear();
  spare_pinned_bytes_ = 0;
}

// The pool counts memory as spare only once the host has seen its queue pass the free.
void Gpu::release_spare_memory() {
  const ContextGuard current(handle_);
  synchronize();
  check(cuMemPoolTrimTo(pool_, 0), "cuMemPoolTrimTo");
  release_spare_pinned();
}

}  // namespace emmex::cuda
