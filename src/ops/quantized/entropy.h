#pragma once

// Calibration by Kullback-Leibler divergence, after Migacz, "8-bit Inference with TensorRT" (2017).

#include <cstdint>
#include <span>

namespace emmex::ops::quantized {

struct Threshold {
  double value;
  double divergence;
};

/// Throws unless the bins have a middle one, an edge more than their number, and enough for the
/// levels.
void check_histogram(std::int64_t bins, std::int64_t edges, std::int64_t levels);

/// For a histogram around zero, the edge at which clipping it and merging its bins into that many
/// levels loses the least.
Threshold entropy_threshold(std::span<const double> counts, std::span<const double> edges,
                            std::int64_t levels);

}  // namespace emmex::ops::quantized
