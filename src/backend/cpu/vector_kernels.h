#pragma once

// The loops of copies and pooling, compiled for each Highway target. None touches memory past its
// count.

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backend/cpu/loops.h"
#include "ir/primitives.h"

namespace emmex::backend::cpu {

/// The blocks come by value, or their strides would be reloaded after every store.
using BlockLoop = void (*)(Block source, Block target, std::int64_t rows, std::int64_t columns);

/// Neighbouring windows of channels-last data that have the same taps inside it.
struct WindowRun {
  /// From the start of an image, for the first window; all in elements.
  std::span<const std::int64_t> taps;
  std::int64_t count;
  std::int64_t step;
  std::int64_t channels;
  /// The maximum of no taps.
  double lowest;
  /// For an ir::WindowNorm.
  float divisor;
  float epsilon;
};

/// Each takes what its primitive does: a maximum's loops get a second input.
using PoolLoop = void (*)(const WindowRun& run, const void* first, const void* second,
                          void* target);

struct PoolLoops {
  PoolLoop sum;
  PoolLoop max;
  PoolLoop pick_at_max;
  PoolLoop unpool_sum;
  PoolLoop unpool_max;
  /// Only for float32.
  PoolLoop norm;
};

struct VectorKernels {
  // For targets whose rows are dense, and at least a vector long. There is a loop for each size of
  // element, by its logarithm.
  std::array<BlockLoop, 4> fill_rows;
  std::array<BlockLoop, 4> reverse_rows;
  /// Counts its columns in bytes.
  BlockLoop copy_rows;
  /// For elements of four bytes, and rows of any length.
  BlockLoop transpose;
  std::int64_t vector_bytes;

  /// For float32, float64, int64 and uint64. int8, uint8 and bfloat16 have only `max`.
  PoolLoops (*pool_loops)(DType dtype);
};

/// The loops of the best Highway target that the processor has, or of the one that was selected.
const VectorKernels& vector_kernels();

/// The compiled targets that this processor can run, best first.
std::vector<std::string> vector_targets();
/// Makes later work use one of those targets.
void select_vector_target(const std::string& name);

}  // namespace emmex::backend::cpu
