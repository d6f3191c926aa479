#pragma once

// The version, threads, GPUs and seeds of the process.

#include <cstdint>
#include <string_view>

#include "emmex/context.h"

namespace emmex {

/// The library's version, such as "0.1.0".
std::string_view version();

/// The threads that share one computation.
int thread_count();
/// Resizes the thread pool. Results are the same from run to run for one count.
void set_thread_count(int count);

/// The GPUs that can be used: 0 without the CUDA back end or a driver. The first call starts CUDA.
int gpu_count();

/// Waits for all submitted work, and throws the first error that no wait has raised yet.
void wait_all();

/// Seeds every context, each with a stream of its own.
void seed(std::uint64_t value);
/// Seeds one context; contexts with equal seeds give equal draws.
void seed(std::uint64_t value, Context context);

}  // namespace emmex
