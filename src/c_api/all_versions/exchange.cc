// The C functions that save, load and share arrays.

#include "emmex/c/shared/exchange.h"

#include "array/sharing.h"
#include "c_api/support/arrays.h"
#include "c_api/support/dlpack.h"
#include "c_api/support/results.h"
#include "c_api/support/version.h"
#include "emmex/io.h"
#include "emmex/sparse.h"
#include "io/formats/archive.h"
#include "io/formats/arrays.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

void return_list(const ArrayList& list, uint32_t* size, NDArrayHandle** arrays,
                 uint32_t* name_count, const char*** names) {
  thread_local Strings name_store;
  thread_local Handles array_store;
  name_store.write(list.names, name_count, names);
  array_store.write(list.arrays, size, arrays);
}

// 2.0 keeps the names that numpy.savez made up.
ArrayList arrays_in(ByteView bytes) {
  return is_api_2() && formats::is_zip(bytes) ? formats::read_npz(bytes) : arrays_from_bytes(bytes);
}

}  // namespace

int MXNDArraySave(const char* fname, uint32_t num_args, NDArrayHandle* args, const char** keys) {
  return guard([&] {
    const ArrayList list = array_list_of(num_args, args, keys);
    if (!is_api_2()) return save_arrays(path_of(fname), list, ArrayFormat::kParams);
    if (num_args == 1 && keys == nullptr && storage_of(list.arrays[0]) == Storage::kDense)
      return save_arrays(path_of(fname), list, ArrayFormat::kNpy);
    write_file(path_of(fname), formats::write_npz(list, formats::SparseMembers::kParts));
  });
}

int MXNDArrayLoad(const char* fname, uint32_t* out_size, NDArrayHandle** out_arr,
                  uint32_t* out_name_size, const char*** out_names) {
  return guard([&] {
    const Path path = path_of(fname);
    const bool is_zip = formats::is_zip(read_file(path, 16));
    return_list(is_zip ? parse_file(path, arrays_in) : load_arrays(path), out_size, out_arr,
                out_name_size, out_names);
  });
}

int MXNDArrayLoadFromBuffer(const void* ndarray_buffer, size_t size, uint32_t* out_size,
                            NDArrayHandle** out_arr, uint32_t* out_name_size,
                            const char*** out_names) {
  return guard([&] {
    return_list(arrays_in(bytes_at(ndarray_buffer, size, "ndarray_buffer")), out_size, out_arr,
                out_name_size, out_names);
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
  return guard(
      [&] { return_handle(out, formats::read_params_record(bytes_at(buf, size, "buf"))); });
}

int MXNDArrayToDLPack(NDArrayHandle handle, DLManagedTensorHandle* out_dlpack) {
  return guard([&] {
    void*& result = not_null(out_dlpack, "out_dlpack");
    result = to_dlpack(array_of(handle));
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
