#pragma once

#include <cstddef>
#include <utility>

#include "emmex/context.h"

namespace emmex::engine {

inline constexpr std::size_t kAlignmentBytes = 64;

/// Throws unless arrays can live on that context.
void check_available(Context context);

/// Returns the blocks that the pool keeps to the system.
void release_spare_memory();

/// Aligned host memory from a pool, which keeps large blocks for reuse.
class Memory {
 public:
  Memory() = default;
  /// Throws if the system has no more.
  explicit Memory(std::size_t size_bytes);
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
  }

  std::byte* data_ = nullptr;
  std::size_t size_bytes_ = 0;
};

}  // namespace emmex::engine
