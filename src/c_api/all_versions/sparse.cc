// The C functions for the parts of sparse arrays.

#include "emmex/c/shared/sparse.h"

#include "array/sparse/parts.h"
#include "c_api/support/arguments.h"
#include "c_api/support/results.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

// As it happens, a storage's code is the number of its index arrays.
int index_array_count(Storage storage) { return static_cast<int>(storage); }

void check_index_array(const NDArray& array, std::int64_t number) {
  if (number < 0 || number >= index_array_count(storage_of(array)))
    fail("a {} array has no index array {}", name_of(storage_of(array)), number);
}

bool is_row_starts(const NDArray& array, std::int64_t number) {
  check_index_array(array, number);
  return storage_of(array) == Storage::kCsr && number == 0;
}

void create(int storage_code, const Shape& shape, Context context, int dtype,
            const std::vector<DType>& index_types, NDArrayHandle* out) {
  const Storage storage = sparse::storage_from_code(storage_code);
  if (index_types != std::vector(index_array_count(storage), DType::kInt64))
    fail("a {} array has {} index arrays, of int64", name_of(storage), index_array_count(storage));
  return_handle(out, sparse::zeros(storage, shape, dtype_from_code(dtype), context));
}

}  // namespace

int MXNDArrayCreateSparseEx(int storage_type, const uint32_t* shape, uint32_t ndim, int dev_type,
                            int dev_id, int /*delay_alloc*/, int dtype, uint32_t num_aux,
                            int* aux_type, uint32_t* /*aux_ndims*/, const uint32_t* /*aux_shape*/,
                            NDArrayHandle* out) {
  return guard([&] {
    create(storage_type, shape_of(shape, ndim), context_of(dev_type, dev_id), dtype,
           dtypes_of(aux_type, num_aux), out);
  });
}

int MXNDArrayCreateSparseEx64(int storage_type, const int64_t* shape, int ndim, int dev_type,
                              int dev_id, int /*delay_alloc*/, int dtype, uint32_t num_aux,
                              int* aux_type, int* /*aux_ndims*/, const int64_t* /*aux_shape*/,
                              NDArrayHandle* out) {
  return guard([&] {
    create(storage_type, shape_of(shape, ndim), context_of(dev_type, dev_id), dtype,
           dtypes_of(aux_type, num_aux), out);
  });
}

int MXNDArraySyncCopyFromNDArray(NDArrayHandle handle_dst, NDArrayHandle handle_src, int i) {
  return guard([&] {
    const NDArray target = array_of(handle_dst).detach();
    const NDArray source = array_of(handle_src).detach();
    if (i != -1) {
      (is_row_starts(target, i) ? sparse::set_row_starts : sparse::set_indices)(target, source);
    } else if (sparse::is_sparse(target)) {
      sparse::set_values(target, source);
    } else {
      source.copy_to(target);
    }
    target.wait();
  });
}

int MXNDArraySyncCheckFormat(NDArrayHandle handle, bool full_check) {
  return guard([&] {
    const NDArray& array = array_of(handle);
    if (full_check) {
      sparse::check_format(array);
    } else if (sparse::is_sparse(array)) {
      sparse::check_bounds(storage_of(array), array.shape(), sparse::parts_of(array));
    }
  });
}

int MXNDArrayGetDataNDArray(NDArrayHandle handle, NDArrayHandle* out) {
  return guard([&] { return_handle(out, sparse::values(array_of(handle))); });
}

int MXNDArrayGetAuxNDArray(NDArrayHandle handle, uint32_t i, NDArrayHandle* out) {
  return MXNDArrayGetAuxNDArray64(handle, i, out);
}

int MXNDArrayGetAuxNDArray64(NDArrayHandle handle, int64_t i, NDArrayHandle* out) {
  return guard([&] {
    const NDArray& array = array_of(handle);
    return_handle(out,
                  is_row_starts(array, i) ? sparse::row_starts(array) : sparse::indices(array));
  });
}

int MXNDArrayGetAuxType(NDArrayHandle handle, uint32_t i, int* out_type) {
  return MXNDArrayGetAuxType64(handle, i, out_type);
}

int MXNDArrayGetAuxType64(NDArrayHandle handle, int64_t i, int* out_type) {
  return guard([&] {
    check_index_array(array_of(handle), i);
    not_null(out_type, "out_type") = static_cast<int>(DType::kInt64);
  });
}
