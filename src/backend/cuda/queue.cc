#include "backend/cuda/queue.h"

#include <algorithm>
#include <cstring>

#include "backend/cuda/gpu.h"
#include "engine/derived.h"

namespace emmex::cuda {
namespace {

constexpr std::size_t kRingBytes = std::size_t{32} << 20;
// The host fills one piece while the device takes the one before.
constexpr std::size_t kPieceBytes = std::size_t{2} << 20;
constexpr std::size_t kPieceAlignmentBytes = 256;

}  // namespace

Event::Event(CUcontext context, CUstream handle, const engine::Stream& stream)
    : context_(context), stream_(stream) {
  const ContextGuard current(context);
  check(cuEventCreate(&handle_, CU_EVENT_DISABLE_TIMING), "cuEventCreate");
  const CUresult result = cuEventRecord(handle_, handle);
  if (result != CUDA_SUCCESS) cuEventDestroy(handle_);
  check(result, "cuEventRecord");
}

Event::~Event() {
  ignoring_errors([&] {
    const ContextGuard current(context_);
    cuEventDestroy(handle_);
  });
}

void Event::wait() {
  if (is_done_) return;
  const ContextGuard current(context_);
  check(cuEventSynchronize(handle_), "work on the GPU");
  is_done_ = true;
}

bool Event::is_done() {
  const ContextGuard current(context_);
  return cuEventQuery(handle_) == CUDA_SUCCESS;
}

Queue::Queue(Gpu& gpu, bool is_for_captures) : gpu_(gpu), is_for_captures_(is_for_captures) {
  const ContextGuard current(gpu.handle());
  check(cuStreamCreate(&handle_, CU_STREAM_NON_BLOCKING), "cuStreamCreate");
}

engine::Device& Queue::device() const { return gpu_; }

void Queue::synchronize() {
  const ContextGuard current(gpu_.handle());
  check(cuStreamSynchronize(handle_), "work on the GPU");
}

void Queue::copy(const std::byte* source, std::byte* target, std::size_t size_bytes) {
  if (size_bytes == 0) return;
  const ContextGuard current(gpu_.handle());
  check(cuMemcpyAsync(address_of(target), address_of(source), size_bytes, handle_),
        "cuMemcpyAsync");
}

std::shared_ptr<engine::Event> Queue::record() {
  return std::make_shared<Event>(gpu_.handle(), handle_, *this);
}

void Queue::wait_for(const engine::Event& event) {
  const ContextGuard current(gpu_.handle());
  check(cuStreamWaitEvent(handle_, static_cast<const Event&>(event).handle(), 0),
        "cuStreamWaitEvent");
}

std::byte* Queue::allocate(std::size_t size_bytes) {
  if (is_for_captures_) fail("a capture can't hold memory of its own");
  const ContextGuard current(gpu_.handle());
  CUdeviceptr address = 0;
  const auto attempt = [&] {
    if (size_bytes > gpu_.total_bytes()) return CUDA_ERROR_OUT_OF_MEMORY;
    return cuMemAllocFromPoolAsync(&address, size_bytes, gpu_.pool(), handle_);
  };
  CUresult result = attempt();
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    engine::forget_all_derived();
    gpu_.release_spare_memory();
    result = attempt();
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    const engine::DeviceMemory memory = gpu_.memory();
    fail("out of memory on {}: {} more bytes were needed, and {} of {} are free", gpu_.context(),
         size_bytes, memory.free_bytes, memory.total_bytes);
  }
  check(result, "cuMemAllocFromPoolAsync");
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

std::size_t Queue::reserve_in_ring(std::size_t size_bytes) {
  if (ring_ == nullptr) ring_ = gpu_.allocate_pinned(kRingBytes);
  while (!staged_.empty() && staged_.front().copied->is_done()) staged_.pop_front();
  const std::size_t begin = ring_end_bytes_ + size_bytes <= kRingBytes ? ring_end_bytes_ : 0;
  // The oldest pieces lie after the newest, up to the ring's end, and then from its start.
  const auto is_in_the_way = [&](std::size_t offset) {
    const bool is_skipped = begin != ring_end_bytes_ && offset >= ring_end_bytes_;
    return is_skipped || (offset >= begin && offset < begin + size_bytes);
  };
  for (; !staged_.empty() && is_in_the_way(staged_.front().offset_bytes); staged_.pop_front())
    staged_.front().copied->wait();
  ring_end_bytes_ = begin + rounded_up(size_bytes, kPieceAlignmentBytes);
  return begin;
}

void Queue::upload(const std::byte* source, std::byte* target, std::size_t size_bytes) {
  const std::scoped_lock lock(ring_mutex_);
  for (std::size_t done = 0; done < size_bytes; done += kPieceBytes) {
    const std::size_t piece_bytes = std::min(kPieceBytes, size_bytes - done);
    const std::size_t offset = reserve_in_ring(piece_bytes);
    std::memcpy(ring_ + offset, source + done, piece_bytes);
    copy(ring_ + offset, target + done, piece_bytes);
    staged_.push_back({offset, std::make_unique<Event>(gpu_.handle(), handle_, *this)});
  }
}

void Queue::download(const std::byte* source, std::byte* target, std::size_t size_bytes) {
  if (size_bytes == 0) return;
  const ContextGuard current(gpu_.handle());
  check(cuMemcpyDtoHAsync(target, address_of(source), size_bytes, handle_), "cuMemcpyDtoHAsync");
  record()->wait();
}

void Queue::copy_from(engine::Device& other, const std::byte* source, std::byte* target,
                      std::size_t size_bytes) {
  Gpu& peer = static_cast<Gpu&>(other);
  peer.share_memory_with(gpu_);
  gpu_.share_memory_with(peer);
  const ContextGuard current(gpu_.handle());
  check(cuMemcpyPeerAsync(address_of(target), gpu_.handle(), address_of(source), peer.handle(),
                          size_bytes, handle_),
        "cuMemcpyPeerAsync");
}

}  // namespace emmex::cuda
