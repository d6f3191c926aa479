#pragma once

// GPUs: their number and memory.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Returns the memory that the device's pool keeps to the system.
int MXStorageEmptyCache(int dev_type, int dev_id);
/// Outputs 0 without the CUDA back end, a driver or a GPU; the functions below then say which it
/// is.
int MXGetGPUCount(int* out);
/// In bytes, but at most the largest int.
int MXGetGPUMemoryInformation(int dev, int* free_mem, int* total_mem);
int MXGetGPUMemoryInformation64(int dev, uint64_t* free_mem, uint64_t* total_mem);

#ifdef __cplusplus
}
#endif
