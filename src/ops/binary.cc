// Functions of two operands, each in the many forms that MXNet has of it.

#include <numeric>

#include "emmex/ops/numpy_elementwise.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using op::NoOptions;
using op::Scalar;
using Binary = Value (*)(Value, Value);

// What the dtype of a result follows from.
enum class Domain {
  kArithmetic,
  // Integers are taken as float32.
  kReal,
  kInteger,
  // Gives bool in NumPy's forms, and ones and zeros of the operands' dtype in the others.
  kComparison,
};

struct Formula {
  std::string_view doc;
  Binary function;
  Domain domain = Domain::kArithmetic;
  std::vector<InputRule> numpy_inputs = {"lhs", "rhs"};
};

enum class Form {
  kSameShape,
  kBroadcast,
  kNumpy,
  kScalar,
  kScalarFirst,
  kNumpyScalar,
  kNumpyScalarFirst
};

struct Spelling {
  Spelling(Form given, op::Function<> function, Names others = {})
      : form(given), name(function.op()), aliases(std::move(others)) {}
  Spelling(Form given, op::Function<Scalar> function, Names others = {})
      : form(given), name(function.op()), aliases(std::move(others)) {}

  Form form;
  std::string_view name;
  Names aliases;
};

DType result_dtype(Domain domain, DType operands) {
  if (domain == Domain::kInteger && is_floating(operands))
    fail(ErrorKind::kType, "the operands must hold integers, not {}", operands);
  if (domain == Domain::kComparison) return DType::kBool;
  return domain == Domain::kReal ? as_floating(operands) : operands;
}

// An unknown operand is taken to be like the other.
void numpy_types(Domain domain, Types& t) {
  if (t[0] == DType::kUnknown || t[1] == DType::kUnknown) {
    t.equate(domain == Domain::kArithmetic ? ir::Axes{0, 1, 2} : ir::Axes{0, 1});
  }
  if (t[0] != DType::kUnknown) t.unify(t.output(), result_dtype(domain, promoted(t[0], t[1])));
}

// A comparison of unlike dtypes must not round either operand.
Value numpy_result(Binary function, Domain domain, const Inputs& in) {
  DType dtype =
      domain == Domain::kComparison ? promoted(in[0].dtype(), in[1].dtype()) : in.output_dtype();
  if (domain == Domain::kComparison && is_floating(in[0].dtype()) != is_floating(in[1].dtype()))
    dtype = DType::kFloat64;
  if (is_floating(dtype) && size_of(dtype) == 2) dtype = DType::kFloat32;
  return function(cast(in[0], dtype), cast(in[1], dtype));
}

void add_tensor_form(Registry& ops, const Formula& formula, const Spelling& spelling) {
  const Binary function = formula.function;
  const Domain domain = formula.domain;
  const bool is_numpy = spelling.form == Form::kNumpy;
  ops.add(op::Function<>(spelling.name),
          {.aliases = spelling.aliases,
           .doc = formula.doc,
           .inputs = is_numpy ? formula.numpy_inputs : std::vector<InputRule>{"lhs", "rhs"},
           .infer = spelling.form == Form::kSameShape ? same_shapes : broadcast_inputs,
           .types = [=](const NoOptions&,
                        Types& t) { is_numpy ? numpy_types(domain, t) : same_types(t); },
           .lower =
               [=](const NoOptions&, Inputs& in) {
                 return is_numpy ? numpy_result(function, domain, in) : function(in[0], in[1]);
               }});
}

void scalar_types(const Scalar& p, Domain domain, Types& t) {
  if (t[0] == DType::kUnknown) {
    if (domain == Domain::kArithmetic) same_types(t);
    return;
  }
  DType dtype = t[0];
  if (domain == Domain::kArithmetic && dtype == DType::kBool) dtype = DType::kInt64;
  if (domain == Domain::kArithmetic && !is_floating(dtype) && !p.is_int) dtype = DType::kFloat64;
  t.unify(t.output(), result_dtype(domain, dtype));
}

void add_scalar_form(Registry& ops, const Formula& formula, const Spelling& spelling) {
  const bool is_first =
      spelling.form == Form::kScalarFirst || spelling.form == Form::kNumpyScalarFirst;
  const Domain domain = spelling.form >= Form::kNumpyScalar ? formula.domain : Domain::kArithmetic;
  const auto lower = [=, function = formula.function,
                      compares = formula.domain == Domain::kComparison](const Scalar&, Inputs& in) {
    // Arithmetic takes the number in the result's dtype, but no integer may equal 0.5.
    const Value x = compares && is_floating(in[0].dtype())
                        ? in[0]
                        : cast(in[0], compares ? DType::kFloat64 : in.output_dtype());
    const Value number = in.scalar(&Scalar::scalar, x.dtype());
    return is_first ? function(number, x) : function(x, number);
  };
  ops.add(op::Function<Scalar>(spelling.name),
          {.aliases = spelling.aliases,
           .doc = formula.doc,
           .params = {param(&Scalar::scalar, "scalar",
                            is_first ? "The first operand." : "The second operand.")
                          .at_launch(),
                      param(&Scalar::is_int, "is_int",
                            "If not set, an array of integers gives float64.")},
           .infer = same_shapes,
           .types = [=](const Scalar& p, Types& t) { scalar_types(p, domain, t); },
           .lower = lower});
}

