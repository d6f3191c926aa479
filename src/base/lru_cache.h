#pragma once

// Least-recently-used caches with a budget in bytes.

#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/fork.h"

namespace emmex {

/// The budget of a table whose entries can't be made again, and so are never dropped.
inline constexpr std::size_t kUnbounded = SIZE_MAX;

/// The smaller of `most_bytes` and an eighth of the memory that the process may use.
std::size_t cache_budget(std::size_t most_bytes);

/// Empties every cache that has a budget, for an allocation that would otherwise fail.
void drop_caches();

/// LruCache without the type of its values.
class UntypedCache {
 public:
  explicit UntypedCache(std::size_t budget_bytes);

  void erase(std::string_view key);
  void clear();
  std::size_t size_bytes();

 protected:
  std::shared_ptr<const void> find_untyped(std::string_view key);
  void insert_untyped(std::string key, std::shared_ptr<const void> value, std::size_t size_bytes);

 private:
  friend void drop_caches();

  struct Entry {
    std::string key;
    std::shared_ptr<const void> value;
    std::size_t size_bytes;
  };

  void move_out(std::string_view key, std::list<Entry>& dropped);

  LeafMutex mutex_;
  std::size_t budget_bytes_;
  std::size_t size_bytes_ = 0;
  std::list<Entry> entries_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> index_;
  UntypedCache* earlier_cache_ = nullptr;
};

/// A thread-safe map for the life of the process, which drops the entries that were used longest
/// ago once their bytes pass a budget. The newest entry stays whatever its size, since its user is
/// likely to want it again. Values are destroyed outside its lock.
template <class T>
class LruCache : public UntypedCache {
 public:
  using UntypedCache::UntypedCache;

  std::shared_ptr<T> find(std::string_view key) {
    return std::static_pointer_cast<T>(std::const_pointer_cast<void>(find_untyped(key)));
  }
  /// The cache adds the bytes of the key and of its own entry to `size_bytes`.
  void insert(std::string key, std::shared_ptr<T> value, std::size_t size_bytes = sizeof(T)) {
    insert_untyped(std::move(key), std::move(value), size_bytes);
  }
};

}  // namespace emmex
