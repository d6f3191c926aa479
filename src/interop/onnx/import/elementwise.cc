// Arithmetic, logic, activations and casts.

#include <limits>
#include <numbers>

#include "emmex/ops/activation.h"
#include "emmex/ops/numpy_elementwise.h"
#include "interop/onnx/import/node_call.h"
#include "ir/graph.h"

namespace emmex::onnx {
namespace {

using ir::Opcode;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Computes in at least float32, and rounds once.
template <class Formula>
Rule activation(Formula formula) {
  return [=](NodeCall& s) { return cast(formula(s, as_real(s[0])), s[0].dtype()); };
}

Value folded(NodeCall& s, Opcode op) {
  Value result = s[0];
  for (const Value next : s.inputs(1)) result = ir::map(op, {result, next});
  return result;
}

Value sum_of_inputs(NodeCall& s, bool averages) {
  Value total = widened(s[0]);
  for (const Value next : s.inputs(1)) total = total + widened(next);
  return cast(averages ? total / s.input_count() : total, s[0].dtype());
}

Value power(NodeCall& s) {
  const Value x = s[0];
  const Value y = s[1];
  if (!is_floating(x.dtype()) && !is_floating(y.dtype())) return ir::pow(x, cast(y, x.dtype()));
  const Value base = as_real(x);
  const auto* const exponent = s.with_producers(1, 1).node().as<ir::Constant>();
  if (exponent != nullptr && exponent->value == 2 && y.rank() == 0) return square(x);
  return cast(ir::pow(base, cast(y, base.dtype())), x.dtype());
}

Value remainder_of(NodeCall& s) {
  const Value x = s[0];
  const Value y = s[1];
  const bool has_dividends_sign = s.flag("fmod");
  Value floored = modulo(x, y);
  if (!is_floating(x.dtype()))
    return has_dividends_sign
               ? where(not_equal(floored, 0) & not_equal(x < 0, y < 0), floored - y, floored)
               : floored;
  const Value size = where(equal(abs(y), kInfinity) & is_finite(x), abs(x), modulo(abs(x), abs(y)));
  // The reciprocal tells the sign of a zero too.
  const auto signed_as = [](Value like, Value number) {
    return where((like < 0) | (1 / like < 0), -number, number);
  };
  Value result = signed_as(x, size);
  if (!has_dividends_sign)
    result = where(equal(result, 0), signed_as(y, zeros_like(result)),
                   where(not_equal(x < 0, y < 0), result + y, result));
  return where(equal(y, 0), std::numeric_limits<double>::quiet_NaN(), result);
}

Value clip(NodeCall& s) {
  Value x = s[0];
  if (s.has("min")) x = maximum(x, s.real("min"));
  if (s.has("max")) x = minimum(x, s.real("max"));
  if (const Value low = s.optional(1)) x = maximum(x, as_scalar(low));
  const Value high = s.optional(2);
  return high ? minimum(x, as_scalar(high)) : x;
}

Value gelu(NodeCall& s, Value x) {
  if (s.choice("approximate", {"none", "tanh"}) == 0)
    return s.apply(op::leaky_relu, {x}, {op::LeakyType::kGelu});
  return 0.5 * x *
         (1 + tanh(std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x)));
}

Value softplus(NodeCall& s, Value x) {
  return s.apply(op::activation, {x}, {op::ActType::kSoftrelu});
}
Value elu(NodeCall& s, Value x, double alpha) {
  return s.apply(op::leaky_relu, {x}, {op::LeakyType::kElu, alpha});
}
Value swish(NodeCall& s, Value x) { return x * sigmoid(s.real("alpha", 1) * x); }

Value converted(NodeCall& s, DType dtype) {
  // Both concern 8-bit floats only.
  s.pass_over("saturate");
  s.pass_over("round_mode");
  return cast(s[0], dtype);
}

Value as_bool(Value x) {
  if (x.dtype() != DType::kBool) fail("an operand is {}, but must be bool", x.dtype());
  return x;
}

Value bitwise(NodeCall& s, op::Function<> op) {
  if (is_floating(s[0].dtype())) fail("an operand is {}, but must be an integer", s[0].dtype());
  return cast(s.apply(op, {cast(s[0], DType::kInt64), cast(s[1], DType::kInt64)}), s[0].dtype());
}

Values dropout(NodeCall& s) {
  const Value x = s[0];
  s.pass_over("seed");
  s.pass_over("ratio");
  const Value ratio = s.optional(1);
  const Value training = s.optional(2);
  if (training && s.known_integer(training) != 0 &&
      (!ratio || s.known_reals(as_scalar(ratio))[0] != 0))
    unsupported("training mode");
  return {x, ir::constant(s.graph(), {s.opset() < 10 ? x.dtype() : DType::kBool, x.shape()}, 1)};
}

void add_maps(Lowerings& table) {
  using enum Opcode;
  for (const auto& [name, op] :
       std::initializer_list<std::pair<const char*, Opcode>>{{"Abs", kAbs},
                                                             {"Acos", kAcos},
                                                             {"Acosh", kAcosh},
                                                             {"Asin", kAsin},
                                                             {"Asinh", kAsinh},
                                                             {"Atan", kAtan},
                                                             {"Atanh", kAtanh},
                                                             {"Ceil", kCeil},
                                                             {"Cos", kCos},
                                                             {"Cosh", kCosh},
                                                             {"Erf", kErf},
                                                             {"Exp", kExp},
                                                             {"Expm1", kExpm1},
                                                             {"Floor", kFloor},
                                                             {"Log1p", kLog1p},
                                                             {"Neg", kNegate},
                                                             {"Relu", kRelu},
                                                             {"Sigmoid", kSigmoid},
                                                             {"Sign", kSign},
                                                             {"Sin", kSin},
                                                             {"Sinh", kSinh},
                                                             {"Sqrt", kSqrt},
                                                             {"Tan", kTan},
                                                             {"Tanh", kTanh},
                                                             {"Add", kAdd},
                                                             {"Div", kDivide},
                                                             {"Equal", kEqual},
                                                             {"Less", kLess},
                                                             {"LessOrEqual", kLessEqual},
                                                             {"Mul", kMultiply},
                                                             {"Sub", kSubtract}}) {
    table.emplace(name, [op = op](NodeCall& s) {
      return arity_of(op) == 1 ? ir::map(op, {s[0]}) : ir::map(op, {s[0], s[1]});
    });
  }
}

void add_activations(Lowerings& table) {
  table.insert({
      {"Celu", activation([](NodeCall& s, Value x) {
         const double alpha = s.real("alpha", 1);
         return relu(x) + minimum(alpha * expm1(x / alpha), 0);
       })},
      {"Elu", activation([](NodeCall& s, Value x) { return elu(s, x, s.real("alpha", 1)); })},
      {"GeGLU", activation([](NodeCall& s, Value x) { return gelu(s, x) * as_real(s[1]); })},
      {"Gelu", activation(gelu)},
      {"HardSigmoid", activation([](NodeCall& s, Value x) {
         return clamp(s.real("alpha", 0.2) * x + s.real("beta", 0.5), 0, 1);
       })},
      {"HardSwish", activation([](NodeCall&, Value x) { return x * clamp(x / 6 + 0.5, 0, 1); })},
      {"LeakyRelu", activation([](NodeCall& s, Value x) {
         return s.apply(op::leaky_relu, {x}, {op::LeakyType::kLeaky, s.real("alpha", 0.01)});
       })},
      {"Mish", activation([](NodeCall& s, Value x) {
         return s.apply(op::activation, {x}, {op::ActType::kMish});
       })},
      {"PRelu", [](NodeCall& s) { return where(s[0] < 0, s[0] * s[1], s[0]); }},
      {"Selu", activation([](NodeCall& s, Value x) {
         return s.real("gamma", 1.05070102214813232421875) *
                elu(s, x, s.real("alpha", 1.67326319217681884765625));
       })},
      {"Shrink", activation([](NodeCall& s, Value x) {
         const double bias = s.real("bias", 0);
         const double limit = s.real("lambd", 0.5);
         return where(x < -limit, x + bias, where(x > limit, x - bias, 0));
       })},
      {"Softplus", activation(softplus)},
      {"Softsign", activation([](NodeCall&, Value x) { return x / (1 + abs(x)); })},
      {"SwiGLU", activation([](NodeCall& s, Value x) { return swish(s, x) * as_real(s[1]); })},
      {"Swish", activation(swish)},
      {"ThresholdedRelu",
       activation([](NodeCall& s, Value x) { return where(x > s.real("alpha", 1), x, 0); })},
  });
}

}  // namespace

