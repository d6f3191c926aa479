// The reference back end's arithmetic on single elements.

#include <algorithm>
#include <cmath>

#include "backend/reference/table.h"
#include "backend/special_functions.h"

namespace emmex::backend::reference {
namespace {

using enum ir::Opcode;

double real_result(ir::Opcode op, double x, double y) {
  switch (op) {
    case kNegate:
      return -x;
    case kAbs:
      return std::abs(x);
    case kSign:
      return x == 0 || std::isnan(x) ? std::abs(x) : std::copysign(1.0, x);
    case kRelu:
      return x < 0 ? 0 : x;
    case kFloor:
      return std::floor(x);
    case kCeil:
      return std::ceil(x);
    case kTrunc:
      return std::trunc(x);
    case kSqrt:
      return std::sqrt(x);
    case kExp:
      return std::exp(x);
    case kExpm1:
      return std::expm1(x);
    case kLog:
      return std::log(x);
    case kLog1p:
      return std::log1p(x);
    case kSin:
      return std::sin(x);
    case kCos:
      return std::cos(x);
    case kTanh:
      return std::tanh(x);
    case kErf:
      return std::erf(x);
    case kSigmoid:
      return 1 / (1 + std::exp(-x));
    case kAdd:
      return x + y;
    case kSubtract:
      return x - y;
    case kMultiply:
      return x * y;
    case kDivide:
      return x / y;
    case kPower:
      return std::pow(x, y);
    case kMaximum:
      return x > y || std::isnan(x) ? x : y;
    case kMinimum:
      return x < y || std::isnan(x) ? x : y;
    default:
      return ir::is_special(op) ? special_function(op, x, y) : x;
  }
}

template <class T>
bool comparison(ir::Opcode op, T x, T y) {
  if (op == kEqual) return x == y;
  if (op == kNotEqual) return x != y;
  return op == kLess ? x < y : x <= y;
}

template <class T>
std::uint64_t integer_power(T base, T exponent) {
  const auto bits = static_cast<std::uint64_t>(base);
  if (exponent < T{1}) {
    if (exponent == 0) return 1;
    if (bits != 1 && bits != ~std::uint64_t{0}) return 0;
    return exponent % 2 == 0 ? 1 : bits;
  }
  std::uint64_t result = 1;
  for (std::uint64_t factor = bits; exponent > 0; exponent /= 2, factor *= factor) {
    if (exponent % 2 == 1) result *= factor;
  }
  return result;
}

// Unsigned arithmetic wraps where signed arithmetic would be undefined.
template <class T>
std::uint64_t integer_result(ir::Opcode op, T x, T y) {
  const auto a = static_cast<std::uint64_t>(x);
  const auto b = static_cast<std::uint64_t>(y);
  switch (op) {
    case kNegate:
      return -a;
    case kAbs:
      return x > 0 ? a : -a;
    case kSign:
      return x > 0 ? 1 : -static_cast<std::uint64_t>(x != 0);
    case kRelu:
      return x > 0 ? a : 0;
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kDivide:
      if (y == 0) return 0;
      return std::is_signed_v<T> && y == T(-1) ? -a : x / y;
    case kModulo: {
      if (y == 0 || (std::is_signed_v<T> && y == T(-1))) return 0;
      const T rest = x % y;
      return rest != 0 && (rest > 0) != (y > 0) ? rest + y : rest;
    }
    case kPower:
      return integer_power(x, y);
    case kMaximum:
      return std::max(x, y);
    case kMinimum:
      return std::min(x, y);
    default:
      return ir::is_comparison(op) ? comparison(op, x, y) : a;
  }
}

}  // namespace

Number compute(ir::Opcode op, DType dtype, Number x, Number y, Number z) {
  if (op == kSelect) return x.integer != 0 ? y : z;
  if (is_floating(dtype)) {
    if (ir::is_comparison(op)) return {.integer = comparison(op, x.real, y.real)};
    return {.real = real_result(op, x.real, y.real)};
  }
  if (ir::is_transcendental(op) && op != kPower && op != kModulo) {
    return number_of(dtype, real_result(op, converted(dtype, x, DType::kFloat64).real,
                                        converted(dtype, y, DType::kFloat64).real));
  }
  const std::uint64_t bits = dtype == DType::kUint64
                                 ? integer_result<std::uint64_t>(op, x.integer, y.integer)
                                 : integer_result<std::int64_t>(op, x.integer, y.integer);
  return {.integer = static_cast<std::int64_t>(bits)};
}

bool beats(ir::Reduction op, DType dtype, Number x, Number best) {
  if (is_floating(dtype) && std::isnan(x.real)) return !std::isnan(best.real);
  const bool is_max = op == ir::Reduction::kMax;
  return compute(kLess, dtype, is_max ? best : x, is_max ? x : best).integer != 0;
}

}  // namespace emmex::backend::reference
