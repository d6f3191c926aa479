#pragma once

// The vector loops of depthwise convolutions, compiled for each Highway target.

#include <cstdint>
#include <span>

#include "ir/activation.h"

namespace emmex::backend::cpu {

/// One filter position: the offsets, in floats, of its input pixel and of its weights.
struct Tap {
  std::int64_t source;
  std::int64_t weights;
};

/// Evenly spaced pixels of channels-last data that have the same taps inside the source.
struct PixelRun {
  std::span<const Tap> taps;
  std::int64_t count;
  std::int64_t channels;
  const float* source;
  std::int64_t source_step;
  float* target;
  std::int64_t target_step;
};

struct DepthwiseLoops {
  /// The bias may be null, and so may the residual, which is laid out as the target.
  void (*convolve)(const PixelRun& run, const float* weights, const float* bias,
                   const float* residual, const ir::Activation& activation);
  /// For the weight gradient: adds source * target over the run to each tap's sums.
  void (*correlate)(const PixelRun& run, float* sums);
};

/// The loops of the Highway target that vector_kernels() uses.
const DepthwiseLoops& depthwise_loops();

}  // namespace emmex::backend::cpu
