#include "c_api/support/arrays.h"

#include "array/sharing.h"
#include "c_api/support/dlpack.h"
#include "c_api/support/pushed.h"

namespace emmex::c_api {

void create_array(const Shape& shape, int device_type, int device_id, int dtype, void** out) {
  return_handle(out,
                NDArray::empty(shape, dtype_from_code(dtype), context_of(device_type, device_id)));
}

void open_shared(int descriptor, const Shape& shape, int dtype, void** out) {
  not_null(out, "out");
  return_handle(out, from_shared_memory(descriptor, {dtype_from_code(dtype), shape}));
}

void take_dlpack(void* tensor, bool is_transient, void** out) {
  not_null(out, "out_handle");
  return_handle(out, from_dlpack(tensor, is_transient));
}

ArrayList array_list_of(std::uint32_t count, void** arrays, const char** keys) {
  return {arrays_of(arrays, count, "args"), strings_of(keys, keys == nullptr ? 0 : count, "keys")};
}

void* address_of(const NDArray& array) {
  if (array.is_none()) return nullptr;
  std::byte* const held = address_if_held(array);
  return held != nullptr ? held : exposed_address(array);
}

}  // namespace emmex::c_api
