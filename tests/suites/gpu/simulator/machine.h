#pragma once

// Two simulated GPUs behind CUDA's own functions, so that the back end runs as it is.
//
// The host can't follow their addresses. Streams put their work off until something waits for it,
// or run a little of it at random, so a missing wait gives wrong numbers. Memory is poisoned until
// it is written, and touching it before its allocation or after its free ends the process.

#include <cuda.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace emmex::simulator {

inline constexpr int kDeviceCount = 2;

/// The work that a stream had been given at some time.
struct Point {
  CUstream stream = nullptr;
  std::uint64_t count = 0;
};

struct Operation {
  std::function<void()> work{};
  Point after{};
};

}  // namespace emmex::simulator

// NOLINTBEGIN(readability-identifier-naming): cuda.h declares these.
struct CUctx_st {
  int device;
};

struct CUstream_st {
  int device = 0;
  std::deque<emmex::simulator::Operation> waiting{};
  std::uint64_t done_count = 0;
  std::optional<std::vector<emmex::simulator::Operation>> captured{};
};
// NOLINTEND(readability-identifier-naming)

namespace emmex::simulator {

/// For a mistake that a real GPU would answer with a fault or with wrong numbers.
void require(bool condition, const std::string& what);

/// Held by each of CUDA's functions. It counts the call for `emmex_simulator_calls`.
class Call {
 public:
  explicit Call(const char* name);

 private:
  std::scoped_lock<std::recursive_mutex> lock_;
};

/// That of this thread's context, which it must have.
int current_device();

CUstream new_stream(int device);
void enqueue(CUstream stream, Operation operation);
/// The same, for a stream of the current context.
void launch(CUstream stream, std::function<void()> work);
Point end_of(CUstream stream);
bool has_passed(Point point);
void run_until(Point point);

bool is_on_device(const void* address);
int device_at(const void* address);
/// While work runs: where the host keeps those bytes of a device's or of pinned memory.
std::byte* resolve(const void* address, std::size_t size_bytes);
/// The same, for memory that must be that device's.
std::byte* resolve_on(int device, const void* address, std::size_t size_bytes);
bool may_address(int device, int owner);

/// Checks a library's workspace when its work runs, and spoils it.
void use_workspace(int device, const void* address, std::size_t size_bytes,
                   std::size_t needed_bytes);

}  // namespace emmex::simulator
