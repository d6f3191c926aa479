#pragma once

// The interface of the CUDA back end, libemmex-cuda.so, which the first use of a GPU loads.

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "emmex/dtype.h"
#include "engine/device.h"

namespace emmex::engine {

struct LaunchShape {
  std::array<unsigned, 3> grid = {1, 1, 1};
  std::array<unsigned, 3> block = {1, 1, 1};
  unsigned shared_bytes = 0;
};

/// A user's own CUDA source, compiled.
class UserModule {
 public:
  virtual ~UserModule() = default;
  /// `name` is one of the exports, or that of an `extern "C"` kernel. Each argument is the address
  /// of a value.
  virtual void launch(Queue& queue, const std::string& name, const LaunchShape& shape,
                      std::span<void*> arguments) = 0;
};

/// One device's array in a collective over several.
struct DevicePointer {
  Device* device;
  std::byte* data;
};

class Driver {
 public:
  virtual ~Driver() = default;

  virtual int device_count() const = 0;
  virtual Device& device(int id) = 0;
  /// Waits for the devices that have been used.
  virtual void synchronize() = 0;

  // These take distinct devices, and run on their compute queues.

  virtual bool can_sum(DType dtype) const = 0;
  /// `total` is on the first addend's device.
  virtual void sum(std::span<const DevicePointer> addends, std::byte* total, DType dtype,
                   std::size_t count) = 0;
  /// From the first to the others.
  virtual void broadcast(std::span<const DevicePointer> copies, std::size_t size_bytes) = 0;

  /// The newest that NVRTC compiles for, such as 90 for sm_90.
  virtual int newest_architecture() const = 0;
  /// Throws with the compiler's messages.
  virtual std::unique_ptr<UserModule> compile(const std::string& source,
                                              const std::vector<std::string>& options,
                                              const std::vector<std::string>& exports) = 0;

  /// Begins an NVTX range on this thread.
  virtual void push_range(const std::string& name, std::uint32_t colour) = 0;
  virtual void pop_range() = 0;
  /// Starts or stops NVIDIA's profilers.
  virtual void set_profiling(bool is_on) = 0;
};

/// Whether this build has the library and the machine a driver. It doesn't start CUDA.
bool is_cuda_installed();
/// Throws an error that says what is missing, if there is no GPU to use.
Driver& driver();

/// Null for the contexts whose memory is the host's. Throws unless arrays can live there.
Device* device_of(Context context);
/// For cpu_pinned(i), gpu(i) if it can be used; else null.
Device* pinning_device(Context context);
/// Waits for the queues of all devices.
void synchronize_devices();

}  // namespace emmex::engine
