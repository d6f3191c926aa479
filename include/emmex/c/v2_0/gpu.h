#pragma once

// GPUs: their streams, and NVIDIA's profilers.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The newest architecture that NVRTC compiles for, such as 90.
int MXGetMaxSupportedArch(uint32_t* max_arch);
/// Outputs 1, DLPack's number for the default stream, for which an imported tensor waits.
int MXGetCurrentStream(int device_id, int* stream);
/// Makes the array ready for any stream by waiting until it is idle, as an int can't hold a stream.
int MXPushStreamDep(NDArrayHandle handle, int stream);
/// Begins a range of this thread in NVIDIA's profilers; the colour is 0xRRGGBB.
int MXNVTXRangePush(const char* name, mx_uint color);
int MXNVTXRangePop(void);
int MXCUDAProfilerStart(void);
int MXCUDAProfilerStop(void);

#ifdef __cplusplus
}
#endif
