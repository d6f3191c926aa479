#pragma once

// Runs work in an order that gives the results of running it as submitted.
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
  /// Whether the work sees to devices itself, with engine/placement.h. Any other runs on the host,
  /// and gets a copy in the place of each region that lies on a device.
  bool places_itself = false;
};

/// Work gets its own Access back, and must neither submit nor wait.
using Work = std::function<void(const Access&)>;

enum class Cost {
  /// Less than handing it to another thread; it runs on the caller's if its inputs are ready.
  kSmall,
  kLarge,
};

/// Returns at once, unless too much work is pending.
void submit(Access access, Work work, Cost cost);

/// Waits for its turn, raises the error of what it reads, and runs the work on this thread.
void run_now(Access access, Work work);

/// The same, but it also waits for the devices' queues, and the work gets the regions as they lie.
void wait_then(Access access, Work work = nullptr);

// Work that waits for something outside the process, and so must not hold the engine's thread.

/// The right to touch some buffers. The work counts as finished when the last owner lets go.
class AsyncTask {
 public:
  explicit AsyncTask(Task& task) : task_(task) {}
  AsyncTask(const AsyncTask&) = delete;
  AsyncTask& operator=(const AsyncTask&) = delete;
  ~AsyncTask();

  /// The first error, which may be that of an input. What the work writes will carry it.
  std::optional<std::string> error() const;
  void fail(const std::string& message);

 private:
  Task& task_;
};

/// Must return quickly, and neither submit nor wait.
using AsyncStart = std::function<void(const std::shared_ptr<AsyncTask>&)>;

/// Calls `start` on a thread of the engine's once the buffers are free, even if an input failed.
void submit_async(Access access, AsyncStart start);

/// Whether there has been such work, which can use a result while other work is still running.
bool has_async_tasks();

/// Lets others at one buffer that the calling work has written, and won't touch again. Does
/// nothing if its Access lists that buffer twice, or one that a device touches.
void finish_write(std::size_t index);

}  // namespace emmex::engine
