#pragma once

// Work that waits for something outside the process, and so must not hold the engine's thread.

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/engine.h"

namespace emmex::engine {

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
