#pragma once

// The graph rewrites that only the CUDA back end needs.

#include <memory>

#include "backend/backend.h"

namespace emmex::cuda {

/// Drops the casts around kernels that accumulate 16-bit floats in float32 anyway, fuses their
/// attention, makes transforms complex, and moves the padding that cuDNN can't do out of
/// convolutions.
std::unique_ptr<ir::Graph> prepare(const ir::Graph& graph, const backend::Backend& backend);

}  // namespace emmex::cuda
