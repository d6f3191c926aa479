// The C functions that create arrays and read their shapes before 2.0.

#include "emmex/c/v1_9/ndarray.h"

#include "c_api/support/arrays.h"
#include "emmex/c/v1_9/exchange.h"

using namespace emmex;
using namespace emmex::c_api;

int MXNDArrayCreate(const uint32_t* shape, uint32_t ndim, int dev_type, int dev_id,
                    int /*delay_alloc*/, NDArrayHandle* out) {
  return guard([&] {
    create_array(shape_of(shape, ndim), dev_type, dev_id, static_cast<int>(DType::kFloat32), out);
  });
}

int MXNDArrayCreateEx(const uint32_t* shape, uint32_t ndim, int dev_type, int dev_id,
                      int /*delay_alloc*/, int dtype, NDArrayHandle* out) {
  return guard([&] { create_array(shape_of(shape, ndim), dev_type, dev_id, dtype, out); });
}

int MXNDArrayCreateEx64(const int64_t* shape, int ndim, int dev_type, int dev_id,
                        int /*delay_alloc*/, int dtype, NDArrayHandle* out) {
  return guard([&] { create_array(shape_of(shape, ndim), dev_type, dev_id, dtype, out); });
}

int MXNDArrayGetShape(NDArrayHandle handle, uint32_t* out_dim, const uint32_t** out_pdata) {
  return guard([&] { return_shape(handle, out_dim, out_pdata); });
}

int MXNDArrayGetShapeEx(NDArrayHandle handle, int* out_dim, const int** out_pdata) {
  return guard([&] { return_shape(handle, out_dim, out_pdata); });
}

int MXNDArrayGetShapeEx64(NDArrayHandle handle, int* out_dim, const int64_t** out_pdata) {
  return guard([&] { return_shape(handle, out_dim, out_pdata); });
}

int MXNDArrayFromDLPack(DLManagedTensorHandle dlpack, NDArrayHandle* out_handle) {
  return guard([&] { take_dlpack(dlpack, false, out_handle); });
}

int MXNDArrayFromDLPackEx(DLManagedTensorHandle dlpack, bool transient_handle,
                          NDArrayHandle* out_handle) {
  return guard([&] { take_dlpack(dlpack, transient_handle, out_handle); });
}

int MXNDArrayCreateFromSharedMem(int /*shared_pid*/, int shared_id, const uint32_t* shape,
                                 uint32_t ndim, int dtype, NDArrayHandle* out) {
  return guard([&] { open_shared(shared_id, shape_of(shape, ndim), dtype, out); });
}

int MXNDArrayCreateFromSharedMemEx(int /*shared_pid*/, int shared_id, const int* shape, int ndim,
                                   int dtype, NDArrayHandle* out) {
  return guard([&] { open_shared(shared_id, shape_of(shape, ndim), dtype, out); });
}
