#pragma once

// NCCL's collectives, for dense arrays of one type that each lie on another GPU of this process.

#include <vector>

#include "emmex/ndarray.h"

namespace emmex::distributed {

bool is_on_gpu(const NDArray& array);
/// The array, or a copy on the CPU if it is on a GPU.
NDArray on_host(const NDArray& array);

/// Returns just their sum, on the first one's GPU; or the addends unchanged if NCCL can't take
/// them.
std::vector<NDArray> summed_across_gpus(std::vector<NDArray> addends);
/// Copies the source to all targets; false, with nothing done, if they don't suit NCCL.
bool broadcast_across_gpus(const NDArray& source, const std::vector<NDArray>& targets);

}  // namespace emmex::distributed
