#pragma once

// From C arguments to the core's values. Each function checks its pointers and counts.

#include <concepts>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/file.h"
#include "c_api/support/guard.h"
#include "emmex/attrs.h"
#include "emmex/ndarray.h"
#include "emmex/symbol.h"

namespace emmex::c_api {

/// Throws for a negative count, or for what an unsigned type makes of one.
void check_length(std::int64_t count, const char* name);

/// Only a list of bytes may have 2^31 items or more.
template <class T, std::integral Count>
std::span<T> list_of(T* items, Count count, const char* name) {
  const auto length = static_cast<std::int64_t>(count);
  if (sizeof(T) > 1 || length < 0) check_length(length, name);
  if (count == 0) return {};
  return {&not_null(items, name), static_cast<std::size_t>(count)};
}

inline const char* string_of(const char* chars, const char* name) { return &not_null(chars, name); }
std::vector<std::string> strings_of(const char* const* items, std::int64_t count, const char* name);
ByteView bytes_at(const void* data, std::int64_t size_bytes, const char* name);
Attrs attrs_of(std::int64_t count, const char* const* keys, const char* const* values);

/// A local path, with or without `file://`; any other scheme is refused.
Path path_of(const char* uri);
Context context_of(int device_type, int device_id);
GradReq request_of(std::int64_t code);
/// The code -1 means kUnknown.
DType optional_dtype_of(int code);

/// An NDArrayHandle points to an NDArray, which may be none. Its computation may still be deferred.
inline NDArray& array_as_is(void* handle) { return object_of<NDArray>(handle); }
std::vector<NDArray> arrays_as_are(void* const* handles, std::int64_t count, const char* name);
// These submit what was deferred.
NDArray& array_of(void* handle);
std::vector<NDArray> arrays_of(void* const* handles, std::int64_t count, const char* name);
/// Null handles, or a null list, give arrays that are none.
std::vector<NDArray> optional_arrays_of(void* const* handles, std::int64_t count);

// These two copy all of an array's elements, and `count` must be their number.
void write_elements(const NDArray& array, const void* elements, std::size_t count);
void read_elements(const NDArray& array, void* elements, std::size_t count);

template <class Dimension, class Rank>
Shape shape_of(const Dimension* dimensions, Rank rank) {
  const auto list = list_of(dimensions, rank, "shape");
  return Shape(std::vector<std::int64_t>(list.begin(), list.end()));
}

/// Shapes that stand end to end; shape i reaches from offsets[i] to offsets[i + 1].
template <class Offset, class Dimension>
std::vector<Shape> shapes_of(std::uint32_t count, const Offset* offsets,
                             const Dimension* dimensions) {
  std::vector<Shape> shapes;
  if (count == 0) return shapes;
  check_length(count, "shapes");
  not_null(offsets, "shape offsets");
  for (std::uint32_t i = 0; i < count; ++i) {
    if (std::cmp_less(offsets[i], 0) || offsets[i + 1] < offsets[i])
      fail("the offsets of the shapes must rise from 0");
    check_length(offsets[i + 1], "shape data");
    shapes.push_back(shape_of(dimensions == nullptr ? nullptr : dimensions + offsets[i],
                              offsets[i + 1] - offsets[i]));
  }
  return shapes;
}

std::vector<DType> dtypes_of(const int* codes, std::int64_t count);

template <class T>
ByName<T> by_name(const char* const* names, std::vector<T> values) {
  ByName<T> named;
  for (std::size_t i = 0; std::string& name : strings_of(names, std::ssize(values), "names"))
    named.insert_or_assign(std::move(name), std::move(values[i++]));
  return named;
}

}  // namespace emmex::c_api
