#pragma once

// Buffers and regions: the memory that the engine orders work on.

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

#include "base/shared_memory.h"
#include "engine/memory.h"

namespace emmex::engine {

class Event;
struct Task;
struct Failure;
struct Watch;
class DerivedKeys;

/// Bytes on a device, and the unit by which the engine orders reads and writes.
class Buffer {
 public:
  /// What the engine knows of a buffer, under its own lock.
  struct Schedule {
    Task* writer = nullptr;
    /// The unfinished readers that were submitted after the writer.
    std::vector<Task*> readers;
    std::shared_ptr<Failure> failure;
    std::uint64_t version = 0;
  };

  /// Events that mark the end of device work that may still be using it.
  struct PendingEvents {
    std::shared_ptr<Event> write;
    /// Since the write; at most one for each queue.
    std::vector<std::shared_ptr<Event>> reads;
  };

  /// The list of snapshots that still point into it, under their own lock, and a range that covers
  /// them.
  struct Watches {
    std::atomic<Watch*> first = nullptr;
    std::size_t begin_bytes = 0;
    std::size_t end_bytes = 0;
    /// What the last snapshot copied while the buffer was lent.
    std::weak_ptr<Buffer> last_copy;
  };

  Buffer(std::size_t size_bytes, Context context);
  /// Someone else's memory, which `owner` keeps alive.
  Buffer(std::byte* data, std::size_t size_bytes, Context context, std::shared_ptr<void> owner);
  Buffer(std::shared_ptr<SharedMemory> memory, std::size_t size_bytes, Context context);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  std::size_t size_bytes() const { return size_bytes_; }
  Context context() const { return context_; }
  /// Null if the host can address its memory.
  Device* device() const { return device_; }
  /// Whether it is ordinary memory of the host, which no queue touches.
  bool is_plain() const { return device_ == nullptr && pinning_device_ == nullptr; }
  /// Never the same for two buffers.
  std::uint64_t id() const { return id_; }

  /// The memory of a cpu_shared buffer, or null.
  const SharedMemory* shared_memory() const { return shared_memory_; }

  /// Whether its bytes can change unseen, so that nothing derived from them may be kept.
  bool is_exposed() const { return is_exposed_.load(std::memory_order_relaxed); }
  /// Notes that its address has left the library.
  void expose() { is_exposed_ = true; }
  /// Whether someone holds its address now, and may write there outside the engine's order.
  bool is_lent() const { return loans_.load(std::memory_order_relaxed) > 0; }
  /// Exposes it, and has it count as lent until end_loan(), if that ever comes.
  void lend() {
    expose();
    ++loans_;
  }
  void end_loan() { --loans_; }

  // The rest is only for work that has declared the buffer to the engine.

  /// Allocates on first use, so that work that waits holds no memory for its results.
  std::byte* data();
  bool has_memory() const { return data_.load(std::memory_order_acquire) != nullptr; }
  /// Allocates a device buffer's memory in the order of that queue, not the compute queue's.
  void allocate_on(Queue& queue);
  /// Becomes all zeros, which take no memory until they are used. False if it can't.
  bool clear_lazily();
  /// Makes a range zeros, for work that has failed. That needs no new memory, unless a part of a
  /// lazy copy is cleared.
  void clear(std::size_t offset_bytes, std::size_t size_bytes);
  /// Becomes a copy that shares the source's memory until either is written. False if it can't.
  bool copy_lazily(Buffer& source);
  bool is_lazy() const { return is_lazy_.load(std::memory_order_relaxed); }
  /// The engine calls this before a write to a lazy buffer, which may need what it holds.
  void make_writable(bool keeps_contents);
  /// Changes whenever a write finishes.
  std::uint64_t version() const { return schedule_.version; }

  Schedule& schedule() { return schedule_; }
  PendingEvents& pending_events() { return pending_events_; }
  Watches& watches() { return watches_; }
  /// Null until something is derived from it; under the lock of engine/derived.cc.
  std::shared_ptr<DerivedKeys>& derived_keys() { return derived_keys_; }

 private:
  bool may_be_lazy() const;
  void outlast_events() noexcept;
  void replace_memory(std::shared_ptr<const Memory> memory);

  std::size_t size_bytes_;
  Context context_;
  Device* device_;
  Device* pinning_device_;
  std::uint64_t id_;
  std::atomic<std::byte*> data_ = nullptr;
  std::atomic<std::int64_t> loans_ = 0;
  std::atomic<bool> is_exposed_ = false;
  std::atomic<bool> is_lazy_ = false;
  std::shared_ptr<const Memory> memory_;
  // Whether memory starts as zeros when it is allocated.
  bool is_zero_ = false;
  std::shared_ptr<void> owner_;
  const SharedMemory* shared_memory_ = nullptr;
  Schedule schedule_;
  PendingEvents pending_events_;
  Watches watches_;
  std::shared_ptr<DerivedKeys> derived_keys_;
};

/// A range of bytes in a buffer.
struct Region {
  std::shared_ptr<Buffer> buffer;
  std::size_t offset_bytes = 0;
  std::size_t size_bytes = 0;

  /// All of a new buffer.
  static Region allocate(std::size_t size_bytes, Context context);

  std::byte* data() const { return buffer->data() + offset_bytes; }
  bool is_whole() const { return size_bytes == buffer->size_bytes(); }
  bool overlaps(const Region& other) const;
};

}  // namespace emmex::engine
