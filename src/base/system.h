#pragma once

// Processors, memory and threads, as the operating system provides them.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace emmex {

/// OMP_NUM_THREADS if it is set, else the processors that affinity and the cgroup quota allow.
int default_thread_count();

/// EMMEX_MEMORY_LIMIT_MB if it is set, else the swap space and the memory that the machine has and
/// the cgroup allows.
std::size_t memory_limit_bytes();

/// The vector extensions that this processor has, such as "AVX2".
std::vector<std::string> cpu_features();

/// A null value removes the variable.
void set_environment_variable(const char* name, const char* value);

inline constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;

/// Fresh pages, huge ones where the size allows; null if the system has none to give.
std::byte* map_pages(std::size_t size_bytes);
void unmap_pages(std::byte* pages, std::size_t size_bytes);

/// Tells the processor that this thread is spinning.
void spin_pause();

/// Keeps signals away from one of our own threads, so that the program's threads get them.
void block_signals_on_this_thread();
/// When this thread wakes, it then waits for a core rather than take one from another thread.
void stop_preempting_on_this_thread();

/// Throws the Error that an array would if the system has no memory for that many items. Call it
/// before a std::vector, or a long loop, whose size a shape decides without any memory behind it.
void check_allocatable(std::int64_t count, std::size_t item_bytes);

// Flushing denormal numbers to zero is much faster on many processors.

/// Applies to this thread and Emmex's own. Returns this thread's previous mode.
bool set_flushing_denormals(bool flushes);

/// Emmex's threads call this before each piece of work.
void follow_denormal_mode();

}  // namespace emmex
