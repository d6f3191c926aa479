#pragma once

// Element types.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace emmex {

/// An element type. The numbers are MXNet's, as files and the C API hold them.
enum class DType {
  kUnknown = -1,
  kFloat32 = 0,
  kFloat64 = 1,
  kFloat16 = 2,
  kUint8 = 3,
  kInt32 = 4,
  kInt8 = 5,
  kInt64 = 6,
  kBool = 7,
  kInt16 = 8,
  kUint16 = 9,
  kUint32 = 10,
  kUint64 = 11,
  kBfloat16 = 12,
};

/// Known dtypes have the codes from 0 up to this one, exclusive.
inline constexpr int kDTypeCount = 13;

/// The bytes that one element takes.
std::size_t size_of(DType dtype);
/// NumPy's name for the type, such as "float32".
std::string_view name_of(DType dtype);
/// The type of that name; throws if there is none.
DType dtype_named(std::string_view name);
/// The type of that MXNet code; throws if there is none.
DType dtype_from_code(int code);
/// Whether the type is one of the four floating-point types.
bool is_floating(DType dtype);

/// A C++ type that arrays can be filled from and read into.
template <class T>
concept Element = std::integral<T> || std::same_as<T, float> || std::same_as<T, double>;

/// The dtype that holds a C++ type.
template <Element T>
constexpr DType dtype_of() {
  if constexpr (std::same_as<T, bool>) {
    return DType::kBool;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? DType::kFloat32 : DType::kFloat64;
  } else if constexpr (sizeof(T) == 1) {
    return std::is_signed_v<T> ? DType::kInt8 : DType::kUint8;
  } else if constexpr (sizeof(T) == 2) {
    return std::is_signed_v<T> ? DType::kInt16 : DType::kUint16;
  } else if constexpr (sizeof(T) == 4) {
    return std::is_signed_v<T> ? DType::kInt32 : DType::kUint32;
  } else {
    return std::is_signed_v<T> ? DType::kInt64 : DType::kUint64;
  }
}

}  // namespace emmex
