// Arithmetic and comparisons of two operands.

#include "ops/binary_forms.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using enum Form;

// Unlike floor(x / y), it is exact where the quotient rounds up to a whole number.
Value floor_quotient(Value x, Value y) {
  const Value quotient = x / y;
  if (is_floating(x.dtype())) {
    const Value whole = floor(quotient);
    const Value is_rounded_up = ir::equal(quotient, whole) & (abs(modulo(x, y)) > abs(y) / 2);
    return stop_gradient(where(is_rounded_up, whole - 1, whole));
  }
  const Value is_rounded_up =
      not_equal(quotient * y, x) & not_equal(x < 0, y < 0) & not_equal(y, 0);
  return quotient - cast(is_rounded_up, quotient.dtype());
}

Value truncated_remainder(Value x, Value y) {
  if (!is_floating(x.dtype())) return where(ir::equal(y, 0), 0, x - x / y * y);
  const Value size = modulo(where(x < 0, -x, x), abs(y));
  return where(x < 0, -size, size);
}

// The formula never overflows, but its own gradient would be wrong for equal operands.
Value log_add_exp(Value x, Value y) {
  const Shape shape = ir::broadcast_shapes(x.shape(), y.shape());
  const Value gap = where(ir::equal(x, y), 0, abs(x - y));
  return with_gradient(
      maximum(x, y) + log1p(exp(-gap)), {broadcast_to(x, shape), broadcast_to(y, shape)},
      [](const Values& in, Value, Value grad) {
        return Values{grad * sigmoid(in[0] - in[1]), grad * sigmoid(in[1] - in[0])};
      });
}

void add_arithmetic(Registry& ops) {
  add_binary(ops, {"The sum.", [](Value x, Value y) { return x + y; }},
             {{kSameShape, op::elemwise_add, {"_add", "_plus", "_Plus", "_sparse_elemwise_add"}},
              {kSameShape, op::grad_add},
              {kBroadcast,
               op::broadcast_add,
               {"broadcast_plus", "_sparse_broadcast_add", "_sparse_broadcast_plus"}},
              {kScalar, op::plus_scalar, {"_PlusScalar"}},
              {kScalar, op::scatter_plus_scalar},
              {kNumpy, np::add},
              {kNumpyScalar, np::add_scalar}});
  add_binary(ops, {"The difference.", [](Value x, Value y) { return x - y; }},
             {{kSameShape, op::elemwise_sub, {"_sub", "_minus", "_Minus", "_sparse_elemwise_sub"}},
              {kBroadcast,
               op::broadcast_sub,
               {"broadcast_minus", "_sparse_broadcast_sub", "_sparse_broadcast_minus"}},
              {kScalar, op::minus_scalar, {"_MinusScalar"}},
              {kScalar, op::scatter_minus_scalar},
              {kScalarFirst, op::rminus_scalar, {"_RMinusScalar"}},
              {kNumpy, np::subtract},
              {kNumpyScalar, np::subtract_scalar},
              {kNumpyScalarFirst, np::rsubtract_scalar}});
  add_binary(ops, {"The product.", [](Value x, Value y) { return x * y; }},
             {{kSameShape, op::elemwise_mul, {"_mul", "_Mul", "_sparse_elemwise_mul"}},
              {kBroadcast, op::broadcast_mul, {"_sparse_broadcast_mul"}},
              {kScalar, op::mul_scalar, {"_MulScalar"}},
              {kNumpy, np::multiply},
              {kNumpyScalar, np::multiply_scalar}});
  add_binary(
      ops, {"The quotient; that of integers is truncated.", [](Value x, Value y) { return x / y; }},
      {{kSameShape, op::elemwise_div, {"_div", "_Div", "_sparse_elemwise_div"}},
       {kSameShape, op::scatter_elemwise_div},
       {kBroadcast, op::broadcast_div, {"_sparse_broadcast_div"}},
       {kScalar, op::div_scalar, {"_DivScalar"}},
       {kScalarFirst, op::rdiv_scalar, {"_RDivScalar"}}});
  add_binary(ops,
             {"The quotient; that of integers is float32.", [](Value x, Value y) { return x / y; },
              Domain::kReal},
             {{kNumpy, np::true_divide},
              {kNumpyScalar, np::true_divide_scalar},
              {kNumpyScalarFirst, np::rtrue_divide_scalar}});
  add_binary(ops,
             {"The remainder, with the divisor's sign; 0 for a zero divisor.",
              [](Value x, Value y) { return modulo(x, y); }},
             {{kSameShape, op::elemwise_mod, {"_Mod"}},
              {kBroadcast, op::broadcast_mod},
              {kScalar, op::mod_scalar, {"_ModScalar"}},
              {kScalarFirst, op::rmod_scalar, {"_RModScalar"}},
              {kNumpy, np::mod},
              {kNumpyScalar, np::mod_scalar},
              {kNumpyScalarFirst, np::rmod_scalar}});
  add_binary(ops,
             {"The first operand to the power of the second.",
              [](Value x, Value y) { return ir::pow(x, y); }},
             {{kSameShape, op::elemwise_power, {"_Power"}},
              {kBroadcast, op::broadcast_power},
              {kScalar, op::power_scalar, {"_PowerScalar"}},
              {kScalarFirst, op::rpower_scalar, {"_RPowerScalar"}},
              {kNumpy, np::power},
              {kNumpyScalar, np::power_scalar},
              {kNumpyScalarFirst, np::rpower_scalar}});
  add_binary(ops, {"The larger operand.", [](Value x, Value y) { return maximum(x, y); }},
             {{kSameShape, op::elemwise_maximum, {"_Maximum"}},
              {kBroadcast, op::broadcast_maximum, {"_npi_maximum"}},
              {kScalar, op::maximum_scalar, {"_MaximumScalar", "_npi_maximum_scalar"}}});
  add_binary(ops, {"The smaller operand.", [](Value x, Value y) { return minimum(x, y); }},
             {{kSameShape, op::elemwise_minimum, {"_Minimum"}},
              {kBroadcast, op::broadcast_minimum, {"_npi_minimum"}},
              {kScalar, op::minimum_scalar, {"_MinimumScalar", "_npi_minimum_scalar"}}});
}

