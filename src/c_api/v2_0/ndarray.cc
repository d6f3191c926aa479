// The C functions for arrays in 2.0's form, and for deferred compute.

#include "emmex/c/v2_0/ndarray.h"

#include "array/deferred.h"
#include "array/tape.h"
#include "c_api/support/arrays.h"
#include "c_api/support/symbol_handle.h"

using namespace emmex;
using namespace emmex::c_api;

int MXNDArrayCreate(const uint32_t* shape, uint32_t ndim, int dev_type, int dev_id,
                    int /*delay_alloc*/, int dtype, NDArrayHandle* out) {
  return guard([&] { create_array(shape_of(shape, ndim), dev_type, dev_id, dtype, out); });
}

int MXNDArrayCreate64(const int64_t* shape, int ndim, int dev_type, int dev_id, int /*delay_alloc*/,
                      int dtype, NDArrayHandle* out) {
  return guard([&] { create_array(shape_of(shape, ndim), dev_type, dev_id, dtype, out); });
}

int MXNDArrayGetShape(NDArrayHandle handle, int* out_dim, const int** out_pdata) {
  return guard([&] { return_shape(handle, out_dim, out_pdata); });
}

int MXNDArrayGetShape64(NDArrayHandle handle, int* out_dim, const int64_t** out_pdata) {
  return guard([&] { return_shape(handle, out_dim, out_pdata); });
}

int MXNDArrayLegacySave(const char* fname, uint32_t num_args, NDArrayHandle* args,
                        const char** keys) {
  return guard([&] {
    save_arrays(path_of(fname), array_list_of(num_args, args, keys), ArrayFormat::kParams);
  });
}

int MXNDArrayFromDLPack(DLManagedTensorHandle dlpack, bool transient_handle,
                        NDArrayHandle* out_handle) {
  return guard([&] { take_dlpack(dlpack, transient_handle, out_handle); });
}

int MXNDArrayCreateFromSharedMem(int /*shared_pid*/, int shared_id, const int* shape, int ndim,
                                 int dtype, NDArrayHandle* out) {
  return guard([&] { open_shared(shared_id, shape_of(shape, ndim), dtype, out); });
}

int MXAutogradDropGrads(uint32_t num_var, NDArrayHandle* var_handles) {
  return guard([&] {
    for (const NDArray& array : arrays_of(var_handles, num_var, "var_handles"))
      autograd::drop_gradient(array);
  });
}

int MXNDArraySetIsDeferredCompute(int deferred_compute_enabled, int* prev) {
  return guard([&] {
    int& previous = not_null(prev, "prev");
    previous = deferred::set_on(deferred_compute_enabled != 0) ? 1 : 0;
  });
}

int MXNDArrayIsDeferredCompute(int* curr) {
  return guard([&] { not_null(curr, "curr") = deferred::is_on() ? 1 : 0; });
}

int MXNDArraySetDeferredComputeVariable(NDArrayHandle* arrays, SymbolHandle* variables, int num) {
  return guard([&] {
    deferred::set_variables(arrays_as_are(arrays, num, "arrays"), symbols_of(variables, num));
  });
}

int MXNDArrayGetDeferredComputeSymbol(NDArrayHandle* output_handles, int num_outputs,
                                      SymbolHandle* out) {
  return guard([&] {
    return_symbol(
        out, deferred::symbol_of(arrays_as_are(output_handles, num_outputs, "output_handles")));
  });
}

int MXNDArrayClearDeferredCompute(NDArrayHandle* arrays, int num) {
  return guard([&] {
    for (const NDArray& array : arrays_as_are(arrays, num, "arrays")) deferred::clear(array);
  });
}
