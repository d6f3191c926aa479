#include "emmex/c/v1_9/ndarray.h"

#include <algorithm>

#include "abi/common/arguments.h"
#include "abi/common/results.h"
#include "array/sharing.h"
#include "base/numpy_mode.h"
#include "emmex/runtime.h"
#include "emmex/sparse.h"
#include "ops/lowering.h"

using namespace emmex;
using namespace emmex::abi;

namespace {

constexpr int kUndefinedStorage = -1;

template <class Extent, class Rank>
void create(const Extent* extents, Rank rank, int device_type, int device_id, int dtype,
            NDArrayHandle* out) {
  give_handle(out, NDArray::empty(shape_of(extents, rank), dtype_from_code(dtype),
                                  context_of(device_type, device_id)));
}

template <class Rank, class Extent>
void give_shape(NDArrayHandle handle, Rank* rank, const Extent** extents) {
  thread_local ShapeList<Rank, Extent> store;
  const NDArray& array = array_of(handle);
  store.assign({array.is_none() ? to_frontend(Shape::unknown()) : array.shape()});
  not_null(rank, "out_dim") = store.ranks()[0];
  not_null(extents, "out_pdata") = store.extents()[0];
}

NDArray reshaped(const NDArray& array, Shape shape, bool reverse) {
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent <= 0; })) {
    const Attrs attrs = {{"shape", to_string(shape)}, {"reverse", reverse ? "1" : "0"}};
    try {
      shape = ops::output_types(ops::parse_call(ops::operator_named("Reshape"), attrs, 1),
                                {array.state().type})[0]
                  .shape;
    } catch (const Error& error) {
      fail(ErrorKind::kValue, "{}",
           error.what());  // The class that Python raises for a wrong size.
    }
  }
  if (shape.size() >= array.size()) return array.view(shape);
  return array.view({array.size()}).slice(0, shape.size()).view(shape);
}

}  // namespace

int MXNDArrayCreateNone(NDArrayHandle* out) {
  return guard([&] { give_handle(out, NDArray()); });
}

int MXNDArrayCreate(const uint32_t* shape, uint32_t ndim, int dev_type, int dev_id,
                    int /*delay_alloc*/, NDArrayHandle* out) {
  return guard(
      [&] { create(shape, ndim, dev_type, dev_id, static_cast<int>(DType::kFloat32), out); });
}

int MXNDArrayCreateEx(const uint32_t* shape, uint32_t ndim, int dev_type, int dev_id,
                      int /*delay_alloc*/, int dtype, NDArrayHandle* out) {
  return guard([&] { create(shape, ndim, dev_type, dev_id, dtype, out); });
}

int MXNDArrayCreateEx64(const int64_t* shape, int ndim, int dev_type, int dev_id,
                        int /*delay_alloc*/, int dtype, NDArrayHandle* out) {
  return guard([&] { create(shape, ndim, dev_type, dev_id, dtype, out); });
}

int MXShallowCopyNDArray(NDArrayHandle src, NDArrayHandle* out) {
  return guard([&] {
    const NDArray& array = array_of(src);
    give_handle(out,
                array.is_none() ? array : NDArray(std::make_shared<NDArray::State>(array.state())));
  });
}

int MXNDArrayFree(NDArrayHandle handle) {
  return guard([&] { delete static_cast<NDArray*>(handle); });
}

int MXNDArrayGetShape(NDArrayHandle handle, uint32_t* out_dim, const uint32_t** out_pdata) {
  return guard([&] { give_shape(handle, out_dim, out_pdata); });
}

int MXNDArrayGetShapeEx(NDArrayHandle handle, int* out_dim, const int** out_pdata) {
  return guard([&] { give_shape(handle, out_dim, out_pdata); });
}

int MXNDArrayGetShapeEx64(NDArrayHandle handle, int* out_dim, const int64_t** out_pdata) {
  return guard([&] { give_shape(handle, out_dim, out_pdata); });
}

int MXNDArrayGetDType(NDArrayHandle handle, int* out_dtype) {
  return guard([&] {
    const NDArray& array = array_of(handle);
    not_null(out_dtype, "out_dtype") =
        static_cast<int>(array.is_none() ? DType::kUnknown : array.dtype());
  });
}

int MXNDArrayGetStorageType(NDArrayHandle handle, int* out_storage_type) {
  return guard([&] {
    not_null(out_storage_type, "out_storage_type") =
        array_of(handle).is_none() ? kUndefinedStorage
                                   : static_cast<int>(storage_of(array_of(handle)));
  });
}

int MXNDArrayGetContext(NDArrayHandle handle, int* out_dev_type, int* out_dev_id) {
  return guard([&] {
    const NDArray& array = array_of(handle);
    not_null(out_dev_type, "out_dev_type") =
        array.is_none() ? 0 : static_cast<int>(array.context().type);
    not_null(out_dev_id, "out_dev_id") = array.is_none() ? 0 : array.context().id;
  });
}

int MXNDArraySlice(NDArrayHandle handle, uint32_t slice_begin, uint32_t slice_end,
                   NDArrayHandle* out) {
  return MXNDArraySlice64(handle, slice_begin, slice_end, out);
}

int MXNDArraySlice64(NDArrayHandle handle, int64_t slice_begin, int64_t slice_end,
                     NDArrayHandle* out) {
  return guard([&] { give_handle(out, array_of(handle).slice(slice_begin, slice_end)); });
}

int MXNDArrayAt(NDArrayHandle handle, uint32_t idx, NDArrayHandle* out) {
  return MXNDArrayAt64(handle, idx, out);
}

int MXNDArrayAt64(NDArrayHandle handle, int64_t idx, NDArrayHandle* out) {
  return guard([&] {
    const NDArray item = array_of(handle).at(idx);
    give_handle(out, item.shape().rank() == 0 && !has_numpy_shapes() ? item.view({1}) : item);
  });
}

int MXNDArrayReshape(NDArrayHandle handle, int ndim, int* dims, NDArrayHandle* out) {
  return guard([&] { give_handle(out, reshaped(array_of(handle), shape_of(dims, ndim), false)); });
}

int MXNDArrayReshape64(NDArrayHandle handle, int ndim, dim_t* dims, bool reverse,
                       NDArrayHandle* out) {
  return guard(
      [&] { give_handle(out, reshaped(array_of(handle), shape_of(dims, ndim), reverse)); });
}

int MXNDArraySyncCopyFromCPU(NDArrayHandle handle, const void* data, size_t size) {
  return guard([&] { write_elements(array_of(handle), data, size); });
}

int MXNDArraySyncCopyToCPU(NDArrayHandle handle, void* data, size_t size) {
  return guard([&] { read_elements(array_of(handle), data, size); });
}

int MXNDArrayWaitToRead(NDArrayHandle handle) {
  return guard([&] {
    if (!array_of(handle).is_none()) array_of(handle).wait();
  });
}

int MXNDArrayWaitToWrite(NDArrayHandle handle) {
  return guard([&] {
    if (!array_of(handle).is_none()) wait_until_idle(array_of(handle));
  });
}

int MXNDArrayWaitAll() {
  return guard([&] { wait_all(); });
}
