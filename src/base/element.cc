#include "base/element.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/error.h"

namespace emmex {
namespace {

template <class T>
T load(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

template <class T>
void store(T value, std::byte* element) {
  std::memcpy(element, &value, sizeof(T));
}

// An IEEE format of 16 bits, with this many of them in the fraction.
template <int kFractionBits>
struct ShortFloat {
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;
  static constexpr int kOne = 1 << kFractionBits;
  static constexpr int kInfinity = 0x7FFF & -kOne;

  static double decode(std::uint16_t bits) {
    const int exponent = (bits & 0x7FFF) >> kFractionBits;
    const int fraction = bits & (kOne - 1);
    double magnitude = std::ldexp(exponent == 0 ? fraction : fraction + kOne,
                                  std::max(exponent, 1) - kBias - kFractionBits);
    if ((bits & kInfinity) == kInfinity) magnitude = fraction == 0 ? INFINITY : NAN;
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }

  static std::uint16_t encode(double value) {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    if (std::isnan(value)) return sign | kInfinity | kOne / 2;
    const int exponent = std::max(std::ilogb(value), 1 - kBias);
    if (exponent > kBias) return sign | kInfinity;
    // A significand that rounds up carries into the exponent, as far as infinity.
    const auto significand =
        static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), kFractionBits - exponent)));
    return sign | ((exponent + kBias - 1) * kOne + significand);
  }
};

using Float16 = ShortFloat<10>;
using Bfloat16 = ShortFloat<7>;

std::int64_t truncated(double value) {
  if (std::isnan(value)) return 0;
  if (value >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  return static_cast<std::int64_t>(std::max(value, -0x1p63));
}

bool is_signed_integer(DType dtype) {
  return dtype == DType::kInt8 || dtype == DType::kInt16 || dtype == DType::kInt32 ||
         dtype == DType::kInt64;
}

}  // namespace

double load_real(DType dtype, const std::byte* element) {
  switch (dtype) {
    case DType::kFloat32:
      return load<float>(element);
    case DType::kFloat64:
      return load<double>(element);
    case DType::kFloat16:
      return Float16::decode(load<std::uint16_t>(element));
    case DType::kBfloat16:
      return Bfloat16::decode(load<std::uint16_t>(element));
    case DType::kUint64:
      return static_cast<double>(load<std::uint64_t>(element));
    default:
      return static_cast<double>(load_integer(dtype, element));
  }
}

std::int64_t load_integer(DType dtype, const std::byte* element) {
  switch (dtype) {
    case DType::kBool:
      return load<std::uint8_t>(element) != 0 ? 1 : 0;
    case DType::kUint8:
      return load<std::uint8_t>(element);
    case DType::kInt8:
      return load<std::int8_t>(element);
    case DType::kUint16:
      return load<std::uint16_t>(element);
    case DType::kInt16:
      return load<std::int16_t>(element);
    case DType::kUint32:
      return load<std::uint32_t>(element);
    case DType::kInt32:
      return load<std::int32_t>(element);
    case DType::kUint64:
    case DType::kInt64:
      return load<std::int64_t>(element);
    default:
      expect(is_floating(dtype), "an element has a dtype");
  }
  return truncated(load_real(dtype, element));
}

void store_real(DType dtype, double value, std::byte* element) {
  switch (dtype) {
    case DType::kFloat32:
      return store(static_cast<float>(value), element);
    case DType::kFloat64:
      return store(value, element);
    case DType::kFloat16:
      return store(Float16::encode(value), element);
    case DType::kBfloat16:
      return store(Bfloat16::encode(value), element);
    case DType::kBool:
      return store(value != 0, element);
    default:
      break;
  }
  if (dtype == DType::kUint64 && value >= 0x1p63) {
    return store(value < 0x1p64 ? static_cast<std::uint64_t>(value) : ~std::uint64_t{0}, element);
  }
  store_integer(dtype, truncated(value), element);
}

void store_integer(DType dtype, std::int64_t value, std::byte* element) {
  static_assert(std::endian::native == std::endian::little);
  if (dtype == DType::kFloat32) return store(static_cast<float>(value), element);
  if (dtype == DType::kBool || is_floating(dtype)) {
    return store_real(dtype, static_cast<double>(value), element);
  }
  std::memcpy(element, &value, size_of(dtype));
}

void convert_element(DType from, const std::byte* source, DType to, std::byte* target) {
  if (from == DType::kUint64 && to == DType::kFloat32) {
    store(static_cast<float>(load<std::uint64_t>(source)), target);
  } else if (is_floating(from) || (from == DType::kUint64 && is_floating(to))) {
    store_real(to, load_real(from, source), target);
  } else {
    store_integer(to, load_integer(from, source), target);
  }
}

double rounded_to(DType dtype, double value) {
  std::array<std::byte, 8> element{};
  store_real(dtype, value, element.data());
  return load_real(dtype, element.data());
}

double highest_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return std::numeric_limits<float>::max();
    case DType::kFloat64:
      return std::numeric_limits<double>::max();
    case DType::kFloat16:
      return Float16::decode(Float16::kInfinity - 1);
    case DType::kBfloat16:
      return Bfloat16::decode(Bfloat16::kInfinity - 1);
    case DType::kBool:
      return 1;
    default:
      break;
  }
  const int bits = 8 * static_cast<int>(size_of(dtype));
  return std::ldexp(1.0, is_signed_integer(dtype) ? bits - 1 : bits) - 1;
}

double lowest_of(DType dtype) {
  if (is_floating(dtype)) return -highest_of(dtype);
  return is_signed_integer(dtype) ? -highest_of(dtype) - 1 : 0;
}

}  // namespace emmex
