#pragma once

// The interface of devices with their own memory, such as GPUs. Their work runs asynchronously, in
// stream order.

#include <cstddef>
#include <memory>

#include "base/function_ref.h"
#include "emmex/context.h"

namespace emmex::engine {

class Device;
class Stream;

/// A point in a stream.
class Event {
 public:
  virtual ~Event() = default;
  /// Blocks until all that was launched before the point has finished.
  virtual void wait() = 0;
  virtual const Stream& stream() const = 0;
};

class Stream {
 public:
  virtual ~Stream() = default;
  /// Within one device, or between it and pinned memory.
  virtual void copy(const std::byte* source, std::byte* target, std::size_t size_bytes) = 0;
  /// Null for a stream that finishes each launch before it returns.
  virtual std::shared_ptr<Event> record() = 0;
};

/// A stream of a device.
class Queue : public Stream {
 public:
  virtual Device& device() const = 0;
  /// Holds later work back until the event, which may be another device's.
  virtual void wait_for(const Event& event) = 0;
  /// The memory is ready from this point of the queue on. Throws if the device has no more.
  virtual std::byte* allocate(std::size_t size_bytes) = 0;
  /// From any memory of the host, which is free again on return.
  virtual void upload(const std::byte* source, std::byte* target, std::size_t size_bytes) = 0;
  /// To any memory of the host, which holds the bytes on return.
  virtual void download(const std::byte* source, std::byte* target, std::size_t size_bytes) = 0;
  virtual void copy_from(Device& other, const std::byte* source, std::byte* target,
                         std::size_t size_bytes) = 0;
};

/// A CUDA graph: captured launches, with their addresses.
class Capture {
 public:
  virtual ~Capture() = default;
  /// Launches them again, on the compute queue. Not for two threads at once.
  virtual void replay() = 0;
};

struct DeviceMemory {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
};

/// Lives as long as the process.
class Device {
 public:
  virtual ~Device() = default;

  virtual Context context() const = 0;
  virtual Queue& compute() = 0;
  virtual Queue& uploads() = 0;
  virtual Queue& downloads() = 0;
  /// Blocks until all its queues are empty.
  virtual void synchronize() = 0;
  /// A point in the stream on which other libraries work by default.
  virtual std::shared_ptr<Event> record_default_stream() = 0;
  /// Holds later work on that stream back until the event.
  virtual void hold_default_stream(const Event& event) = 0;
  /// Captures what `launch` does with its stream, and runs none of it. Null if it can't.
  virtual std::unique_ptr<Capture> capture(FunctionRef<void(Stream&)> launch) = 0;

  /// Frees memory in the order of the compute queue.
  virtual void free(std::byte* data) noexcept = 0;
  /// Memory of the host that devices can copy to and from while the host goes on.
  virtual std::byte* allocate_pinned(std::size_t size_bytes) = 0;
  virtual void free_pinned(std::byte* data, std::size_t size_bytes) noexcept = 0;
  virtual DeviceMemory memory() = 0;
  /// Returns what its pools keep to the driver.
  virtual void release_spare_memory() = 0;
};

}  // namespace emmex::engine
