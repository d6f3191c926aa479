#include "engine/snapshot.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/fork.h"
#include "engine/engine.h"
#include "engine/placement.h"

namespace emmex::engine {
namespace {

using WatchState = Watch::State;

// Copying this much takes about as long as waking another thread.
constexpr std::size_t kSmallCopyBytes = std::size_t{128} << 10;

LeafMutex& watches_mutex() {
  static auto* const mutex = new LeafMutex;
  return *mutex;
}

std::size_t end_of(const Region& region) { return region.offset_bytes + region.size_bytes; }

bool is_listed(const Watch& watch) {
  return watch.state == WatchState::kCopiesOnWrite || watch.state == WatchState::kExpiresOnWrite;
}

void enlist(Watch& watch) {
  Buffer::Watches& list = watch.region.buffer->watches();
  watch.previous = nullptr;
  watch.next = list.first.load(std::memory_order_relaxed);
  if (watch.next != nullptr) watch.next->previous = &watch;
  const bool is_alone = watch.next == nullptr;
  list.begin_bytes = std::min(is_alone ? SIZE_MAX : list.begin_bytes, watch.region.offset_bytes);
  list.end_bytes = std::max(is_alone ? 0 : list.end_bytes, end_of(watch.region));
  list.first.store(&watch, std::memory_order_relaxed);
}

void unlist(Watch& watch, WatchState state) {
  if (watch.next != nullptr) watch.next->previous = watch.previous;
  if (watch.previous != nullptr) {
    watch.previous->next = watch.next;
  } else {
    watch.region.buffer->watches().first.store(watch.next, std::memory_order_relaxed);
  }
  watch.state = state;
}

// `visit` may unlist the watch that it gets.
void for_each_overlapping(const Region& written, FunctionRef<void(Watch&)> visit) {
  const std::scoped_lock lock(watches_mutex());
  const Buffer::Watches& list = written.buffer->watches();
  if (written.offset_bytes >= list.end_bytes || end_of(written) <= list.begin_bytes) return;
  for (Watch* next = list.first.load(std::memory_order_relaxed); next != nullptr;) {
    Watch& watch = *std::exchange(next, next->next);
    if (watch.region.overlaps(written)) visit(watch);
  }
}

// Ascending. Watches that overlap each other share one copy.
std::vector<Region> ranges_to_copy(const Region& written) {
  std::vector<Region> watched;
  for_each_overlapping(written, [&](Watch& watch) {
    if (watch.state == WatchState::kExpiresOnWrite) return unlist(watch, WatchState::kExpired);
    watched.push_back(watch.region);
  });
  std::ranges::sort(watched, {}, &Region::offset_bytes);
  std::vector<Region> ranges;
  for (const Region& region : watched) {
    if (ranges.empty() || !ranges.back().overlaps(region)) ranges.push_back(region);
    Region& range = ranges.back();
    range.size_bytes = std::max(range.size_bytes, end_of(region) - range.offset_bytes);
  }
  return ranges;
}

Region allocated_like(const Region& source) {
  const Buffer& buffer = *source.buffer;
  return Region::allocate(source.size_bytes, buffer.device() != nullptr ? buffer.context() : cpu());
}

void copy_bytes(const Access& access) {
  if (!access.writes[0].buffer->copy_lazily(*access.reads[0].buffer))
    transfer(access.reads[0], access.writes[0]);
}

Region copy_of(const Region& source) {
  Region copy = allocated_like(source);
  submit({{source}, {copy}, true}, copy_bytes,
         source.size_bytes <= kSmallCopyBytes ? Cost::kSmall : Cost::kLarge);
  return copy;
}

bool holds_same_bytes(const Region& source, const std::shared_ptr<Buffer>& copy) {
  if (copy == nullptr || copy->size_bytes() != source.size_bytes || !source.buffer->is_plain())
    return false;
  bool is_same = false;
  run_now({{source, {copy, 0, source.size_bytes}}, {}}, [&](const Access& access) {
    is_same = std::memcmp(access.reads[0].data(), access.reads[1].data(), source.size_bytes) == 0;
  });
  return is_same;
}

// It is made before the borrower can write again. The steps of a loop that read one unchanged
// weight share a copy.
Region copy_of_lent(const Region& source) {
  std::weak_ptr<Buffer>& last_copy = source.buffer->watches().last_copy;
  std::unique_lock lock(watches_mutex());
  const std::shared_ptr<Buffer> earlier = last_copy.lock();
  lock.unlock();
  if (holds_same_bytes(source, earlier)) return {earlier, 0, source.size_bytes};
  Region copy = allocated_like(source);
  run_now({{source}, {copy}, true}, copy_bytes);
  const std::scoped_lock relock(watches_mutex());
  last_copy = copy.buffer;
  return copy;
}

// The watches move only once the copies are in the engine's order, so no reader can come first.
void move_watches_off(const Region& written) {
  const std::vector<Region> ranges = ranges_to_copy(written);
  if (ranges.empty()) return;
  std::vector<Region> copies(ranges.size());
  std::ranges::transform(ranges, copies.begin(), copy_of);
  for_each_overlapping(written, [&](Watch& watch) {
    Region& region = watch.region;
    const auto range = std::ranges::lower_bound(ranges, end_of(region), {}, end_of);
    // Another thread may have added a watch meanwhile.
    if (range == ranges.end() || range->offset_bytes > region.offset_bytes) return;
    unlist(watch, WatchState::kUnlisted);
    region.buffer = copies[range - ranges.begin()].buffer;
    region.offset_bytes -= range->offset_bytes;
  });
}

}  // namespace

Snapshot::~Snapshot() {
  if (watches_.empty()) return;
  const std::scoped_lock lock(watches_mutex());
  for (Watch& watch : watches_) {
    if (is_listed(watch)) unlist(watch, WatchState::kUnlisted);
  }
}

void Snapshot::take(std::size_t index, Region region) {
  Watch& watch = watches_.at(index);
  watch.region = std::move(region);
  if (watch.region.size_bytes == 0) return;
  if (watch.region.buffer->is_lent()) {
    watch.region = copy_of_lent(watch.region);
    return;
  }
  const std::scoped_lock lock(watches_mutex());
  watch.state = WatchState::kCopiesOnWrite;
  enlist(watch);
}

void Snapshot::stop_copying() {
  const std::scoped_lock lock(watches_mutex());
  for (Watch& watch : watches_) {
    if (is_listed(watch)) watch.state = WatchState::kExpiresOnWrite;
  }
}

std::vector<Region> Snapshot::regions() const {
  std::vector<Region> regions;
  regions.reserve(watches_.size());
  const std::scoped_lock lock(watches_mutex());
  for (const Watch& watch : watches_) {
    if (watch.state == WatchState::kExpired) {
      fail(
          "an array that this backward pass needs has been written since the last one; run the "
          "forward pass again first");
    }
    regions.push_back(watch.region);
  }
  return regions;
}

void copy_for_snapshots(std::span<const Region> writes) {
  for (const Region& written : writes) {
    if (written.buffer->watches().first.load(std::memory_order_relaxed) != nullptr)
      move_watches_off(written);
  }
}

}  // namespace emmex::engine
