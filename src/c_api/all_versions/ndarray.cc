// The C functions for arrays: properties, views, copies and waits.

#include "emmex/c/shared/ndarray.h"

#include <algorithm>

#include "array/deferred.h"
#include "array/sharing.h"
#include "base/numpy_mode.h"
#include "c_api/support/arguments.h"
#include "c_api/support/results.h"
#include "emmex/runtime.h"
#include "emmex/sparse.h"
#include "ops/lowering.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

constexpr int kUndefinedStorage = -1;

Shape resolved(const NDArray& array, const Shape& shape, bool reverse) {
  if (std::ranges::all_of(shape, [](std::int64_t dimension) { return dimension > 0; }))
    return shape;
  const Attrs attrs = {{"shape", to_string(shape)}, {"reverse", reverse ? "1" : "0"}};
  try {
    return ops::output_types(ops::parse_call(ops::operator_named("Reshape"), attrs, 1),
                             {array.state().type})[0]
        .shape;
  } catch (const Error& error) {
    fail(ErrorKind::kValue, "{}", error.what());  // The class that Python raises for a wrong size.
  }
}

// A view can't be part of a graph, so while deferring, an operator stands in for it.
NDArray deferred_view(std::string_view op, const NDArray& array, const Attrs& attrs) {
  return deferred::invoke(ops::operator_named(op), {array}, attrs, {})[0];
}

NDArray deferred_slice(const NDArray& array, std::int64_t begin, std::int64_t end) {
  return deferred_view("slice_axis", array,
                       {{"axis", "0"}, {"begin", text("{}", begin)}, {"end", text("{}", end)}});
}

NDArray reshaped(NDArrayHandle handle, const Shape& codes, bool reverse) {
  if (deferred::is_on())
    return deferred_view("Reshape", array_as_is(handle),
                         {{"shape", to_string(codes)}, {"reverse", reverse ? "1" : "0"}});
  const NDArray& array = array_of(handle);
  const Shape shape = resolved(array, codes, reverse);
  if (shape.size() >= array.size()) return array.view(shape);
  return array.view({array.size()}).slice(0, shape.size()).view(shape);
}

NDArray item_of(NDArrayHandle handle, std::int64_t index) {
  const bool keeps_axis = array_as_is(handle).shape().rank() == 1 && !has_numpy_shapes();
  if (!deferred::is_on()) {
    const NDArray item = array_of(handle).at(index);
    return keeps_axis ? item.view({1}) : item;
  }
  const NDArray row = deferred_slice(array_as_is(handle), index, index + 1);
  return keeps_axis ? row : deferred_view("_np_squeeze", row, {{"axis", "0"}});
}

}  // namespace

int MXNDArrayCreateNone(NDArrayHandle* out) {
  return guard([&] { return_handle(out, NDArray()); });
}

int MXShallowCopyNDArray(NDArrayHandle src, NDArrayHandle* out) {
  return guard([&] {
    const NDArray& array = array_as_is(src);
    return_handle(
        out, array.is_none() ? array : NDArray(std::make_shared<NDArray::State>(array.state())));
  });
}

int MXNDArrayFree(NDArrayHandle handle) {
  return guard([&] { delete static_cast<NDArray*>(handle); });
}

int MXNDArrayGetDType(NDArrayHandle handle, int* out_dtype) {
  return guard([&] {
    const NDArray& array = array_as_is(handle);
    not_null(out_dtype, "out_dtype") =
        static_cast<int>(array.is_none() ? DType::kUnknown : array.dtype());
  });
}

int MXNDArrayGetStorageType(NDArrayHandle handle, int* out_storage_type) {
  return guard([&] {
    not_null(out_storage_type, "out_storage_type") =
        array_as_is(handle).is_none() ? kUndefinedStorage
                                      : static_cast<int>(storage_of(array_as_is(handle)));
  });
}

int MXNDArrayGetContext(NDArrayHandle handle, int* out_dev_type, int* out_dev_id) {
  return guard([&] {
    const NDArray& array = array_as_is(handle);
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
  return guard([&] {
    return_handle(out, deferred::is_on()
                           ? deferred_slice(array_as_is(handle), slice_begin, slice_end)
                           : array_of(handle).slice(slice_begin, slice_end));
  });
}

int MXNDArrayAt(NDArrayHandle handle, uint32_t idx, NDArrayHandle* out) {
  return MXNDArrayAt64(handle, idx, out);
}

int MXNDArrayAt64(NDArrayHandle handle, int64_t idx, NDArrayHandle* out) {
  return guard([&] { return_handle(out, item_of(handle, idx)); });
}

int MXNDArrayReshape(NDArrayHandle handle, int ndim, int* dims, NDArrayHandle* out) {
  return guard([&] { return_handle(out, reshaped(handle, shape_of(dims, ndim), false)); });
}

int MXNDArrayReshape64(NDArrayHandle handle, int ndim, dim_t* dims, bool reverse,
                       NDArrayHandle* out) {
  return guard([&] { return_handle(out, reshaped(handle, shape_of(dims, ndim), reverse)); });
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