// MXNet defines this form's gradient as x / hypot(x, y) everywhere, so it counts as a plain root.
Value plain_hypot(Value x, Value y) {
  return with_gradient(ir::hypot(x, y), {x, y}, [](const Values& in, Value root, Value grad) {
    return Values{in[0] / root * grad, in[1] / root * grad};
  });
}

void add_functions(Registry& ops) {
  add_binary(ops,
             {"The root of the sum of the squares.",
              [](Value x, Value y) { return ir::hypot(x, y); },
              Domain::kArithmetic,
              {"x1", "x2"}},
             {{kBroadcast, op::broadcast_hypot},
              {kScalar, op::hypot_scalar, {"_HypotScalar", "_npi_hypot_scalar"}},
              {kNumpy, np::hypot}});
  add_binary(ops, {"The root of the sum of the squares, whose gradient at 0 is NaN.", plain_hypot},
             {{kSameShape, op::elemwise_hypot, {"_Hypot"}}});
  add_binary(ops,
             {"The angle of the point (second operand, first operand).",
              [](Value y, Value x) { return ir::map(ir::Opcode::kAtan2, {y, x}); },
              Domain::kReal,
              {"x1", "x2"}},
             {{kNumpy, np::arctan2},
              {kNumpyScalar, np::arctan2_scalar},
              {kNumpyScalarFirst, np::rarctan2_scalar}});
  add_binary(ops,
             {"The first operand with the sign of the second.",
              [](Value x, Value y) { return where(ir::equal(x < 0, y < 0), x, -x); }},
             {{kNumpy, np::copysign},
              {kNumpyScalar, np::copysign_scalar},
              {kNumpyScalarFirst, np::rcopysign_scalar}});
  add_binary(ops,
             {"The first operand times 2 to the power of the second.",
              [](Value x, Value y) { return as_real(x) * ir::pow(2, as_real(y)); }},
             {{kNumpy, np::ldexp},
              {kNumpyScalar, np::ldexp_scalar},
              {kNumpyScalarFirst, np::rldexp_scalar}});
  add_binary(ops, {"The quotient, rounded down.", floor_quotient},
             {{kNumpy, np::floor_divide},
              {kNumpyScalar, np::floor_divide_scalar},
              {kNumpyScalarFirst, np::rfloor_divide_scalar}});
  add_binary(
      ops, {"The remainder, with the dividend's sign; 0 for a zero divisor.", truncated_remainder},
      {{kNumpy, np::fmod}, {kNumpyScalar, np::fmod_scalar}, {kNumpyScalarFirst, np::rfmod_scalar}});
  add_binary(ops,
             {"The larger operand, or the one that is not NaN.",
              [](Value x, Value y) { return where(is_nan(y) | (x >= y), x, y); }},
             {{kNumpy, np::fmax}, {kNumpyScalar, np::fmax_scalar}});
  add_binary(ops,
             {"The smaller operand, or the one that is not NaN.",
              [](Value x, Value y) { return where(is_nan(y) | (x <= y), x, y); }},
             {{kNumpy, np::fmin}, {kNumpyScalar, np::fmin_scalar}});
  add_binary(
      ops,
      {"The logarithm of the sum of the exponentials.", log_add_exp, Domain::kReal, {"x1", "x2"}},
      {{kNumpy, np::logaddexp}, {kNumpyScalar, np::logaddexp_scalar}});
}

