#pragma once

// The forms that MXNet 2.0 changed.

#include "emmex/c/shared/exchange.h"
#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Takes over a contiguous tensor in host memory.
int MXNDArrayFromDLPack(DLManagedTensorHandle dlpack, NDArrayHandle* out_handle);
/// With `transient_handle`, the tensor's struct need not outlive the call.
int MXNDArrayFromDLPackEx(DLManagedTensorHandle dlpack, bool transient_handle,
                          NDArrayHandle* out_handle);
/// Takes over the descriptor `shared_id`, which alone names the memory.
int MXNDArrayCreateFromSharedMem(int shared_pid, int shared_id, const uint32_t* shape,
                                 uint32_t ndim, int dtype, NDArrayHandle* out);
int MXNDArrayCreateFromSharedMemEx(int shared_pid, int shared_id, const int* shape, int ndim,
                                   int dtype, NDArrayHandle* out);

#ifdef __cplusplus
}
#endif
