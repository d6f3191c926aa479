#pragma once

// One GPU as an engine::Device: its context, memory pools, streams and CUDA graphs.

#include <map>
#include <mutex>
#include <set>

#include "backend/backend.h"
#include "backend/cuda/queue.h"

namespace emmex::cuda {

/// One GPU, in its primary context, which other libraries of the process share.
class Gpu final : public backend::Accelerator {
 public:
  explicit Gpu(int id);

  int id() const { return id_; }
  CUcontext handle() const { return handle_; }
  CUmemoryPool pool() const { return pool_; }
  std::size_t total_bytes() const { return total_bytes_; }
  /// Such as 90 for sm_90.
  int architecture() const { return architecture_; }
  /// Lets the other GPU address this one's pool, if the two are connected.
  void share_memory_with(const Gpu& other);
  /// Once its kernels have finished.
  void unload(CUmodule module) noexcept;

  const backend::Backend& backend() const override { return *backend_; }
  Context context() const override { return gpu(id_); }
  Queue& compute() override { return compute_; }
  Queue& uploads() override { return uploads_; }
  Queue& downloads() override { return downloads_; }
  void synchronize() override;
  std::shared_ptr<engine::Event> record_default_stream() override;
  void hold_default_stream(const engine::Event& event) override;
  std::unique_ptr<engine::Capture> capture(FunctionRef<void(engine::Stream&)> launch) override;
  void free(std::byte* data) noexcept override;
  std::byte* allocate_pinned(std::size_t size_bytes) override;
  void free_pinned(std::byte* data, std::size_t size_bytes) noexcept override;
  engine::DeviceMemory memory() override;
  void release_spare_memory() override;

 private:
  void release_spare_pinned();

  int id_;
  CUdevice device_;
  CUcontext handle_;
  int architecture_;
  std::size_t total_bytes_ = 0;
  CUmemoryPool pool_ = nullptr;
  Queue compute_{*this};
  Queue uploads_{*this};
  Queue downloads_{*this};
  // Other threads go on launching on the compute queue, so a capture needs a stream of its own.
  Queue captures_{*this, true};
  std::mutex capture_mutex_;

  std::mutex mutex_;
  std::set<int> peers_;
  std::multimap<std::size_t, std::byte*> spare_pinned_;
  std::size_t spare_pinned_bytes_ = 0;
  std::unique_ptr<const backend::Backend> backend_;
};

/// The architecture of the GPU with this number, which needs no context.
int architecture_of(int id);

std::unique_ptr<const backend::Backend> new_backend(Gpu& gpu);

}  // namespace emmex::cuda
