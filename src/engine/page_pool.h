#pragma once

// Keeps large blocks of host memory for reuse, since fresh pages cost a fault and a clearing each.

#include <cstddef>
#include <vector>

#include "base/fork.h"

namespace emmex::engine {

/// It cuts and joins spare blocks, so pages that served one size serve any other. It keeps at most
/// as many spare bytes as were ever in use at once.
class PagePool {
 public:
  explicit PagePool(std::size_t limit_bytes) : limit_bytes_(limit_bytes) {}

  /// Null past the limit, or if the system has no more.
  std::byte* take(std::size_t size_bytes);
  void release(std::byte* pages, std::size_t size_bytes);
  void release_spares();

 private:
  struct Block {
    std::byte* pages;
    std::size_t size;
  };

  std::byte* take_spare(std::size_t size);
  std::byte* take_fresh(std::size_t size);
  void add_spare(Block block);
  void trim_to(std::size_t limit_bytes);

  const std::size_t limit_bytes_;
  // The block that was freed last comes last. It is preferred, since it may still be in cache.
  std::vector<Block> spares_;
  std::size_t spare_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t peak_bytes_ = 0;
  // Last, since it must not be made and then lost to an exception.
  LeafMutex mutex_;
};

}  // namespace emmex::engine
