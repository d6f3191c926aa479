#pragma once

// Memory that processes share, for cpu_shared arrays.

#include <cstddef>

namespace emmex {

/// A mapping of an unnamed file, which another process reaches through its descriptor.
class SharedMemory {
 public:
  /// Reserves all pages at once, so that a full system causes an error here and no signal later.
  explicit SharedMemory(std::size_t size_bytes);
  /// Maps an existing file, and owns the descriptor unless it throws.
  SharedMemory(int descriptor, std::size_t size_bytes);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  std::byte* data() const { return data_; }
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
  std::size_t size_bytes_;
  std::byte* data_ = nullptr;
};

int process_id();

}  // namespace emmex
