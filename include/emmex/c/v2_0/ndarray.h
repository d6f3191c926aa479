#pragma once

// Arrays: the forms of 2.0, and deferred compute.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// An array with no particular values. Memory is always taken on first use.
int MXNDArrayCreate(const uint32_t* shape, uint32_t ndim, int dev_type, int dev_id, int delay_alloc,
                    int dtype, NDArrayHandle* out);
int MXNDArrayCreate64(const int64_t* shape, int ndim, int dev_type, int dev_id, int delay_alloc,
                      int dtype, NDArrayHandle* out);
/// The first fails for a dimension that an int can't hold.
int MXNDArrayGetShape(NDArrayHandle handle, int* out_dim, const int** out_pdata);
int MXNDArrayGetShape64(NDArrayHandle handle, int* out_dim, const int64_t** out_pdata);
/// Writes MXNet's own format; `keys` may be null.
int MXNDArrayLegacySave(const char* fname, uint32_t num_args, NDArrayHandle* args,
                        const char** keys);
/// Takes over a contiguous tensor. With `transient_handle`, its struct need not outlive the call.
int MXNDArrayFromDLPack(DLManagedTensorHandle dlpack, bool transient_handle,
                        NDArrayHandle* out_handle);
/// Takes over the descriptor `shared_id`, which alone names the memory.
int MXNDArrayCreateFromSharedMem(int shared_pid, int shared_id, const int* shape, int ndim,
                                 int dtype, NDArrayHandle* out);
/// Detaches the gradients that MXAutogradMarkVariables gave to results of recorded operators.
int MXAutogradDropGrads(uint32_t num_var, NDArrayHandle* var_handles);

/// While this thread defers, operators build a graph, and run only when a result is read.
int MXNDArraySetIsDeferredCompute(int deferred_compute_enabled, int* prev);
int MXNDArrayIsDeferredCompute(int* curr);
/// Makes each array a variable of that graph.
int MXNDArraySetDeferredComputeVariable(NDArrayHandle* arrays, SymbolHandle* variables, int num);
/// The graph that gave the arrays.
int MXNDArrayGetDeferredComputeSymbol(NDArrayHandle* output_handles, int num_outputs,
                                      SymbolHandle* out);
/// Takes the arrays out of their graph.
int MXNDArrayClearDeferredCompute(NDArrayHandle* arrays, int num);

#ifdef __cplusplus
}
#endif
