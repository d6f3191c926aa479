#include "backend/cpu/rows_64bit.h"

#include <cmath>
#include <cstring>
#include <utility>

#include "base/element.h"

namespace emmex::backend::cpu {
namespace {

template <class T>
void load_as(const std::byte* source, std::int64_t stride_bytes, std::span<Number> row) {
  for (Number& number : row) {
    T element;
    std::memcpy(&element, source, sizeof(T));
    if constexpr (std::floating_point<T>) {
      number.real = element;
    } else {
      number.integer = element;  // NOLINT(bugprone-signed-char-misuse): it is a number.
    }
    source += stride_bytes;
  }
}

template <class Convert>
void store_each(std::span<const Number> row, std::byte* target, std::int64_t stride_bytes,
                Convert convert) {
  for (const Number number : row) {
    const auto element = convert(number);
    std::memcpy(target, &element, sizeof(element));
    target += stride_bytes;
  }
}

std::int64_t truncated(Number x) {
  if (std::abs(x.real) < 0x1p62) return static_cast<std::int64_t>(x.real);
  return reference::converted(DType::kFloat64, x, DType::kInt64).integer;
}

template <class T>
void store_as(bool is_real, std::span<const Number> row, std::byte* target,
              std::int64_t stride_bytes) {
  if (!is_real) {
    store_each(row, target, stride_bytes, [](Number x) { return static_cast<T>(x.integer); });
  } else if constexpr (std::floating_point<T> || std::same_as<T, bool>) {
    store_each(row, target, stride_bytes, [](Number x) { return static_cast<T>(x.real); });
  } else {
    store_each(row, target, stride_bytes, [](Number x) { return static_cast<T>(truncated(x)); });
  }
}

}  // namespace

void load_row(DType dtype, const std::byte* source, std::int64_t stride_bytes,
              std::span<Number> row) {
  switch (dtype) {
    case DType::kFloat32:
      return load_as<float>(source, stride_bytes, row);
    case DType::kFloat64:
    case DType::kInt64:
    case DType::kUint64:
      return load_as<std::int64_t>(source, stride_bytes, row);
    case DType::kInt32:
      return load_as<std::int32_t>(source, stride_bytes, row);
    case DType::kUint8:
      return load_as<std::uint8_t>(source, stride_bytes, row);
    case DType::kInt8:
      return load_as<std::int8_t>(source, stride_bytes, row);
    case DType::kBool:
      for (Number& number : row)
        number.integer = *std::exchange(source, source + stride_bytes) != std::byte{0};
      return;
    default:
      break;
  }
  const bool is_real = is_floating(dtype);
  for (Number& number : row) {
    number = is_real ? Number{.real = load_real(dtype, source)}
                     : Number{.integer = load_integer(dtype, source)};
    source += stride_bytes;
  }
}

void store_row(DType from, std::span<const Number> row, DType to, std::byte* target,
               std::int64_t stride_bytes) {
  const bool is_real = is_floating(from);
  switch (from == DType::kUint64 && is_floating(to) ? DType::kUnknown : to) {
    case DType::kFloat32:
      return store_as<float>(is_real, row, target, stride_bytes);
    case DType::kFloat64:
      return store_as<double>(is_real, row, target, stride_bytes);
    case DType::kInt64:
      return store_as<std::int64_t>(is_real, row, target, stride_bytes);
    case DType::kInt32:
      return store_as<std::int32_t>(is_real, row, target, stride_bytes);
    case DType::kUint8:
      return store_as<std::uint8_t>(is_real, row, target, stride_bytes);
    case DType::kInt8:
      return store_as<std::int8_t>(is_real, row, target, stride_bytes);
    case DType::kBool:
      return store_as<bool>(is_real, row, target, stride_bytes);
    default:
      break;
  }
  const DType integer = from == DType::kUint64 ? from : DType::kInt64;
  for (const Number& number : row) {
    convert_element(is_real ? DType::kFloat64 : integer,
                    reinterpret_cast<const std::byte*>(&number), to, target);
    target += stride_bytes;
  }
}

}  // namespace emmex::backend::cpu
