#include "engine/memory.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>

#include "base/error.h"
#include "base/lru_cache.h"
#include "base/profiler.h"
#include "base/rounding.h"
#include "base/system.h"
#include "engine/driver.h"
#include "engine/page_pool.h"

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

// Eight sizes to each power of two, so that nearly equal requests share blocks.
std::size_t size_class(std::size_t size_bytes) {
  if (kIsChecked || size_bytes > PTRDIFF_MAX) return size_bytes;
  const std::size_t step = std::max(kAlignmentBytes, std::bit_floor(size_bytes) / 8);
  return rounded_up(size_bytes, step);
}

std::byte* aligned_block(std::size_t size_bytes) {
  void* block = nullptr;
  return posix_memalign(&block, kAlignmentBytes, size_bytes) == 0 ? static_cast<std::byte*>(block)
                                                                  : nullptr;
}

PagePool& page_pool() {
  static auto* const pool = new PagePool(memory_limit_bytes());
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
