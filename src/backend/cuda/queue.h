#pragma once

// CUDA streams and events, as the engine's queues.

#include <atomic>
#include <deque>
#include <mutex>

#include "backend/cuda/api.h"
#include "engine/device.h"

namespace emmex::cuda {

class Gpu;

class Event final : public engine::Event {
 public:
  /// Records an event on `handle`. The engine knows that CUDA stream as `stream`.
  Event(CUcontext context, CUstream handle, const engine::Stream& stream);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() override;

  void wait() override;
  const engine::Stream& stream() const override { return stream_; }
  bool is_done();
  CUevent handle() const { return handle_; }

 private:
  CUcontext context_;
  const engine::Stream& stream_;
  CUevent handle_ = nullptr;
  std::atomic<bool> is_done_ = false;
};

/// A CUDA stream, which doesn't wait for the default one.
class Queue final : public engine::Queue {
 public:
  explicit Queue(Gpu& gpu, bool is_for_captures = false);

  Gpu& gpu() const { return gpu_; }
  CUstream handle() const { return handle_; }
  void synchronize();

  engine::Device& device() const override;
  void copy(const std::byte* source, std::byte* target, std::size_t size_bytes) override;
  std::shared_ptr<engine::Event> record() override;
  void wait_for(const engine::Event& event) override;
  std::byte* allocate(std::size_t size_bytes) override;
  void upload(const std::byte* source, std::byte* target, std::size_t size_bytes) override;
  void download(const std::byte* source, std::byte* target, std::size_t size_bytes) override;
  void copy_from(engine::Device& other, const std::byte* source, std::byte* target,
                 std::size_t size_bytes) override;

 private:
  // A part of the ring that a copy reads until its event.
  struct Staged {
    std::size_t offset_bytes;
    std::unique_ptr<Event> copied;
  };

  std::size_t reserve_in_ring(std::size_t size_bytes);

  Gpu& gpu_;
  bool is_for_captures_;
  CUstream handle_ = nullptr;
  // Pinned memory through which uploads go, so that neither they nor the host wait for the other.
  std::mutex ring_mutex_;
  std::byte* ring_ = nullptr;
  std::size_t ring_end_bytes_ = 0;
  std::deque<Staged> staged_;
};

/// Every stream that this back end's kernels get is one of its queues.
inline Queue& queue_of(engine::Stream& stream) { return static_cast<Queue&>(stream); }

}  // namespace emmex::cuda
