#pragma once

// Elementwise functions. Operands broadcast as in NumPy, and a number takes the values' dtype.

#include <initializer_list>

#include "ir/primitives.h"

namespace emmex::ir {

/// A value, a number or a dimension; at least one operand of a function, a condition aside, must be
/// a value.
struct Operand {
  Operand(Value given) : value(given) {}
  Operand(double given) : number(given) {}
  Operand(Dim given) : number(static_cast<double>(given.hint())), size(std::move(given)) {}

  Value value;
  double number = 0;
  /// In the place of the number, if it is symbolic.
  Dim size;
};

Value map(Opcode op, std::initializer_list<Operand> operands);

inline Value operator-(Value x) { return map(Opcode::kNegate, {x}); }
inline Value abs(Value x) { return map(Opcode::kAbs, {x}); }
inline Value sign(Value x) { return map(Opcode::kSign, {x}); }
inline Value relu(Value x) { return map(Opcode::kRelu, {x}); }
inline Value floor(Value x) { return map(Opcode::kFloor, {x}); }
inline Value ceil(Value x) { return map(Opcode::kCeil, {x}); }
inline Value trunc(Value x) { return map(Opcode::kTrunc, {x}); }
inline Value sqrt(Value x) { return map(Opcode::kSqrt, {x}); }
inline Value exp(Value x) { return map(Opcode::kExp, {x}); }
inline Value expm1(Value x) { return map(Opcode::kExpm1, {x}); }
inline Value log(Value x) { return map(Opcode::kLog, {x}); }
inline Value log1p(Value x) { return map(Opcode::kLog1p, {x}); }
inline Value sin(Value x) { return map(Opcode::kSin, {x}); }
inline Value cos(Value x) { return map(Opcode::kCos, {x}); }
inline Value tanh(Value x) { return map(Opcode::kTanh, {x}); }
inline Value erf(Value x) { return map(Opcode::kErf, {x}); }
inline Value sigmoid(Value x) { return map(Opcode::kSigmoid, {x}); }
inline Value log_gamma(Value x) { return map(Opcode::kLogGamma, {x}); }
inline Value square(Value x) { return map(Opcode::kMultiply, {x, x}); }

inline Value operator+(Operand x, Operand y) { return map(Opcode::kAdd, {x, y}); }
inline Value operator-(Operand x, Operand y) { return map(Opcode::kSubtract, {x, y}); }
inline Value operator*(Operand x, Operand y) { return map(Opcode::kMultiply, {x, y}); }
inline Value operator/(Operand x, Operand y) { return map(Opcode::kDivide, {x, y}); }
inline Value pow(Operand x, Operand y) { return map(Opcode::kPower, {x, y}); }
inline Value maximum(Operand x, Operand y) { return map(Opcode::kMaximum, {x, y}); }
inline Value minimum(Operand x, Operand y) { return map(Opcode::kMinimum, {x, y}); }
inline Value modulo(Operand x, Operand y) { return map(Opcode::kModulo, {x, y}); }
inline Value hypot(Operand x, Operand y) { return map(Opcode::kHypot, {x, y}); }
inline Value clamp(Value x, Operand low, Operand high) { return minimum(maximum(x, low), high); }

// These give bool. Value's own == compares handles, so equality has a name.
inline Value equal(Operand x, Operand y) { return map(Opcode::kEqual, {x, y}); }
inline Value not_equal(Operand x, Operand y) { return map(Opcode::kNotEqual, {x, y}); }
inline Value operator<(Operand x, Operand y) { return map(Opcode::kLess, {x, y}); }
inline Value operator<=(Operand x, Operand y) { return map(Opcode::kLessEqual, {x, y}); }
inline Value operator>(Operand x, Operand y) { return y < x; }
inline Value operator>=(Operand x, Operand y) { return y <= x; }

inline Value where(Value condition, Operand x, Operand y) {
  return map(Opcode::kSelect, {condition, x, y});
}

inline Value is_nan(Value x) { return not_equal(x, x); }
Value is_finite(Value x);

// Of bool values.
inline Value operator&(Value x, Value y) { return where(x, y, 0); }
inline Value operator|(Value x, Value y) { return where(x, 1, y); }

/// To the nearest whole number, and halves away from zero.
Value round(Value x);
/// Like round() for floating-point values, but halves go to the even neighbour.
Value round_half_even(Value x);

}  // namespace emmex::ir
