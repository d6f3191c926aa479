#pragma once

// Runs work in an order that yields the results of running it as submitted.
//
// An error belongs to what the failed work writes, and spreads to whatever is computed from that.
// It is raised once in each thread that waits for such a result, which then reads as zeros; what
// the work would have updated keeps its contents. Overwriting a whole buffer clears the error.

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/buffer.h"

namespace emmex::engine {

/// What a piece of work touches. Work that updates a region lists it on both sides.
struct Access {
  std::vector<Region> reads;
  std::vector<Region> writes;
  /// Whether the work handles devices itself, with engine/placement.h. Other work runs on the host,
  /// and gets a host copy of each region that is on a device.
  bool places_itself = false;
};

/// Work gets its own Access back, and must neither submit nor wait.
using Work = std::function<void(const Access&)>;

enum class Cost {
  /// Cheaper than waking another thread, so it runs on the caller's if its inputs are ready.
  kSmall,
  kLarge,
};

/// Returns at once, unless too much work is pending.
void submit(Access access, Work work, Cost cost);

/// Waits for earlier work on its buffers, raises the error of what it reads, and runs the work on
/// this thread.
void run_now(Access access, Work work);

/// Like run_now(), but also waits for the devices' queues, and the work gets the regions themselves
/// and no copies.
void wait_then(Access access, Work work = nullptr);

// Async tasks wait for something outside the engine, such as a network transfer or a user's
// callback. They hold their buffers, but not the engine's thread.

/// A running async task, which may access its buffers. It finishes when the last owner drops it.
class AsyncTask {
 public:
  explicit AsyncTask(Task& task) : task_(task) {}
  AsyncTask(const AsyncTask&) = delete;
  AsyncTask& operator=(const AsyncTask&) = delete;
  ~AsyncTask();

  /// The first error, which may be that of an input. What the work writes will carry it.
  std::optional<std::string> error() const;
  /// Makes the task fail, unless it already has.
  void fail(const std::string& message);

 private:
  Task& task_;
};

/// Starts an async task. It must return quickly, and neither submit nor wait.
using AsyncStart = std::function<void(const std::shared_ptr<AsyncTask>&)>;

/// Calls `start` on a thread of the engine's once the buffers are free, even if an input failed.
void submit_async(Access access, AsyncStart start);

/// Whether any async task was ever submitted. Only those gain from finish_write().
bool has_async_tasks();

/// Releases write number `index` of the calling work early; the work must not touch it again. Does
/// nothing if its Access lists that buffer twice, or any buffer that a device uses.
void finish_write(std::size_t index);

}  // namespace emmex::engine
