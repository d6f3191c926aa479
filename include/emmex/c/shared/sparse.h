#pragma once

// The parts of sparse arrays.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A sparse array of zeros, whose parts MXNDArraySyncCopyFromNDArray then sets with their shapes.
/// Indices are int64.
int MXNDArrayCreateSparseEx(int storage_type, const uint32_t* shape, uint32_t ndim, int dev_type,
                            int dev_id, int delay_alloc, int dtype, uint32_t num_aux, int* aux_type,
                            uint32_t* aux_ndims, const uint32_t* aux_shape, NDArrayHandle* out);
int MXNDArrayCreateSparseEx64(int storage_type, const int64_t* shape, int ndim, int dev_type,
                              int dev_id, int delay_alloc, int dtype, uint32_t num_aux,
                              int* aux_type, int* aux_ndims, const int64_t* aux_shape,
                              NDArrayHandle* out);
/// Copies a dense array into the values if `i` is -1, else into index array `i`, and waits.
int MXNDArraySyncCopyFromNDArray(NDArrayHandle handle_dst, NDArrayHandle handle_src, int i);
/// Fails for a malformed array. Without `full_check`, indices may be out of order.
int MXNDArraySyncCheckFormat(NDArrayHandle handle, bool full_check);
/// A copy of the stored values.
int MXNDArrayGetDataNDArray(NDArrayHandle handle, NDArrayHandle* out);
/// A copy of an index array: for csr, 0 is indptr and 1 the columns; for row_sparse, 0 is the rows.
int MXNDArrayGetAuxNDArray(NDArrayHandle handle, uint32_t i, NDArrayHandle* out);
int MXNDArrayGetAuxNDArray64(NDArrayHandle handle, int64_t i, NDArrayHandle* out);
int MXNDArrayGetAuxType(NDArrayHandle handle, uint32_t i, int* out_type);
int MXNDArrayGetAuxType64(NDArrayHandle handle, int64_t i, int* out_type);

#ifdef __cplusplus
}
#endif
