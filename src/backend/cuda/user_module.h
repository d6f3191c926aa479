#pragma once

#include "backend/cuda/compiler.h"
#include "engine/driver.h"

namespace emmex::cuda {

/// Compiles it for that architecture now, and for any other when a GPU needs that.
std::unique_ptr<engine::UserModule> new_user_module(CudaSource source, int architecture);

}  // namespace emmex::cuda
