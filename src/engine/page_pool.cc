#include "engine/page_pool.h"

#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <new>

#include "base/rounding.h"
#include "base/system.h"

namespace emmex::engine {
namespace {

constexpr std::size_t kSpareAllowanceBytes = std::size_t{32} << 20;

}  // namespace

std::byte* PagePool::take(std::size_t size_bytes) {
  if (size_bytes > limit_bytes_) return nullptr;
  const std::size_t size = rounded_up(size_bytes, getpagesize());
  const std::scoped_lock lock(mutex_);
  std::byte* pages = take_spare(size);
  if (pages == nullptr) pages = take_fresh(size);
  if (pages == nullptr) return nullptr;
  used_bytes_ += size;
  peak_bytes_ = std::max(peak_bytes_, used_bytes_);
  return pages;
}

void PagePool::release(std::byte* pages, std::size_t size_bytes) {
  const std::size_t size = rounded_up(size_bytes, getpagesize());
  const std::scoped_lock lock(mutex_);
  used_bytes_ -= size;
  add_spare({pages, size});
  trim_to(std::max(kSpareAllowanceBytes, peak_bytes_));
}

void PagePool::release_spares() {
  const std::scoped_lock lock(mutex_);
  trim_to(0);
}

// Best fit.
std::byte* PagePool::take_spare(std::size_t size) {
  auto fit = spares_.end();
  for (auto spare = spares_.begin(); spare != spares_.end(); ++spare) {
    if (spare->size >= size && (fit == spares_.end() || spare->size <= fit->size)) fit = spare;
  }
  if (fit == spares_.end()) return nullptr;
  std::byte* const pages = fit->pages;
  *fit = {pages + size, fit->size - size};
  if (fit->size == 0) spares_.erase(fit);
  spare_bytes_ -= size;
  return pages;
}

// All mappings are of huge pages, so that what is joined from small blocks is as fast as a large
// one. The system would grant pages past the limit, and kill the process when it touches them.
std::byte* PagePool::take_fresh(std::size_t size) {
  if (used_bytes_ + size > limit_bytes_) return nullptr;
  trim_to(limit_bytes_ - used_bytes_ - size);
  const std::size_t mapped = rounded_up(size, kHugePageBytes);
  std::byte* pages = map_pages(mapped);
  if (pages == nullptr) {
    trim_to(0);
    pages = map_pages(mapped);
  }
  if (pages != nullptr && mapped > size) add_spare({pages + size, mapped - size});
  return pages;
}

void PagePool::add_spare(Block block) {
  const Block freed = block;
  std::erase_if(spares_, [&](const Block& spare) {
    if (spare.pages + spare.size != freed.pages && freed.pages + freed.size != spare.pages)
      return false;
    block = {std::min(block.pages, spare.pages), block.size + spare.size};
    return true;
  });
  try {
    spares_.push_back(block);
  } catch (const std::bad_alloc&) {  // Only if nothing was joined.
    return unmap_pages(block.pages, block.size);
  }
  spare_bytes_ += freed.size;
}

// From the oldest on. A block may be all that there is, so only the excess of it goes.
void PagePool::trim_to(std::size_t limit_bytes) {
  while (spare_bytes_ > limit_bytes) {
    Block& oldest = spares_.front();
    const std::size_t size =
        std::min(oldest.size, rounded_up(spare_bytes_ - limit_bytes, getpagesize()));
    oldest.size -= size;
    unmap_pages(oldest.pages + oldest.size, size);
    spare_bytes_ -= size;
    if (oldest.size == 0) spares_.erase(spares_.begin());
  }
}

}  // namespace emmex::engine
