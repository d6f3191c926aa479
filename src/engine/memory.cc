#include "engine/memory.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <new>

#include "base/error.h"
#include "base/fork.h"
#include "base/lru_cache.h"
#include "base/profiler.h"
#include "base/system.h"
#include "engine/driver.h"

namespace emmex::engine {
namespace {

// AddressSanitizer knows the bounds of malloc's blocks alone, so it gets those, of the exact size.
#ifdef EMMEX_ADDRESS_SANITIZER
constexpr bool kIsChecked = true;
#else
constexpr bool kIsChecked = false;
#endif

// malloc reuses smaller blocks well; larger ones it returns to the system, to fault in again.
constexpr std::size_t kSmallestPooledBytes = kIsChecked ? SIZE_MAX : std::size_t{64} << 10;
constexpr std::size_t kSpareAllowanceBytes = std::size_t{32} << 20;

// Eight sizes to each power of two, so that nearly equal requests share blocks.
std::size_t size_class(std::size_t size_bytes) {
  if (kIsChecked || size_bytes > PTRDIFF_MAX) return size_bytes;
  const std::size_t step = std::max(kAlignmentBytes, std::bit_floor(size_bytes) / 8);
  return (size_bytes + step - 1) / step * step;
}

std::byte* aligned_block(std::size_t size_bytes) {
  void* block = nullptr;
  return posix_memalign(&block, kAlignmentBytes, size_bytes) == 0 ? static_cast<std::byte*>(block)
                                                                  : nullptr;
}

// Keeps at most as many spare bytes as were ever in use at once.
class PagePool {
 public:
  std::byte* take(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    std::byte* pages = take_spare(size);
    if (pages == nullptr) pages = take_fresh(size);
    if (pages == nullptr) return nullptr;
    used_bytes_ += size;
    peak_bytes_ = std::max(peak_bytes_, used_bytes_);
    return pages;
  }

  void release(std::byte* pages, std::size_t size) {
    const std::scoped_lock lock(mutex_);
    used_bytes_ -= size;
    try {
      spares_.push_front({pages, size});
    } catch (const std::bad_alloc&) {
      return unmap_pages(pages, size);
    }
    spare_bytes_ += size;
    trim_to(std::max(kSpareAllowanceBytes, peak_bytes_));
  }

  void release_spares() {
    const std::scoped_lock lock(mutex_);
    trim_to(0);
  }

 private:
  struct Block {
    std::byte* pages;
    std::size_t size;
  };

  std::byte* take_spare(std::size_t size) {
    const auto found = std::ranges::find(spares_, size, &Block::size);
    if (found == spares_.end()) return nullptr;
    std::byte* const pages = found->pages;
    spares_.erase(found);
    spare_bytes_ -= size;
    return pages;
  }

  // The system would grant pages past the limit, and kill the process when it touches them.
  std::byte* take_fresh(std::size_t size) {
    if (size > limit_bytes_ - used_bytes_) return nullptr;
    trim_to(limit_bytes_ - used_bytes_ - size);
    if (std::byte* const pages = map_pages(size)) return pages;
    trim_to(0);
    return map_pages(size);
  }

  void trim_to(std::size_t limit_bytes) {
    for (; spare_bytes_ > limit_bytes; spares_.pop_back()) {
      unmap_pages(spares_.back().pages, spares_.back().size);
      spare_bytes_ -= spares_.back().size;
    }
  }

  const std::size_t limit_bytes_ = memory_limit_bytes();
  // The block that was freed last comes first, since it may still be in cache.
  std::deque<Block> spares_;
  std::size_t spare_bytes_ = 0;
  std::size_t used_bytes_ = 0;
  std::size_t peak_bytes_ = 0;
  // Last, since it must not be made and then lost to an exception.
  LeafMutex mutex_;
};

PagePool& page_pool() {
  static auto* const pool = new PagePool;
  return *pool;
}

}  // namespace

void check_available(Context context) { device_of(context); }

void release_spare_memory() { page_pool().release_spares(); }

Memory::Memory(std::size_t size_bytes, Queue& queue)
    : data_(queue.allocate(size_bytes)), size_bytes_(size_bytes), device_(&queue.device()) {}

Memory Memory::pinned(std::size_t size_bytes, Device& device) {
  Memory memory;
  memory.size_bytes_ = size_class(size_bytes);
  memory.data_ = device.allocate_pinned(memory.size_bytes_);
  memory.device_ = &device;
  memory.is_pinned_ = true;
  return memory;
}

Memory::Memory(std::size_t size_bytes, Device* device)
    : size_bytes_(size_class(size_bytes)), device_(device) {
  if (size_bytes_ == 0) return;
  if (device != nullptr) {
    data_ = device->compute().allocate(size_bytes);
    return;
  }
  const auto allocate = [&] {
    return size_bytes_ < kSmallestPooledBytes ? aligned_block(size_bytes_)
                                              : page_pool().take(size_bytes_);
  };
  data_ = allocate();
  if (data_ == nullptr) {
    drop_caches();
    release_spare_memory();
    data_ = allocate();
  }
  if (data_ == nullptr) fail("out of memory: {} more bytes were needed", size_bytes);
  profiler::note_memory(static_cast<std::int64_t>(size_bytes_));
}

Memory::~Memory() {
  if (data_ == nullptr) return;
  if (device_ != nullptr) {
    is_pinned_ ? device_->free_pinned(data_, size_bytes_) : device_->free(data_);
    return;
  }
  profiler::note_memory(-static_cast<std::int64_t>(size_bytes_));
  if (size_bytes_ < kSmallestPooledBytes) {
    std::free(data_);
  } else {
    page_pool().release(data_, size_bytes_);
  }
}

}  // namespace emmex::engine
