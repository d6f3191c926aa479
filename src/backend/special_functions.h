#pragma once

// The functions of single numbers that take more than an instruction.

#include <concepts>

#include "ir/primitives.h"

namespace emmex::backend {

/// For the opcodes that ir::is_transcendental names; a function of one operand ignores `y`.
double special_function(ir::Opcode op, double x, double y);

/// For kDivide, kModulo, kPower and the shifts. It wraps where signed arithmetic is undefined.
template <ir::Opcode kOp, std::integral T>
T integer_function(T x, T y) {
  using enum ir::Opcode;
  const auto bits = static_cast<std::uint64_t>(+x);
  const bool is_minus_one = std::is_signed_v<T> && y == T(-1);
  const bool shifts_all = static_cast<std::uint64_t>(y) > 63;
  if constexpr (kOp == kDivide) {
    if (is_minus_one) return static_cast<T>(-bits);
    return y == 0 ? 0 : x / y;
  } else if constexpr (kOp == kModulo) {
    const T rest = y == 0 || is_minus_one ? 0 : x % y;
    return rest != 0 && (rest > 0) != (y > 0) ? rest + y : rest;
  } else if constexpr (kOp == kShiftLeft) {
    return shifts_all ? 0 : static_cast<T>(bits << y);
  } else if constexpr (kOp == kShiftRight) {
    using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
    return static_cast<T>(shifts_all ? Wide{x} >> 63 >> 1 : Wide{x} >> y);
  } else {
    static_assert(kOp == kPower);
    if (y != 0 && y < T{1}) return bits == 1 || ~bits == 0 ? (y % 2 == 0 ? 1 : x) : 0;
    std::uint64_t result = 1;
    for (std::uint64_t factor = bits; y > 0; y /= 2, factor *= factor) {
      if (y % 2 == 1) result *= factor;
    }
    return static_cast<T>(result);
  }
}

}  // namespace emmex::backend
