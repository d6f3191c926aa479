#include "base/lru_cache.h"

#include <malloc.h>

#include <algorithm>
#include <atomic>

#include "base/system.h"

namespace emmex {
namespace {

// About what the list, the index and a shared pointer allocate for one entry.
constexpr std::size_t kEntryBytes = 192;

std::atomic<UntypedCache*> last_cache = nullptr;

}  // namespace

std::size_t cache_budget(std::size_t most_bytes) {
  return std::min(most_bytes, memory_limit_bytes() / 8);
}

void drop_caches() {
  for (UntypedCache* cache = last_cache; cache != nullptr; cache = cache->earlier_cache_)
    cache->clear();
  ::malloc_trim(0);
}

UntypedCache::UntypedCache(std::size_t budget_bytes) : budget_bytes_(budget_bytes) {
  if (budget_bytes == kUnbounded) return;
  while (!last_cache.compare_exchange_weak(earlier_cache_, this)) {
  }
}

std::shared_ptr<const void> UntypedCache::find_untyped(std::string_view key) {
  const std::scoped_lock lock(mutex_);
  const auto found = index_.find(key);
  if (found == index_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found->second);
  return found->second->value;
}

void UntypedCache::insert_untyped(std::string key, std::shared_ptr<const void> value,
                                  std::size_t size_bytes) {
  size_bytes += key.capacity() + kEntryBytes;
  std::list<Entry> added;
  added.push_front({std::move(key), std::move(value), size_bytes});
  std::list<Entry> dropped;
  const std::scoped_lock lock(mutex_);
  move_out(added.front().key, dropped);
  index_.emplace(added.front().key, added.begin());
  entries_.splice(entries_.begin(), added);
  size_bytes_ += size_bytes;
  while (size_bytes_ > budget_bytes_ && entries_.size() > 1) move_out(entries_.back().key, dropped);
}

void UntypedCache::erase(std::string_view key) {
  std::list<Entry> dropped;
  const std::scoped_lock lock(mutex_);
  move_out(key, dropped);
}

void UntypedCache::clear() {
  std::list<Entry> dropped;
  const std::scoped_lock lock(mutex_);
  while (!entries_.empty()) move_out(entries_.back().key, dropped);
}

std::size_t UntypedCache::size_bytes() {
  const std::scoped_lock lock(mutex_);
  return size_bytes_;
}

void UntypedCache::move_out(std::string_view key, std::list<Entry>& dropped) {
  const auto found = index_.find(key);
  if (found == index_.end()) return;
  size_bytes_ -= found->second->size_bytes;
  dropped.splice(dropped.end(), entries_, found->second);
  index_.erase(found);
}

}  // namespace emmex
