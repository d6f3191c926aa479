#pragma once

#include <memory>

#include "backend/backend.h"

namespace emmex::cuda {

/// Keeps 16-bit floats narrow through the kernels that compute in float32 anyway, makes one routine
/// of attention, and moves the padding that cuDNN can't do out of convolutions.
std::unique_ptr<ir::Graph> prepare(const ir::Graph& graph, const backend::Backend& backend);

}  // namespace emmex::cuda
