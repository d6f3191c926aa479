#include "emmex/ops/elementwise.h"

#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::NoOptions;
using Unary = Value (*)(Value);
using Binary = Value (*)(Value, Value);

void add_unary(Registry& ops, op::Function<> function, std::string_view doc, Unary formula,
               Names aliases = {}) {
  ops.add(function, {.aliases = std::move(aliases),
                     .doc = doc,
                     .infer = same_shapes,
                     .lower = [=](const NoOptions&, Inputs& in) {
                       return Values{cast(formula(widened(in[0])), in[0].dtype())};
                     }});
}

void add_unary_ops(Registry& ops) {
  add_unary(ops, op::negative, "Changes each element's sign.", [](Value x) { return -x; });
  add_unary(ops, op::abs, "The absolute value.", ir::abs);
  add_unary(ops, op::sign, "-1, 0 or 1, by each element's sign.", ir::sign);
  add_unary(ops, op::square, "Each element times itself.", ir::square);
  add_unary(ops, op::sqrt, "The square root.", ir::sqrt);
  add_unary(ops, op::rsqrt, "One over the square root.", [](Value x) { return 1 / sqrt(x); });
  add_unary(ops, op::reciprocal, "One over each element.", [](Value x) { return 1 / x; });
  add_unary(ops, op::exp, "e to the power of each element.", ir::exp);
  add_unary(ops, op::expm1, "exp(x) - 1, precise near zero.", ir::expm1);
  add_unary(ops, op::log, "The natural logarithm.", ir::log);
  add_unary(ops, op::log1p, "log(1 + x), precise near zero.", ir::log1p);
  add_unary(ops, op::sin, "The sine of an angle in radians.", ir::sin);
  add_unary(ops, op::cos, "The cosine of an angle in radians.", ir::cos);
  add_unary(ops, op::tanh, "The hyperbolic tangent.", ir::tanh);
  add_unary(ops, op::erf, "The Gauss error function.", ir::erf);
  add_unary(ops, op::floor, "Rounds down.", ir::floor);
  add_unary(ops, op::ceil, "Rounds up.", ir::ceil);
  add_unary(ops, op::trunc, "Rounds towards zero.", ir::trunc);
  add_unary(ops, op::relu, "max(x, 0).", ir::relu);
  add_unary(ops, op::sigmoid, "1 / (1 + exp(-x)).", ir::sigmoid);
  add_unary(ops, op::softsign, "x / (1 + |x|).", [](Value x) { return x / (1 + abs(x)); });
  add_unary(ops, op::zeros_like, "Zeros of the input's shape and dtype.", ir::zeros_like);
  add_unary(ops, op::ones_like, "Ones of the input's shape and dtype.",
            [](Value x) { return full_like(x, 1); });
  add_unary(ops, op::identity, "A copy of the input.", [](Value x) { return x; }, {"identity"});
  add_unary(ops, op::block_grad, "A copy through which no gradient flows.", ir::stop_gradient,
            {"stop_gradient"});
}

template <class Options>
struct Spelling {
  op::Function<Options> function;
  Names aliases{};
};

// MXNet has each function of two operands in up to four forms.
struct BinaryFamily {
  std::string_view doc;
  Binary formula;
  Spelling<NoOptions> same_shape;
  Spelling<NoOptions> broadcasting;
  Spelling<op::Scalar> with_scalar;
  std::optional<Spelling<op::Scalar>> scalar_first{};
  bool is_comparison = false;
};

void add_scalar_form(Registry& ops, const BinaryFamily& family, const Spelling<op::Scalar>& name,
                     bool scalar_first) {
  using P = op::Scalar;
  const auto lower = [=, formula = family.formula, compares = family.is_comparison](const P&,
                                                                                    Inputs& in) {
    // Arithmetic takes the number in the array's dtype, but no integer may equal 0.5.
    const Value x = compares && !is_floating(in[0].dtype()) ? cast(in[0], DType::kFloat64) : in[0];
    const Value number = in.scalar(&P::scalar, x.dtype());
    return Values{cast(scalar_first ? formula(number, x) : formula(x, number), in[0].dtype())};
  };
  ops.add(name.function,
          {.aliases = name.aliases,
           .doc = family.doc,
           .params = {param(&P::scalar, "scalar",
                            scalar_first ? "The first operand." : "The second operand.")
                          .at_launch(),
                      param(&P::is_int, "is_int", "Matters only to NumPy's type promotion.")},
           .infer = same_shapes,
           .lower = lower});
}

