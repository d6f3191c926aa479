#pragma once

// Pooled, aligned allocation on the host and on devices.

#include <cstddef>
#include <utility>

#include "emmex/context.h"

namespace emmex::engine {

class Device;
class Queue;

inline constexpr std::size_t kAlignmentBytes = 64;

/// Throws unless arrays can live on that context.
void check_available(Context context);

/// Returns the blocks that the pool keeps to the system.
void release_spare_memory();

/// Aligned memory from a pool, which keeps large blocks for reuse.
class Memory {
 public:
  Memory() = default;
  /// Host memory, or device memory in the order of its compute queue. Throws if there is no more.
  explicit Memory(std::size_t size_bytes, Device* device = nullptr);
  /// Device memory, allocated in the order of that queue and freed in that of the compute queue.
  Memory(std::size_t size_bytes, Queue& queue);
  /// Host memory, pinned for that device.
  static Memory pinned(std::size_t size_bytes, Device& device);
  Memory(Memory&& other) noexcept { swap(other); }
  Memory& operator=(Memory&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Memory();

  std::byte* data() const { return data_; }

 private:
  void swap(Memory& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_bytes_, other.size_bytes_);
    std::swap(device_, other.device_);
    std::swap(is_pinned_, other.is_pinned_);
  }

  std::byte* data_ = nullptr;
  std::size_t size_bytes_ = 0;
  Device* device_ = nullptr;
  bool is_pinned_ = false;
};

}  // namespace emmex::engine
