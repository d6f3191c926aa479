#pragma once

// Finds the stages that an exporter made by unrolling a loop, such as a detector's over its
// classes. They can share one Program, and so what it has compiled for each size.

#include "interop/onnx/import/stages.h"

namespace emmex::onnx {

/// How one stage runs. Twins differ only in names, and in the values of their ConstantOfShape
/// nodes.
struct Twin {
  /// The number of the first of its twins, or its own.
  std::size_t first = 0;
  /// For the first of some twins, the stage that stands for them all.
  std::optional<Stage> shared{};
  /// The inputs that the shared stage takes after this one's.
  std::vector<NDArray> fillers{};
};

/// One for each stage. `weights` is as for stages_of.
std::vector<Twin> twins_among(const std::vector<Stage>& stages, const ByName<bool>& weights);

}  // namespace emmex::onnx