void add_binary(Registry& ops, const BinaryFamily& family) {
  const auto add_form = [&](const Spelling<NoOptions>& name, void (*rule)(Shapes&)) {
    ops.add(name.function, {.aliases = name.aliases,
                            .doc = family.doc,
                            .inputs = {"lhs", "rhs"},
                            .infer = rule,
                            .lower = [formula = family.formula](const NoOptions&, Inputs& in) {
                              return Values{cast(formula(in[0], in[1]), in[0].dtype())};
                            }});
  };
  add_form(family.same_shape, same_shapes);
  add_form(family.broadcasting, broadcast_inputs);
  add_scalar_form(ops, family, family.with_scalar, false);
  if (family.scalar_first) add_scalar_form(ops, family, *family.scalar_first, true);
}

void add_arithmetic_ops(Registry& ops) {
  add_binary(ops, {"The sum.",
                   [](Value x, Value y) { return x + y; },
                   {op::elemwise_add, {"_add", "_plus", "_Plus"}},
                   {op::broadcast_add, {"broadcast_plus"}},
                   {op::plus_scalar, {"_PlusScalar"}}});
  add_binary(ops, {"The difference.",
                   [](Value x, Value y) { return x - y; },
                   {op::elemwise_sub, {"_sub", "_minus", "_Minus"}},
                   {op::broadcast_sub, {"broadcast_minus"}},
                   {op::minus_scalar, {"_MinusScalar"}},
                   {{op::rminus_scalar, {"_RMinusScalar"}}}});
  add_binary(ops, {"The product.",
                   [](Value x, Value y) { return x * y; },
                   {op::elemwise_mul, {"_mul", "_Mul"}},
                   {op::broadcast_mul},
                   {op::mul_scalar, {"_MulScalar"}}});
  add_binary(ops, {"The quotient; that of integers is truncated.",
                   [](Value x, Value y) { return x / y; },
                   {op::elemwise_div, {"_div", "_Div"}},
                   {op::broadcast_div},
                   {op::div_scalar, {"_DivScalar"}},
                   {{op::rdiv_scalar, {"_RDivScalar"}}}});
  add_binary(ops, {"The first operand to the power of the second.",
                   [](Value x, Value y) { return ir::pow(x, y); },
                   {op::elemwise_power, {"_Power"}},
                   {op::broadcast_power},
                   {op::power_scalar, {"_PowerScalar"}},
                   {{op::rpower_scalar, {"_RPowerScalar"}}}});
  add_binary(ops, {"The larger operand.",
                   [](Value x, Value y) { return maximum(x, y); },
                   {op::elemwise_maximum, {"_Maximum"}},
                   {op::broadcast_maximum},
                   {op::maximum_scalar, {"_MaximumScalar"}}});
  add_binary(ops, {"The smaller operand.",
                   [](Value x, Value y) { return minimum(x, y); },
                   {op::elemwise_minimum, {"_Minimum"}},
                   {op::broadcast_minimum},
                   {op::minimum_scalar, {"_MinimumScalar"}}});
}

