#pragma once

// The vector loops of convolutions that keep their channels apart, compiled for each Highway
// target.

#include <cstdint>
#include <span>

#include "ir/activation.h"

namespace emmex::backend::cpu {

/// Offsets in floats: of a source pixel from the first target's own, and of its weights.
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
  /// Adds the products of the sources and the targets to each tap's sums.
  void (*correlate)(const PixelRun& run, float* sums);
};

/// Those of the target that vector_kernels() uses.
const DepthwiseLoops& depthwise_loops();

}  // namespace emmex::backend::cpu
