#pragma once

// Loops over floats, compiled for each Highway target. None touches memory past its count.

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backend/cpu/loops.h"
#include "ir/primitives.h"

namespace emmex::backend::cpu {

/// The target may be one of the operands. Bools are 0 and 1.
using MapLoop = void (*)(const float* x, const float* y, const float* z, float* target,
                         std::int64_t count);
/// The blocks come by value, or their strides would be reloaded after every store.
using BlockLoop = void (*)(Block source, Block target, std::int64_t rows, std::int64_t columns);

/// Neighbouring windows of channels-last data that have the same taps inside it.
struct WindowRun {
  /// From the start of an image, for the first window; all in elements.
  std::span<const std::int64_t> taps;
  std::int64_t count;
  std::int64_t step;
  std::int64_t channels;
};

struct VectorKernels {
  std::array<MapLoop, ir::kCommonOpcodeCount> map;
  /// For each ir::Reduction, a loop that reduces all the values to one.
  std::array<float (*)(const float* x, std::int64_t count), 4> reduce;
  void (*to_float)(DType dtype, const std::byte* source, float* target, std::int64_t count);
  void (*from_float)(DType dtype, const float* source, std::byte* target, std::int64_t count);

  // For elements of four bytes, and targets whose rows are dense.
  BlockLoop copy_rows;
  BlockLoop fill_rows;
  BlockLoop transpose;

  void (*pool_sum)(const WindowRun& run, const float* data, float* pooled);
  void (*pool_max)(const WindowRun& run, const float* data, float* pooled);
  /// For uint8, int8 and bfloat16.
  void (*pool_low_precision_max)(DType dtype, const WindowRun& run, const std::byte* data,
                                 std::byte* pooled);
  void (*pick_at_max)(const WindowRun& run, const float* data, const float* values, float* pooled);
  void (*unpool_sum)(const WindowRun& run, const float* pooled, float* target);
  void (*unpool_max)(const WindowRun& run, const float* pooled, const float* data, float* target);
};

/// The loops of the best Highway target that the processor has, or of the one that was selected.
const VectorKernels& vector_kernels();

/// The compiled targets that this processor can run, best first.
std::vector<std::string> vector_targets();
/// Makes later work use one of those targets.
void select_vector_target(const std::string& name);

}  // namespace emmex::backend::cpu