void add_comparisons(Registry& ops) {
  constexpr Domain kFlags = Domain::kComparison;
  add_binary(
      ops,
      {"Whether the operands are equal.", [](Value x, Value y) { return ir::equal(x, y); }, kFlags},
      {{kSameShape, op::elemwise_equal, {"_Equal"}},
       {kBroadcast, op::broadcast_equal},
       {kScalar, op::equal_scalar, {"_EqualScalar"}},
       {kNumpy, np::equal},
       {kNumpyScalar, np::equal_scalar}});
  add_binary(
      ops,
      {"Whether the operands differ.", [](Value x, Value y) { return not_equal(x, y); }, kFlags},
      {{kSameShape, op::elemwise_not_equal, {"_Not_Equal"}},
       {kBroadcast, op::broadcast_not_equal},
       {kScalar, op::not_equal_scalar, {"_NotEqualScalar"}},
       {kNumpy, np::not_equal},
       {kNumpyScalar, np::not_equal_scalar}});
  add_binary(
      ops,
      {"Whether the first operand is greater.", [](Value x, Value y) { return x > y; }, kFlags},
      {{kSameShape, op::elemwise_greater, {"_Greater"}},
       {kBroadcast, op::broadcast_greater},
       {kScalar, op::greater_scalar, {"_GreaterScalar"}},
       {kNumpy, np::greater},
       {kNumpyScalar, np::greater_scalar}});
  add_binary(ops,
             {"Whether the first operand is greater or equal.",
              [](Value x, Value y) { return x >= y; }, kFlags},
             {{kSameShape, op::elemwise_greater_equal, {"_Greater_Equal"}},
              {kBroadcast, op::broadcast_greater_equal},
              {kScalar, op::greater_equal_scalar, {"_GreaterEqualScalar"}},
              {kNumpy, np::greater_equal},
              {kNumpyScalar, np::greater_equal_scalar}});
  add_binary(ops,
             {"Whether the first operand is less.", [](Value x, Value y) { return x < y; }, kFlags},
             {{kSameShape, op::elemwise_lesser, {"_Lesser"}},
              {kBroadcast, op::broadcast_lesser},
              {kScalar, op::lesser_scalar, {"_LesserScalar"}},
              {kNumpy, np::less},
              {kNumpyScalar, np::less_scalar}});
  add_binary(ops,
             {"Whether the first operand is less or equal.",
              [](Value x, Value y) { return x <= y; }, kFlags},
             {{kSameShape, op::elemwise_lesser_equal, {"_Lesser_Equal"}},
              {kBroadcast, op::broadcast_lesser_equal},
              {kScalar, op::lesser_equal_scalar, {"_LesserEqualScalar"}},
              {kNumpy, np::less_equal},
              {kNumpyScalar, np::less_equal_scalar}});
  add_binary(ops,
             {"Whether neither operand is zero.",
              [](Value x, Value y) { return cast(x, DType::kBool) & cast(y, DType::kBool); },
              Domain::kLogical},
             {{kSameShape, op::elemwise_logical_and, {"_Logical_And"}},
              {kBroadcast, op::broadcast_logical_and},
              {kScalar, op::logical_and_scalar, {"_LogicalAndScalar"}},
              {kNumpy, np::logical_and},
              {kNumpyScalar, np::logical_and_scalar}});
  add_binary(ops,
             {"Whether either operand is not zero.",
              [](Value x, Value y) { return cast(x, DType::kBool) | cast(y, DType::kBool); },
              Domain::kLogical},
             {{kSameShape, op::elemwise_logical_or, {"_Logical_Or"}},
              {kBroadcast, op::broadcast_logical_or},
              {kScalar, op::logical_or_scalar, {"_LogicalOrScalar"}},
              {kNumpy, np::logical_or},
              {kNumpyScalar, np::logical_or_scalar}});
  add_binary(
      ops,
      {"Whether just one operand is zero.",
       [](Value x, Value y) { return not_equal(cast(x, DType::kBool), cast(y, DType::kBool)); },
       Domain::kLogical},
      {{kSameShape, op::elemwise_logical_xor, {"_Logical_Xor"}},
       {kBroadcast, op::broadcast_logical_xor},
       {kScalar, op::logical_xor_scalar, {"_LogicalXorScalar"}},
       {kNumpy, np::logical_xor},
       {kNumpyScalar, np::logical_xor_scalar}});
}

}  // namespace

void add_binary_ops(Registry& ops) {
  add_arithmetic(ops);
  add_functions(ops);
  add_comparisons(ops);
}

}  // namespace emmex::ops
