#include "emmex/c/v1_9/exchange.h"

#include "abi/common/arguments.h"
#include "abi/common/dlpack.h"
#include "abi/common/results.h"
#include "array/sharing.h"
#include "emmex/io.h"
#include "formats/params.h"

using namespace emmex;
using namespace emmex::abi;

namespace {

void give_list(const ArrayList& list, uint32_t* size, NDArrayHandle** arrays, uint32_t* name_count,
               const char*** names) {
  thread_local Strings name_store;
  thread_local Handles array_store;
  name_store.give(list.names, name_count, names);
  array_store.give(list.arrays, size, arrays);
}

void open_shared(int descriptor, const Shape& shape, int dtype, NDArrayHandle* out) {
  not_null(out, "out");
  give_handle(out, from_shared_memory(descriptor, {dtype_from_code(dtype), shape}));
}

}  // namespace

int MXNDArraySave(const char* fname, uint32_t num_args, NDArrayHandle* args, const char** keys) {
  return guard([&] {
    const ArrayList list = {arrays_of(args, num_args, "args"),
                            strings_of(keys, keys == nullptr ? 0 : num_args, "keys")};
    save_arrays(path_of(fname), list, ArrayFormat::kParams);
  });
}

int MXNDArrayLoad(const char* fname, uint32_t* out_size, NDArrayHandle** out_arr,
                  uint32_t* out_name_size, const char*** out_names) {
  return guard(
      [&] { give_list(load_arrays(path_of(fname)), out_size, out_arr, out_name_size, out_names); });
}

int MXNDArrayLoadFromBuffer(const void* ndarray_buffer, size_t size, uint32_t* out_size,
                            NDArrayHandle** out_arr, uint32_t* out_name_size,
                            const char*** out_names) {
  return guard([&] {
    give_list(arrays_from_bytes(bytes_at(ndarray_buffer, size, "ndarray_buffer")), out_size,
              out_arr, out_name_size, out_names);
  });
}

int MXNDArraySaveRawBytes(NDArrayHandle handle, size_t* out_size, const char** out_buf) {
  return guard([&] {
    thread_local Bytes store;
    store = formats::write_params_record(array_of(handle));
    not_null(out_size, "out_size") = store.size();
    not_null(out_buf, "out_buf") = chars_of(store).data();
  });
}

int MXNDArrayLoadFromRawBytes(const void* buf, size_t size, NDArrayHandle* out) {
  return guard([&] { give_handle(out, formats::read_params_record(bytes_at(buf, size, "buf"))); });
}

int MXNDArrayGetData(NDArrayHandle handle, void** out_pdata) {
  return guard([&] {
    const NDArray& array = array_of(handle);
    not_null(out_pdata, "out_pdata") = array.is_none() ? nullptr : exposed_address(array);
  });
}

int MXNDArrayToDLPack(NDArrayHandle handle, DLManagedTensorHandle* out_dlpack) {
  return guard([&] {
    void*& result = not_null(out_dlpack, "out_dlpack");
    result = to_dlpack(array_of(handle));
  });
}

int MXNDArrayFromDLPack(DLManagedTensorHandle dlpack, NDArrayHandle* out_handle) {
  return MXNDArrayFromDLPackEx(dlpack, false, out_handle);
}

int MXNDArrayFromDLPackEx(DLManagedTensorHandle dlpack, bool transient_handle,
                          NDArrayHandle* out_handle) {
  return guard([&] {
    not_null(out_handle, "out_handle");
    give_handle(out_handle, from_dlpack(dlpack, transient_handle));
  });
}

int MXNDArrayCallDLPackDeleter(DLManagedTensorHandle dlpack) {
  return guard([&] { delete_dlpack(dlpack); });
}

int MXNDArrayGetSharedMemHandle(NDArrayHandle handle, int* shared_pid, int* shared_id) {
  return guard([&] {
    thread_local NDArray copy;
    const NDArray& array = array_of(handle);
    const NDArray shared = in_shared_memory(array);
    copy = shared.state().region.buffer == array.state().region.buffer ? NDArray() : shared;
    not_null(shared_pid, "shared_pid") = process_id();
    not_null(shared_id, "shared_id") = shared_descriptor(shared);
  });
}

int MXNDArrayCreateFromSharedMem(int /*shared_pid*/, int shared_id, const uint32_t* shape,
                                 uint32_t ndim, int dtype, NDArrayHandle* out) {
  return guard([&] { open_shared(shared_id, shape_of(shape, ndim), dtype, out); });
}

int MXNDArrayCreateFromSharedMemEx(int /*shared_pid*/, int shared_id, const int* shape, int ndim,
                                   int dtype, NDArrayHandle* out) {
  return guard([&] { open_shared(shared_id, shape_of(shape, ndim), dtype, out); });
}
