// Elementwise primitives in ONNX.

#include <numbers>

#include "interop/onnx/export/builder.h"
#include "ir/build.h"
#include "ir/math.h"

namespace emmex::onnx {
namespace {

using ir::Opcode;
using ir::Value;

const std::map<Opcode, const char*>& standard_names() {
  using enum Opcode;
  static const std::map<Opcode, const char*> names = {{kCopy, "Identity"},
                                                      {kNegate, "Neg"},
                                                      {kAbs, "Abs"},
                                                      {kSign, "Sign"},
                                                      {kRelu, "Relu"},
                                                      {kFloor, "Floor"},
                                                      {kCeil, "Ceil"},
                                                      {kSqrt, "Sqrt"},
                                                      {kExp, "Exp"},
                                                      {kLog, "Log"},
                                                      {kSin, "Sin"},
                                                      {kCos, "Cos"},
                                                      {kTanh, "Tanh"},
                                                      {kErf, "Erf"},
                                                      {kSigmoid, "Sigmoid"},
                                                      {kAdd, "Add"},
                                                      {kSubtract, "Sub"},
                                                      {kMultiply, "Mul"},
                                                      {kDivide, "Div"},
                                                      {kPower, "Pow"},
                                                      {kMaximum, "Max"},
                                                      {kMinimum, "Min"},
                                                      {kEqual, "Equal"},
                                                      {kLess, "Less"},
                                                      {kLessEqual, "LessOrEqual"},
                                                      {kSelect, "Where"},
                                                      {kTan, "Tan"},
                                                      {kAsin, "Asin"},
                                                      {kAcos, "Acos"},
                                                      {kAtan, "Atan"},
                                                      {kSinh, "Sinh"},
                                                      {kCosh, "Cosh"},
                                                      {kAsinh, "Asinh"},
                                                      {kAcosh, "Acosh"},
                                                      {kAtanh, "Atanh"}};
  return names;
}

// Near zero, the rounding error of exp(x) cancels in the quotient.
Value stable_expm1(Value x) {
  const Value u = exp(x);
  return where(equal(u, 1), x, where(abs(x) < 1, (u - 1) * x / log(u), u - 1));
}

Value stable_log1p(Value x) {
  const Value u = 1 + x;
  return where(equal(u, 1), x, where(abs(x) < 1, log(u) * x / (u - 1), log(u)));
}

// Squares would overflow or underflow.
Value stable_hypot(Value x, Value y) {
  const Value longer = widened(maximum(abs(x), abs(y)));
  const Value shorter = widened(minimum(abs(x), abs(y)));
  const Value ratio = where(equal(shorter, longer), 1, shorter / longer);
  return cast(longer * sqrt(1 + square(ratio)), x.dtype());
}

Value angle(Value y, Value x) {
  const Value principal = ir::map(Opcode::kAtan, {y / where(equal(x, 0) & equal(y, 0), 1, x)});
  return where(x < 0, where(y < 0, principal - std::numbers::pi, principal + std::numbers::pi),
               principal);
}

// The function in terms of those that ONNX has; none if there is no such formula.
Value formula(Opcode op, Value x, Value y) {
  switch (op) {
    case Opcode::kTrunc:
      return where(x < 0, ceil(x), floor(x));
    case Opcode::kExpm1:
      return stable_expm1(x);
    case Opcode::kLog1p:
      return stable_log1p(x);
    case Opcode::kLog2:
      return log(x) * std::numbers::log2e;
    case Opcode::kLog10:
      return log(x) * std::numbers::log10e;
    case Opcode::kCbrt:
      return sign(x) * ir::pow(abs(x), 1.0 / 3);
    case Opcode::kHypot:
      return stable_hypot(x, y);
    case Opcode::kAtan2:
      return angle(x, y);
    default:
      return {};
  }
}

// ONNX's remainder of floats has the dividend's sign.
std::string write_modulo(Builder& out, Value x, Value y) {
  const Value is_zero = equal(y, 0);
  const Names operands = {out.full(x), out.compact(where(is_zero, 1, y)).name};
  const Value remainder =
      out.value_for(x.type(), out.add("Mod", operands, {{"fmod", is_floating(x.dtype())}}));
  return out.full(
      where(is_zero, 0, where(sign(remainder) * sign(y) < 0, remainder + y, remainder)));
}

// ONNX has little arithmetic on bools and integers under 32 bits, and its runtimes have less.
Value through_int32(Opcode op, const ir::Values& inputs) {
  ir::Values as_int32 = inputs;
  for (std::size_t i = op == Opcode::kSelect ? 1 : 0; i < as_int32.size(); ++i)
    as_int32[i] = cast(as_int32[i], DType::kInt32);
  const Value result = ir::apply(ir::Map{op}, as_int32);
  return is_comparison(op) ? result : cast(result, inputs.back().dtype());
}

}  // namespace

Compact write_map(Builder& out, Opcode op, const ir::Values& inputs) {
  const Value x = inputs[0];
  const Value y = inputs.back();
  if (is_bitwise(op)) fail(ErrorKind::kNotImplemented, "operators on bits can't be exported");
  if (!is_floating(y.dtype())) {
    if (op == Opcode::kFloor || op == Opcode::kCeil || op == Opcode::kTrunc) return out.compact(x);
    if (size_of(y.dtype()) < 4) return out.compact(through_int32(op, inputs));
    if (op == Opcode::kRelu) return out.compact(maximum(x, 0));
  }
  if (op == Opcode::kModulo) return {write_modulo(out, x, y), x.shape()};
  if (const Value result = formula(op, x, y)) return out.compact(result);
  Names names;
  Shape shape;
  for (const Value input : inputs) {
    const Compact tensor = out.compact(input);
    names.push_back(tensor.name);
    shape = ir::broadcast_shapes(shape, tensor.shape);
  }
  if (op == Opcode::kNotEqual) return {out.add("Not", {out.add("Equal", names)}), shape};
  const auto found = standard_names().find(op);
  if (found == standard_names().end())
    fail(ErrorKind::kNotImplemented, "ONNX has no gamma function and no inverse error function");
  return {out.add(found->second, names), shape};
}

}  // namespace emmex::onnx
