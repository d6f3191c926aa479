#pragma once

// All the steps from a float32 model to a quantized one.

#include <functional>

#include "emmex/io.h"

namespace emmex::passes {

enum class Calibration {
  /// From the least to the greatest value that was seen.
  kMinMax,
  /// Clips rare large values where that loses the least information.
  kEntropy,
};

struct CalibrationData {
  std::int64_t batches = 0;
  /// The model's inputs; it may be asked for each batch twice.
  std::function<ByName<NDArray>(std::int64_t)> batch;
};

/// Each layer that isn't excluded by its name gets 8-bit activations and int8 weights with a scale
/// for each filter. The arrays stay float32, as MXNet's fused operators take them.
Checkpoint quantized_model(const Checkpoint& model, const CalibrationData& data, Calibration method,
                           const std::vector<std::string>& excluded_nodes = {});

}  // namespace emmex::passes
