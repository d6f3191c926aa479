#pragma once

// NCCL, between the GPUs of this process. engine::Driver says what each function does.

#include "engine/driver.h"

namespace emmex::cuda {

bool nccl_can_sum(DType dtype);
void nccl_sum(std::span<const engine::DevicePointer> addends, std::byte* total, DType dtype,
              std::size_t count);
void nccl_broadcast(std::span<const engine::DevicePointer> copies, std::size_t size_bytes);

}  // namespace emmex::cuda
