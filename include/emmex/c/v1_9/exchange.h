#pragma once

// Arrays to and from files, other libraries and other processes.

#include "emmex/c/v1_9/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Writes MXNet's format, whatever the file's name; `keys` may be null.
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
/// Waits for all work on the array, and gives the address of its elements.
int MXNDArrayGetData(NDArrayHandle handle, void** out_pdata);
/// Waits likewise, and gives a tensor that keeps the storage alive.
int MXNDArrayToDLPack(NDArrayHandle handle, DLManagedTensorHandle* out_dlpack);
/// Takes over a contiguous tensor in host memory.
int MXNDArrayFromDLPack(DLManagedTensorHandle dlpack, NDArrayHandle* out_handle);
/// With `transient_handle`, the tensor's struct need not outlive the call.
int MXNDArrayFromDLPackEx(DLManagedTensorHandle dlpack, bool transient_handle,
                          NDArrayHandle* out_handle);
/// Frees a tensor that nobody took over.
int MXNDArrayCallDLPackDeleter(DLManagedTensorHandle dlpack);
/// Gives a file descriptor to duplicate and send. It belongs to the array; or, if that is not all
/// of a cpu_shared array, to a copy that lasts until this thread calls again.
int MXNDArrayGetSharedMemHandle(NDArrayHandle handle, int* shared_pid, int* shared_id);
/// Takes over the descriptor `shared_id`, which alone names the memory.
int MXNDArrayCreateFromSharedMem(int shared_pid, int shared_id, const uint32_t* shape,
                                 uint32_t ndim, int dtype, NDArrayHandle* out);
int MXNDArrayCreateFromSharedMemEx(int shared_pid, int shared_id, const int* shape, int ndim,
                                   int dtype, NDArrayHandle* out);

#ifdef __cplusplus
}
#endif