void add_comparison_ops(Registry& ops) {
  const auto add = [&](BinaryFamily family) {
    family.is_comparison = true;
    add_binary(ops, family);
  };
  add({"1 where the operands are equal, else 0.",
       [](Value x, Value y) { return ir::equal(x, y); },
       {op::elemwise_equal, {"_Equal"}},
       {op::broadcast_equal},
       {op::equal_scalar, {"_EqualScalar"}}});
  add({"1 where the operands differ, else 0.",
       [](Value x, Value y) { return not_equal(x, y); },
       {op::elemwise_not_equal, {"_Not_Equal"}},
       {op::broadcast_not_equal},
       {op::not_equal_scalar, {"_NotEqualScalar"}}});
  add({"1 where the first operand is greater, else 0.",
       [](Value x, Value y) { return x > y; },
       {op::elemwise_greater, {"_Greater"}},
       {op::broadcast_greater},
       {op::greater_scalar, {"_GreaterScalar"}}});
  add({"1 where the first operand is greater or equal, else 0.",
       [](Value x, Value y) { return x >= y; },
       {op::elemwise_greater_equal, {"_Greater_Equal"}},
       {op::broadcast_greater_equal},
       {op::greater_equal_scalar, {"_GreaterEqualScalar"}}});
  add({"1 where the first operand is less, else 0.",
       [](Value x, Value y) { return x < y; },
       {op::elemwise_lesser, {"_Lesser"}},
       {op::broadcast_lesser},
       {op::lesser_scalar, {"_LesserScalar"}}});
  add({"1 where the first operand is less or equal, else 0.",
       [](Value x, Value y) { return x <= y; },
       {op::elemwise_lesser_equal, {"_Lesser_Equal"}},
       {op::broadcast_lesser_equal},
       {op::lesser_equal_scalar, {"_LesserEqualScalar"}}});
}

void infer_cast(const op::Cast& p, Types& t) { t.unify(t.output(), p.dtype); }

Values lower_clip(const op::Clip& /*p*/, Inputs& in) {
  const Value low = in.scalar(&op::Clip::a_min, in[0].dtype());
  return {minimum(maximum(in[0], low), in.scalar(&op::Clip::a_max, in[0].dtype()))};
}

Values lower_add_n(const op::InputCount& /*p*/, Inputs& in) {
  Value total = widened(in[0]);
  for (int i = 1; i < in.size(); ++i) total = total + widened(in[i]);
  return {cast(total, in[0].dtype())};
}

// A vector of conditions picks whole rows.
void infer_where(Shapes& s) {
  s.equate(1, 2);
  s.equate(1, s.output());
  s.equate(1, 2);
  if (s[0].rank() == 1 && s[1].rank() > 1) s.unify(0, {s[1][0]});
  if (s[0].rank() > 1 || s[1].rank() == 1) s.equate(0, 1);
}

void where_types(Types& t) { t.equate({1, 2, t.output()}); }

Values lower_where(const NoOptions& /*p*/, Inputs& in) {
  const Value condition = in[0].rank() == 1 ? along_axis(in[0], 0, in[1].rank()) : in[0];
  return {where(not_equal(condition, 0), in[1], in[2])};
}

}  // namespace

void add_elementwise_ops(Registry& ops) {
  add_unary_ops(ops);
  add_arithmetic_ops(ops);
  add_comparison_ops(ops);
  ops.add(op::cast,
          {.aliases = {"cast"},
           .doc = "Converts to another dtype.",
           .params = {required(&op::Cast::dtype, "dtype", "The result's dtype.")},
           .infer = same_shapes,
           .types = infer_cast,
           .lower = [](const op::Cast& p, Inputs& in) { return Values{cast(in[0], p.dtype)}; }});
  ops.add(op::clip,
          {.doc = "Limits each element to a range.",
           .params = {required(&op::Clip::a_min, "a_min", "The lower limit.").at_launch(),
                      required(&op::Clip::a_max, "a_max", "The upper limit.").at_launch()},
           .infer = same_shapes,
           .lower = lower_clip});
  ops.add(op::add_n,
          {.aliases = {"ElementWiseSum"},
           .doc = "The sum of any number of inputs.",
           .inputs = {"args"},
           .count_param = "num_args",
           .params = {required(&op::InputCount::num_args, "num_args", "The number of inputs.")},
           .infer = same_shapes,
           .lower = lower_add_n});
  ops.add(op::where, {.doc = "Takes x where the condition is not zero, and y elsewhere.",
                      .inputs = {"condition", "x", "y"},
                      .infer = infer_where,
                      .types = where_types,
                      .lower = lower_where});
  ops.add(op::copy_to,
          {.aliases = {"_npi_copyto"},
           .doc = "A copy, converted to the dtype of the output array if there is one.",
           .infer = same_shapes,
           .types =
               [](Types& t) {
                 if (t[t.output()] == DType::kUnknown) t.unify(t.output(), t[0]);
               },
           .lower = [](Inputs& in) { return in[0]; }});
}

}  // namespace emmex::ops
