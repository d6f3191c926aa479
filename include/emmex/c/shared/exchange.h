#pragma once

// Arrays to and from files, other libraries and other processes.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Whatever the file's name, 2.0 writes .npy for one unnamed dense array and else .npz, and earlier
/// versions write MXNet's own format. `keys` may be null.
int MXNDArraySave(const char* fname, uint32_t num_args, NDArrayHandle* args, const char** keys);
/// Reads MXNet's format, .npy or .npz onto the CPU.
int MXNDArrayLoad(const char* fname, uint32_t* out_size, NDArrayHandle** out_arr,
                  uint32_t* out_name_size, const char*** out_names);
int MXNDArrayLoadFromBuffer(const void* ndarray_buffer, size_t size, uint32_t* out_size,
                            NDArrayHandle** out_arr, uint32_t* out_name_size,
                            const char*** out_names);
/// One array as a file would hold it.
int MXNDArraySaveRawBytes(NDArrayHandle handle, size_t* out_size, const char** out_buf);
int MXNDArrayLoadFromRawBytes(const void* buf, size_t size, NDArrayHandle* out);
#ifndef EMMEX_MXNET_0_9
/// Outputs the address of the elements. It first waits for all work on the array, unless a pushed
/// function holds that.
int MXNDArrayGetData(NDArrayHandle handle, void** out_pdata);
#endif
/// Waits for all work on the array, and outputs a tensor that keeps the storage alive.
int MXNDArrayToDLPack(NDArrayHandle handle, DLManagedTensorHandle* out_dlpack);
/// Frees a tensor that nobody took over.
int MXNDArrayCallDLPackDeleter(DLManagedTensorHandle dlpack);
/// Outputs a file descriptor to duplicate and send. It belongs to the array; or, if that is not all
/// of a cpu_shared array, to a copy that lasts until this thread calls again.
int MXNDArrayGetSharedMemHandle(NDArrayHandle handle, int* shared_pid, int* shared_id);

#ifdef __cplusplus
}
#endif
