#pragma once

// The forms that MXNet 2.0 changed.

#include "emmex/c/shared/ndarray.h"
#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A float32 array with no particular values. Memory is always taken on first use.
int MXNDArrayCreate(const uint32_t* shape, uint32_t ndim, int dev_type, int dev_id, int delay_alloc,
                    NDArrayHandle* out);
/// MXNDArrayCreate with a dtype.
int MXNDArrayCreateEx(const uint32_t* shape, uint32_t ndim, int dev_type, int dev_id,
                      int delay_alloc, int dtype, NDArrayHandle* out);
int MXNDArrayCreateEx64(const int64_t* shape, int ndim, int dev_type, int dev_id, int delay_alloc,
                        int dtype, NDArrayHandle* out);
/// These three fail for a dimension that their type can't hold.
int MXNDArrayGetShape(NDArrayHandle handle, uint32_t* out_dim, const uint32_t** out_pdata);
int MXNDArrayGetShapeEx(NDArrayHandle handle, int* out_dim, const int** out_pdata);
int MXNDArrayGetShapeEx64(NDArrayHandle handle, int* out_dim, const int64_t** out_pdata);

#ifdef __cplusplus
}
#endif
