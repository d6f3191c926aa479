#pragma once

// The one pool that oneDNN, our kernels and decoding share. emmex/runtime.h has its size.

#include <cstdint>

#include "base/function_ref.h"

namespace emmex {

inline constexpr int kMaxThreads = 1024;

/// Calls body(0) to body(count - 1) on the pool and this thread, and rethrows the first exception.
/// When the pool is taken, the same calls run on this thread, so results don't depend on load.
void parallel_tasks(int count, FunctionRef<void(int)> body);

/// Splits [0, size) into at most one range for each thread, none shorter than `grain`.
void parallel_ranges(std::int64_t size, std::int64_t grain,
                     FunctionRef<void(std::int64_t begin, std::int64_t end)> body);

/// Whether this thread is inside one of the calls above.
bool in_parallel_task();

}  // namespace emmex
