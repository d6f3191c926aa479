#include "engine/derived.h"

#include <algorithm>
#include <list>
#include <map>
#include <set>

#include "base/key.h"
#include "base/lru_cache.h"

namespace emmex::engine {
namespace {

constexpr std::size_t kMostDerivedBytes = std::size_t{4} << 30;

struct Derived {
  Memory memory;
  std::vector<std::uint64_t> versions;
};

LruCache<const Derived>& cache() {
  // Twice a cache's share, since Winograd's filters are four times the size of the weights.
  static auto* const instance =
      new LruCache<const Derived>(2 * cache_budget(kMostDerivedBytes / 2));
  return *instance;
}

LeafMutex& keys_mutex() {
  static auto* const mutex = new LeafMutex;
  return *mutex;
}

}  // namespace

/// The keys of what was derived from one buffer, which leave the cache with it. Views that slide
/// over a buffer would each keep a copy, so only the newest that add up to twice its size stay.
class DerivedKeys {
 public:
  DerivedKeys() = default;
  DerivedKeys(const DerivedKeys&) = delete;
  DerivedKeys& operator=(const DerivedKeys&) = delete;
  ~DerivedKeys() {
    for (const auto& [view, keys] : by_view_) {
      for (const std::string& key : keys) cache().erase(key);
    }
  }

  /// Returns the keys that have to go in exchange.
  std::set<std::string> add(const Region& source, const std::string& key) {
    const View view = {source.offset_bytes, source.size_bytes};
    if (!by_view_.contains(view)) {
      oldest_first_.push_back(view);
      viewed_bytes_ += view.second;
    }
    by_view_[view].insert(key);
    std::set<std::string> dropped;
    for (; viewed_bytes_ > 2 * source.buffer->size_bytes(); oldest_first_.pop_front()) {
      viewed_bytes_ -= oldest_first_.front().second;
      if (auto entry = by_view_.extract(oldest_first_.front())) dropped.merge(entry.mapped());
    }
    return dropped;
  }

 private:
  /// An offset and a size.
  using View = std::pair<std::size_t, std::size_t>;

  std::map<View, std::set<std::string>> by_view_;
  std::list<View> oldest_first_;
  std::size_t viewed_bytes_ = 0;
};

namespace {

void note_derived(const Region& source, const std::string& key) {
  std::unique_lock lock(keys_mutex());
  std::shared_ptr<DerivedKeys>& keys = source.buffer->derived_keys();
  if (keys == nullptr) keys = std::make_shared<DerivedKeys>();
  const std::set<std::string> dropped = keys->add(source, key);
  lock.unlock();
  for (const std::string& other : dropped) cache().erase(other);
}

}  // namespace

std::shared_ptr<const Memory> derived_value(std::string_view recipe,
                                            std::span<const Region* const> sources,
                                            std::size_t size_bytes,
                                            FunctionRef<void(std::byte*)> compute) {
  Device* const device = sources.empty() ? nullptr : sources[0]->buffer->device();
  if (std::ranges::any_of(sources,
                          [](const Region* source) { return source->buffer->is_exposed(); })) {
    auto fresh = std::make_shared<const Memory>(size_bytes, device);
    compute(fresh->data());
    return fresh;
  }
  // Versions stay out of the key, so that a new value takes the place of the stale one.
  std::string key(recipe);
  std::vector<std::uint64_t> versions;
  for (const Region* source : sources) {
    append_to_key(key, source->buffer->id());
    append_to_key(key, source->offset_bytes);
    versions.push_back(source->buffer->version());
  }
  std::shared_ptr<const Derived> value = cache().find(key);
  if (value == nullptr || value->versions != versions) {
    value =
        std::make_shared<const Derived>(Derived{Memory(size_bytes, device), std::move(versions)});
    compute(value->memory.data());
    for (const Region* source : sources) note_derived(*source, key);
    cache().insert(std::move(key), value, size_bytes);
  }
  return {value, &value->memory};
}

void forget_all_derived() { cache().clear(); }

std::size_t derived_bytes() { return cache().size_bytes(); }

}  // namespace emmex::engine