void add_binary(Registry& ops, const Formula& formula, const std::vector<Spelling>& spellings) {
  for (const Spelling& spelling : spellings)
    (spelling.form >= Form::kScalar ? add_scalar_form : add_tensor_form)(ops, formula, spelling);
}

Value of_integers(const char* name, Value x, Value y,
                  std::int64_t (*function)(std::int64_t, std::int64_t)) {
  const ir::Type type = {DType::kInt64, ir::broadcast_shapes(x.shape(), y.shape())};
  const auto spread = [&](Value operand) {
    return broadcast_to(cast(stop_gradient(operand), type.dtype), type.shape);
  };
  return host(name, {spread(x), spread(y)}, {type}, [=](ir::HostArrays in, ir::HostArrays out) {
    for (std::int64_t i = 0; std::int64_t& result : out[0].elements<std::int64_t>()) {
      result = function(in[0].elements<std::int64_t>()[i], in[1].elements<std::int64_t>()[i]);
      ++i;
    }
  })[0];
}

// In unsigned numbers, which wrap.
std::int64_t least_common_multiple(std::int64_t x, std::int64_t y) {
  const auto magnitude = [](std::int64_t n) { return n < 0 ? -static_cast<std::uint64_t>(n) : n; };
  return x == 0 || y == 0 ? 0 : magnitude(x) / std::gcd(magnitude(x), magnitude(y)) * magnitude(y);
}

using enum Form;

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

void add_functions(Registry& ops) {
  add_binary(ops,
             {"The root of the sum of the squares.",
              [](Value x, Value y) { return ir::hypot(x, y); },
              Domain::kArithmetic,
              {"x1", "x2"}},
             {{kSameShape, op::elemwise_hypot, {"_Hypot"}},
              {kBroadcast, op::broadcast_hypot},
              {kScalar, op::hypot_scalar, {"_HypotScalar", "_npi_hypot_scalar"}},
              {kNumpy, np::hypot}});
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
  add_binary(ops,
             {"The least common multiple.",
              [](Value x, Value y) { return of_integers("lcm", x, y, least_common_multiple); },
              Domain::kInteger},
             {{kNumpy, np::lcm}, {kNumpyScalar, np::lcm_scalar}});
  add_binary(ops,
             {"The bits that both operands have.",
              [](Value x, Value y) {
                return of_integers("and", x, y,
                                   [](std::int64_t a, std::int64_t b) { return a & b; });
              },
              Domain::kInteger},
             {{kNumpy, np::bitwise_and}, {kNumpyScalar, np::bitwise_and_scalar}});
  add_binary(ops,
             {"The bits that either operand has.",
              [](Value x, Value y) {
                return of_integers("or", x, y,
                                   [](std::int64_t a, std::int64_t b) { return a | b; });
              },
              Domain::kInteger},
             {{kNumpy, np::bitwise_or}, {kNumpyScalar, np::bitwise_or_scalar}});
  add_binary(ops,
             {"The bits that just one operand has.",
              [](Value x, Value y) {
                return of_integers("xor", x, y,
                                   [](std::int64_t a, std::int64_t b) { return a ^ b; });
              },
              Domain::kInteger},
             {{kNumpy, np::bitwise_xor}, {kNumpyScalar, np::bitwise_xor_scalar}});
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
              [](Value x, Value y) { return not_equal(x, 0) & not_equal(y, 0); }, kFlags},
             {{kSameShape, op::elemwise_logical_and, {"_Logical_And"}},
              {kBroadcast, op::broadcast_logical_and},
              {kScalar, op::logical_and_scalar, {"_LogicalAndScalar"}}});
  add_binary(ops,
             {"Whether either operand is not zero.",
              [](Value x, Value y) { return not_equal(x, 0) | not_equal(y, 0); }, kFlags},
             {{kSameShape, op::elemwise_logical_or, {"_Logical_Or"}},
              {kBroadcast, op::broadcast_logical_or},
              {kScalar, op::logical_or_scalar, {"_LogicalOrScalar"}}});
  add_binary(ops,
             {"Whether just one operand is zero.",
              [](Value x, Value y) { return not_equal(ir::equal(x, 0), ir::equal(y, 0)); }, kFlags},
             {{kSameShape, op::elemwise_logical_xor, {"_Logical_Xor"}},
              {kBroadcast, op::broadcast_logical_xor},
              {kScalar, op::logical_xor_scalar, {"_LogicalXorScalar"}}});
}

}  // namespace

void add_binary_ops(Registry& ops) {
  add_arithmetic(ops);
  add_functions(ops);
  add_comparisons(ops);
}

}  // namespace emmex::ops
