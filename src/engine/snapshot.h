#pragma once

// Copy-on-write for the values that a backward pass will read. The writer keeps the memory, so that
// views and pointers into it see the write, and the snapshot moves to a copy.

#include <span>
#include <vector>

#include "engine/buffer.h"

namespace emmex::engine {

/// One region of a Snapshot. Until a write comes, it is in its buffer's list.
struct Watch {
  enum class State { kUnlisted, kCopiesOnWrite, kExpiresOnWrite, kExpired };

  Region region;
  State state = State::kUnlisted;
  Watch* previous = nullptr;
  Watch* next = nullptr;
};

/// Regions with the contents that they had at some point in the engine's order. One of a lent
/// buffer is copied at once, since a write through its address can't be seen coming.
class Snapshot {
 public:
  Snapshot() = default;
  explicit Snapshot(std::size_t size) : watches_(size) {}
  Snapshot(Snapshot&& other) noexcept = default;
  Snapshot& operator=(Snapshot&& other) noexcept {
    watches_.swap(other.watches_);
    return *this;
  }
  ~Snapshot();

  /// Fills an empty slot with the region as the work submitted so far leaves it.
  void take(std::size_t index, Region region);
  /// From now on a write copies nothing, and makes regions() throw.
  void stop_copying();
  /// A slot that was never filled has no buffer.
  std::vector<Region> regions() const;

 private:
  std::vector<Watch> watches_;
};

/// Submits the copies that snapshots need before those regions are written.
void copy_for_snapshots(std::span<const Region> writes);

}  // namespace emmex::engine
