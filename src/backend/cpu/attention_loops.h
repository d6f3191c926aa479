#pragma once

// The passes of attention over one row of scores, compiled for each Highway target.

#include <cstdint>
#include <span>

namespace emmex::backend::cpu {

/// A softmax that has seen a part of its row.
struct RunningSoftmax {
  float largest;
  /// Of the exponentials, after `largest` is subtracted.
  float sum;
};

struct AttentionLoops {
  /// Replaces rows of scores by their exponentials, and updates each row's state. `factors` gets
  /// those for what was summed with the earlier states.
  void (*exponentiate)(float* scores, std::int64_t row_stride, std::int64_t count,
                       std::span<RunningSoftmax> states, float* factors);
  /// Replaces scores by their softmax, given the state at the row's end.
  void (*normalize)(float* scores, std::int64_t count, RunningSoftmax state);
  /// x = x * factor + addend.
  void (*scale)(float* x, std::int64_t count, float factor, float addend);
  /// Puts the number where the mask is `where`.
  void (*fill)(float* x, const std::uint8_t* mask, std::int64_t count, bool where, float number);
  /// gradient = weights * (gradient - mean), which is that of the softmax's input.
  void (*softmax_gradient)(float* gradient, const float* weights, std::int64_t count, float mean);
  float (*dot)(const float* x, const float* y, std::int64_t count);
};

/// The loops of the Highway target that vector_kernels() uses.
const AttentionLoops& attention_loops();

}  // namespace emmex::backend::cpu
