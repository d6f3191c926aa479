#include "c_api/support/arguments.h"

#include <algorithm>
#include <cctype>
#include <limits>

#include "array/deferred.h"
#include "base/collections.h"

namespace emmex::c_api {
namespace {

void check_count(const NDArray& array, std::size_t count) {
  if (std::cmp_equal(count, array.size())) return;
  fail("the array of shape {} has {} elements, not {}", array.shape(), array.size(), count);
}

}  // namespace

void check_length(std::int64_t count, const char* name) {
  if (count < 0) fail("the length of '{}' is {}", name, count);
  if (count > std::numeric_limits<std::int32_t>::max())
    fail("the length of '{}' is {}, which is 2^31 or more; was it negative?", name, count);
}

std::vector<std::string> strings_of(const char* const* items, std::int64_t count,
                                    const char* name) {
  std::vector<std::string> strings;
  for (const char* item : list_of(items, count, name)) strings.emplace_back(string_of(item, name));
  return strings;
}

ByteView bytes_at(const void* data, std::int64_t size_bytes, const char* name) {
  return list_of(static_cast<const std::byte*>(data), size_bytes, name);
}

Attrs attrs_of(std::int64_t count, const char* const* keys, const char* const* values) {
  const auto value_list = list_of(values, count, "values");
  Attrs attrs;
  for (std::size_t i = 0; const char* key : list_of(keys, count, "keys"))
    attrs.insert_or_assign(string_of(key, "keys"), string_of(value_list[i++], "values"));
  return attrs;
}

Path path_of(const char* uri) {
  const std::string_view name = string_of(uri, "file name");
  const std::size_t end = name.find("://");
  const std::string_view scheme = name.substr(0, end);
  const auto is_letter = [](unsigned char c) { return std::isalnum(c) != 0; };
  if (end == std::string_view::npos || !std::ranges::all_of(scheme, is_letter)) return name;
  if (scheme == "file") return name.substr(end + 3);
  fail("{}: Emmex reads and writes local files only, not {}://; copy the file or mount the store",
       name, scheme);
}

Context context_of(int device_type, int device_id) {
  const auto type = static_cast<DeviceType>(device_type);
  if (type != DeviceType::kCpu && type != DeviceType::kGpu && type != DeviceType::kCpuPinned &&
      type != DeviceType::kCpuShared) {
    fail("there is no device type {}; 1 is cpu, 2 gpu, 3 cpu_pinned and 5 cpu_shared", device_type);
  }
  // Bindings pass -1 for the current device.
  return {type, device_id == -1 ? 0 : device_id};
}

GradReq request_of(std::int64_t code) {
  constexpr std::int64_t kWriteInPlace = 2;
  if (code < 0 || code > 3)
    fail("there is no gradient request {}; 0 is null, 1 write and 3 add", code);
  return code == kWriteInPlace ? GradReq::kWrite : static_cast<GradReq>(code);
}

DType optional_dtype_of(int code) { return code == -1 ? DType::kUnknown : dtype_from_code(code); }

std::vector<NDArray> arrays_as_are(void* const* handles, std::int64_t count, const char* name) {
  return map_to_vector(list_of(handles, count, name),
                       [&](void* handle) { return object_of<NDArray>(handle, name); });
}

NDArray& array_of(void* handle) {
  NDArray& array = array_as_is(handle);
  deferred::compute(array);
  return array;
}

std::vector<NDArray> arrays_of(void* const* handles, std::int64_t count, const char* name) {
  std::vector<NDArray> arrays = arrays_as_are(handles, count, name);
  for (const NDArray& array : arrays) deferred::compute(array);
  return arrays;
}

std::vector<NDArray> optional_arrays_of(void* const* handles, std::int64_t count) {
  check_length(count, "arrays");
  std::vector<NDArray> arrays(count);
  for (std::int64_t i = 0; handles != nullptr && i < count; ++i) {
    if (handles[i] != nullptr) arrays[i] = array_of(handles[i]);
  }
  return arrays;
}

void write_elements(const NDArray& array, const void* elements, std::size_t count) {
  check_count(array, count);
  array.write_bytes(list_of(static_cast<const std::byte*>(elements), array.size_bytes(), "data"));
}

void read_elements(const NDArray& array, void* elements, std::size_t count) {
  check_count(array, count);
  array.read_bytes(list_of(static_cast<std::byte*>(elements), array.size_bytes(), "data"));
}

std::vector<DType> dtypes_of(const int* codes, std::int64_t count) {
  return map_to_vector(list_of(codes, count, "dtypes"), optional_dtype_of);
}

}  // namespace emmex::c_api
