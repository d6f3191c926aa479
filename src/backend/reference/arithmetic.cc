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
    case kAdd:
      return x + y;
    case kSubtract:
      return x - y;
    case kMultiply:
      return x * y;
    case kDivide:
      return x / y;

    case kMaximum:
      return x > y || std::isnan(x) ? x : y;
    case kMinimum:
      return x < y || std::isnan(x) ? x : y;
    default:
      return ir::is_transcendental(op) ? special_function(op, x, y) : x;
  }
}

template <class T>
bool comparison(ir::Opcode op, T x, T y) {
  if (op == kEqual) return x == y;
  if (op == kNotEqual) return x != y;
  return op == kLess ? x < y : x <= y;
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
      return integer_function<kDivide>(x, y);
    case kModulo:
      return integer_function<kModulo>(x, y);
    case kPower:
      return integer_function<kPower>(x, y);
    case kAnd:
      return a & b;
    case kOr:
      return a | b;
    case kXor:
      return a ^ b;
    case kShiftLeft:
      return integer_function<kShiftLeft>(x, y);
    case kShiftRight:
      return integer_function<kShiftRight>(x, y);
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
  if (!ir::takes_integers(op)) {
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
