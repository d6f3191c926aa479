#pragma once

// CUB's algorithms, which nvcc compiles. They run in the thread's current context.

#include <cuda.h>

#include <cstddef>

namespace emmex::cuda::cub {

/// With a null `data`, a call only sets `size_bytes`.
struct Workspace {
  std::byte* data;
  std::size_t& size_bytes;
  CUstream stream;
};

/// Sorts each line of uint64 keys stably, and int positions with them.
struct Sort {
  int lines = 0;
  int length = 0;
  int key_bits = 64;
  std::byte* keys = nullptr;
  std::byte* sorted_keys = nullptr;
  std::byte* positions = nullptr;
  std::byte* sorted_positions = nullptr;
  /// An int for each line, and one for the end.
  std::byte* line_starts = nullptr;
};

/// Running sums of doubles or of uint64, which start anew where the int beside them changes.
struct Scan {
  int count = 0;
  bool is_real = true;
  std::byte* line_numbers = nullptr;
  std::byte* terms = nullptr;
  std::byte* sums = nullptr;
};

// These give null, or the text of an error.

const char* sort(const Sort& job, const Workspace& workspace);
const char* scan(const Scan& job, const Workspace& workspace);

}  // namespace emmex::cuda::cub