void add_elementwise(Lowerings& table) {
  add_maps(table);
  add_activations(table);
  table.insert({
      {"And", [](NodeCall& s) { return as_bool(s[0]) & as_bool(s[1]); }},
      {"BitwiseAnd", [](NodeCall& s) { return bitwise(s, op::np::bitwise_and); }},
      {"BitwiseNot",
       [](NodeCall& s) { return cast(-1 - cast(s[0], DType::kInt64), s[0].dtype()); }},
      {"BitwiseOr", [](NodeCall& s) { return bitwise(s, op::np::bitwise_or); }},
      {"BitwiseXor", [](NodeCall& s) { return bitwise(s, op::np::bitwise_xor); }},
      {"Cast", [](NodeCall& s) { return converted(s, dtype_of_code(s.integer("to"))); }},
      {"CastLike", [](NodeCall& s) { return converted(s, s[1].dtype()); }},
      {"Clip", clip},
      {"Dropout", dropout},
      {"Greater", [](NodeCall& s) { return s[0] > s[1]; }},
      {"GreaterOrEqual", [](NodeCall& s) { return s[0] >= s[1]; }},
      {"Identity", [](NodeCall& s) { return s[0]; }},
      {"IsInf",
       [](NodeCall& s) {
         const Value x = as_real(s[0]);
         return where(x > 0, s.scalar(s.flag("detect_positive", true) ? 1 : 0, DType::kBool),
                      s.flag("detect_negative", true) ? 1 : 0) &
                equal(abs(x), kInfinity);
       }},
      {"IsNaN", [](NodeCall& s) { return is_nan(s[0]); }},
      {"Max", [](NodeCall& s) { return folded(s, Opcode::kMaximum); }},
      {"Mean", [](NodeCall& s) { return sum_of_inputs(s, true); }},
      {"Min", [](NodeCall& s) { return folded(s, Opcode::kMinimum); }},
      {"Mod", remainder_of},
      {"Not", [](NodeCall& s) { return equal(as_bool(s[0]), 0); }},
      {"Or", [](NodeCall& s) { return as_bool(s[0]) | as_bool(s[1]); }},
      {"Pow", power},
      {"Reciprocal", [](NodeCall& s) { return 1 / s[0]; }},
      {"Round", activation([](NodeCall&, Value x) { return round_half_even(x); })},
      {"Sum", [](NodeCall& s) { return sum_of_inputs(s, false); }},
      {"Where", [](NodeCall& s) { return where(as_bool(s[0]), s[1], s[2]); }},
      {"Xor", [](NodeCall& s) { return not_equal(as_bool(s[0]), as_bool(s[1])); }},
  });
}

}  // namespace emmex::onnx
