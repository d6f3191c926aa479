#pragma once

// Processors and memory, as the operating system gives them.

#include <cstddef>

namespace emmex {

/// OMP_NUM_THREADS if it is set, else the processors that affinity and the cgroup quota allow.
int default_thread_count();

/// Fresh pages, huge ones where the size allows; null if the system has none to give.
std::byte* map_pages(std::size_t size_bytes);
void unmap_pages(std::byte* pages, std::size_t size_bytes);

/// Tells the processor that this thread is spinning.
void spin_pause();

/// Keeps signals away from one of our own threads, so that the program's threads get them.
void block_signals_on_this_thread();

}  // namespace emmex
