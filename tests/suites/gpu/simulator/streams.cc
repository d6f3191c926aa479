// Devices, contexts, streams, events and graphs.

#include <cudaProfiler.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <utility>

#include "suites/gpu/simulator/machine.h"

using namespace emmex::simulator;

// NOLINTBEGIN(readability-identifier-naming): these are CUDA's names.
struct CUevent_st {
  Point point;
};

struct CUgraph_st {
  std::vector<Operation> operations;
};

struct CUgraphExec_st {
  std::vector<Operation> operations;
};

namespace {

// A driver holds about this many launches.
constexpr std::size_t kLongestQueue = 1024;

struct State {
  std::recursive_mutex mutex;
  std::map<std::string, int, std::less<>> calls;
  std::vector<CUstream> streams;
  std::array<CUctx_st, kDeviceCount> contexts = {{{0}, {1}}};
  std::array<CUstream, kDeviceCount> default_streams{};
  std::mt19937 random;
};

State& state() {
  static auto* const instance = new State;
  return *instance;
}

// It has no destructor, since arrays are still freed when the thread is ending.
thread_local std::array<CUcontext, 16> context_stack;
thread_local int context_count = 0;

void run_first(CUstream stream) {
  run_until(stream->waiting.front().after);
  const Operation operation = std::move(stream->waiting.front());
  stream->waiting.pop_front();
  if (operation.work) operation.work();
  ++stream->done_count;
}

CUstream named(CUstream stream) {
  if (stream != CU_STREAM_LEGACY) return stream;
  CUstream& own = state().default_streams.at(current_device());
  if (own == nullptr) own = new_stream(current_device());
  return own;
}

}  // namespace

namespace emmex::simulator {

void require(bool condition, const std::string& what) {
  if (condition) return;
  std::fputs(text("the simulated GPU requires that {}\n", what).c_str(), stderr);
  std::abort();
}

Call::Call(const char* name) : lock_(state().mutex) { ++state().calls[name]; }

int current_device() {
  require(context_count > 0, "the thread has a context");
  return context_stack.at(context_count - 1)->device;
}

CUstream new_stream(int device) { return state().streams.emplace_back(new CUstream_st{device}); }

void enqueue(CUstream stream, Operation operation) {
  if (stream->captured) return stream->captured->push_back(std::move(operation));
  stream->waiting.push_back(std::move(operation));
  if (stream->waiting.size() > kLongestQueue) run_first(stream);
  if (state().random() % 8 != 0) return;
  CUstream lucky = state().streams[state().random() % state().streams.size()];
  for (auto count = state().random() % 16; count > 0; --count) {
    if (!lucky->waiting.empty() && has_passed(lucky->waiting.front().after)) run_first(lucky);
  }
}

void launch(CUstream stream, std::function<void()> work) {
  require(stream != nullptr && stream->device == current_device(), "a stream is the context's");
  enqueue(stream, {std::move(work)});
}

Point end_of(CUstream stream) {
  require(!stream->captured, "a capture has only launches");
  return {stream, stream->done_count + stream->waiting.size()};
}

bool has_passed(Point point) {
  return point.stream == nullptr || point.stream->done_count >= point.count;
}

void run_until(Point point) {
  while (!has_passed(point)) run_first(point.stream);
}

}  // namespace emmex::simulator

/// How often a function has been called, for the tests.
extern "C" int emmex_simulator_calls(const char* name) {
  const Call call(__func__);
  return state().calls[name];
}

/// Stands for another library, which copies on the first GPU's default stream.
extern "C" void emmex_simulator_copy(CUdeviceptr target, CUdeviceptr source,
                                     std::size_t size_bytes) {
  const Call call(__func__);
  cuCtxPushCurrent(state().contexts.data());
  cuMemcpyAsync(target, source, size_bytes, named(CU_STREAM_LEGACY));
  CUcontext popped = nullptr;
  cuCtxPopCurrent(&popped);
}

CUresult cuInit(unsigned /*flags*/) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible != nullptr && *visible == '\0' ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult /*error*/, const char** cause) {
  *cause = "the simulated GPU refuses it";
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = kDeviceCount;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal < kDeviceCount ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute name, CUdevice /*device*/) {
  *value = std::map<CUdevice_attribute, int>{{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
                                             {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
                                             {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, 1}}
               .at(name);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = &state().contexts.at(device);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  context_stack.at(context_count++) = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = context_stack.at(--context_count);
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  const Call call(__func__);
  *stream = new_stream(current_device());
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  const Call call(__func__);
  run_until(end_of(stream));
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  const Call call(__func__);
  enqueue(named(stream), {.after = event->point});
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const Call call(__func__);
  event->point = end_of(named(stream));
  return event->point.stream->device == current_device() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventQuery(CUevent event) {
  const Call call(__func__);
  return has_passed(event->point) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
  const Call call(__func__);
  run_until(event->point);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  const Call call("cuStreamBeginCapture");
  require(!stream->captured, "a stream has one capture at a time");
  stream->captured.emplace();
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  const Call call(__func__);
  *graph = new CUgraph_st{std::exchange(stream->captured, std::nullopt).value()};
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* ready, CUgraph graph,
                                     unsigned long long /*flags*/) {
  *ready = new CUgraphExec_st{graph->operations};
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  const Call call(__func__);
  for (const Operation& operation : ready->operations) launch(stream, operation.work);
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec ready) {
  delete ready;
  return CUDA_SUCCESS;
}

CUresult cuProfilerStart() {
  const Call call(__func__);
  current_device();
  return CUDA_SUCCESS;
}

CUresult cuProfilerStop() {
  const Call call(__func__);
  current_device();
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-identifier-naming)
