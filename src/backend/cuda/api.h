#pragma once

// Error checks, context guards and settings for calls of the CUDA driver and NVIDIA's libraries.

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <mutex>

#include "base/error.h"
#include "base/function_ref.h"
#include "base/rounding.h"

namespace emmex::cuda {

/// Throws an error that names the call and the cause.
void check(CUresult result, const char* call);

/// Runs `action` and drops its errors: for destructors, which may run after a device has failed, in
/// a forked child or at exit.
void ignoring_errors(FunctionRef<void()> action) noexcept;

/// Makes a CUDA context current on this thread, and restores the previous one.
class ContextGuard {
 public:
  explicit ContextGuard(CUcontext context);
  ContextGuard(const ContextGuard&) = delete;
  ContextGuard& operator=(const ContextGuard&) = delete;
  ~ContextGuard();
};

/// A ContextGuard with the lock on the libraries' handles and descriptors, which aren't
/// thread-safe.
class LibraryCall {
 public:
  explicit LibraryCall(CUcontext context);

 private:
  ContextGuard current_;
  std::scoped_lock<std::recursive_mutex> lock_;
};

/// The MXNET_* variables, as they are when CUDA starts.
struct Settings {
  bool allows_tf32;
  bool is_deterministic;
  bool uses_graphs;
};
const Settings& settings();

inline CUdeviceptr address_of(const std::byte* data) { return reinterpret_cast<CUdeviceptr>(data); }
inline bool is_aligned(const std::byte* data, std::size_t bytes) {
  return address_of(data) % bytes == 0;
}

}  // namespace emmex::cuda
