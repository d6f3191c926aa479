#pragma once

// Softmax and normalisation of one dense row, compiled for each Highway target. The target may be
// the source. Each prefetches the next row.

#include <cstdint>

namespace emmex::backend::cpu {

struct FloatRow {
  const float* source;
  float* target;
  std::int64_t size;
};

struct RowStatistics {
  float mean;
  float variance;
  float inverse_deviation;
};

struct SoftmaxNormLoops {
  void (*softmax)(const FloatRow& row, bool is_log);
  /// The scale and the shift have an element for each of the row's.
  RowStatistics (*normalize)(const FloatRow& row, const float* scale, const float* shift,
                             double epsilon);
};

/// The loops of the Highway target that vector_kernels() uses.
const SoftmaxNormLoops& softmax_norm_loops();

}  // namespace emmex::backend::cpu
