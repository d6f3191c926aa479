// Functions of each element of one array.

#include <cmath>
#include <limits>
#include <numbers>

#include "base/generation.h"
#include "emmex/ops/numpy_elementwise.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using enum ir::Opcode;
using op::NoOptions;
using Unary = Value (*)(Value);

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Spelling {
  op::Function<> function;
  Names aliases{};
  const char* input = "data";
  /// Whether integer inputs have floating-point results in MXNet 2.0.
  bool is_real = false;
};

// MXNet lists these under mx.nd.sparse too.
Spelling sparse(op::Function<> function, Names aliases = {}) {
  aliases.push_back(text("_sparse_{}", function.op()));
  return {function, std::move(aliases)};
}

Spelling numpy(op::Function<> function, Names aliases = {}) {
  return {function, std::move(aliases), "x"};
}

Spelling real(op::Function<> function) { return {function, {}, "x", true}; }

void real_types(Types& t) {
  if (!follows_mxnet_2()) return same_types(t);
  const bool is_byte = t[0] != DType::kUnknown && size_of(t[0]) == 1;
  t.unify(t.output(), is_byte ? DType::kFloat16 : as_floating(t[0]));
}

Value operand_of(const Inputs& in) {
  return widened(is_floating(in.output_dtype()) ? cast(in[0], in.output_dtype()) : in[0]);
}

void add_unary(Registry& ops, const std::vector<Spelling>& spellings, std::string_view doc,
               Unary formula, void (*types)(Types&) = same_types) {
  for (const Spelling& spelling : spellings) {
    ops.add(spelling.function,
            {.aliases = spelling.aliases,
             .doc = doc,
             .inputs = {spelling.input},
             .infer = same_shapes,
             .types = spelling.is_real ? real_types : types,
             .lower = [=](const NoOptions&, Inputs& in) { return formula(operand_of(in)); }});
  }
}

template <ir::Opcode kOp>
Value mapped(Value x) {
  return ir::map(kOp, {x});
}

Value halves_down(Value x) {
  return is_floating(x.dtype()) ? where(x - floor(x) <= 0.5, floor(x), ceil(x)) : x;
}

Value with_plain_gradient(Value result, Value x) {
  return with_gradient(result, {x}, [](const Values&, Value, Value grad) { return Values{grad}; });
}

Value bitwise_not(Value x) {
  if (is_floating(x.dtype())) fail(ErrorKind::kType, "x must hold integers or bools");
  return x.dtype() == DType::kBool ? ir::equal(x, 0) : -x - 1;
}

// No integer is infinite or NaN, so none has to be read.
Value floats_or_zeros(Value x) {
  return is_floating(x.dtype()) ? widened(x) : constant(x.graph(), {DType::kFloat32, x.shape()}, 0);
}

void flag_type(Types& t) {
  if (t[t.output()] != DType::kUnknown && t[t.output()] != DType::kBool)
    fail(ErrorKind::kType, "the output is {}, but must be bool", t[t.output()]);
  t.unify(t.output(), DType::kBool);
}

void add_algebra(Registry& ops) {
  add_unary(ops, {sparse(op::negative), numpy(np::negative)}, "Changes each element's sign.",
            mapped<kNegate>);
  add_unary(ops, {sparse(op::abs), numpy(np::absolute, {"_npi_abs"})}, "The absolute value.",
            ir::abs);
  add_unary(ops, {sparse(op::sign), numpy(np::sign)}, "-1, 0 or 1, by each element's sign.",
            ir::sign);
  add_unary(ops, {sparse(op::square), numpy(np::square)}, "Each element times itself.", ir::square);
  add_unary(ops, {sparse(op::sqrt), real(np::sqrt)}, "The square root.", ir::sqrt);
  add_unary(ops, {sparse(op::rsqrt)}, "One over the square root.",
            [](Value x) { return 1 / sqrt(as_real(x)); });
  add_unary(ops, {sparse(op::cbrt), real(np::cbrt)}, "The cube root.", mapped<kCbrt>);
  add_unary(ops, {{op::rcbrt}}, "One over the cube root.",
            [](Value x) { return 1 / mapped<kCbrt>(as_real(x)); });
  add_unary(ops, {{op::reciprocal}, numpy(np::reciprocal)}, "One over each element.",
            [](Value x) { return 1 / x; });
  add_unary(ops, {sparse(op::exp), real(np::exp)}, "e to the power of each element.", ir::exp);
  add_unary(ops, {sparse(op::expm1), real(np::expm1)}, "exp(x) - 1, precise near zero.", ir::expm1);
  add_unary(ops, {sparse(op::log), real(np::log)}, "The natural logarithm.", ir::log);
  add_unary(ops, {sparse(op::log1p), real(np::log1p)}, "log(1 + x), precise near zero.", ir::log1p);
  add_unary(ops, {sparse(op::log2), real(np::log2)}, "The logarithm to base 2.", mapped<kLog2>);
  add_unary(ops, {sparse(op::log10), real(np::log10)}, "The logarithm to base 10.", mapped<kLog10>);
  add_unary(ops, {{op::erf, {"_npx_erf"}}}, "The Gauss error function.", ir::erf);
  add_unary(ops, {{op::erfinv, {"_npx_erfinv"}}}, "The inverse of the error function.",
            mapped<kErfinv>);
  add_unary(ops, {sparse(op::gamma, {"_npx_gamma"})}, "The gamma function.", mapped<kGamma>);
  add_unary(ops, {sparse(op::np::digamma, {"_npx_digamma"})}, "The derivative of gammaln.",
            [](Value x) { return ir::map(kPolygamma, {as_real(x), 0}); });
  add_unary(ops, {sparse(op::gammaln, {"_npx_gammaln"})},
            "The logarithm of the gamma function's absolute value.", ir::log_gamma);
}

void add_trigonometry(Registry& ops) {
  using std::numbers::pi;
  add_unary(ops, {sparse(op::sin), real(np::sin)}, "The sine of an angle in radians.", ir::sin);
  add_unary(ops, {sparse(op::cos), real(np::cos)}, "The cosine of an angle in radians.", ir::cos);
  add_unary(ops, {sparse(op::tan), real(np::tan)}, "The tangent of an angle in radians.",
            mapped<kTan>);
  add_unary(ops, {sparse(op::arcsin), real(np::arcsin)}, "The inverse sine.", mapped<kAsin>);
  add_unary(ops, {sparse(op::arccos), real(np::arccos)}, "The inverse cosine.", mapped<kAcos>);
  add_unary(ops, {sparse(op::arctan), real(np::arctan)}, "The inverse tangent.", mapped<kAtan>);
  add_unary(ops, {sparse(op::sinh), real(np::sinh)}, "The hyperbolic sine.", mapped<kSinh>);
  add_unary(ops, {sparse(op::cosh), real(np::cosh)}, "The hyperbolic cosine.", mapped<kCosh>);
  add_unary(ops, {sparse(op::tanh), real(np::tanh)}, "The hyperbolic tangent.", ir::tanh);
  add_unary(ops, {sparse(op::arcsinh), real(np::arcsinh)}, "The inverse hyperbolic sine.",
            mapped<kAsinh>);
  add_unary(ops, {sparse(op::arccosh), real(np::arccosh)}, "The inverse hyperbolic cosine.",
            mapped<kAcosh>);
  add_unary(ops, {sparse(op::arctanh), real(np::arctanh)}, "The inverse hyperbolic tangent.",
            mapped<kAtanh>);
  add_unary(ops, {sparse(op::degrees), real(np::degrees)}, "Radians as degrees.",
            [](Value x) { return as_real(x) * (180 / pi); });
  add_unary(ops, {sparse(op::radians), real(np::radians)}, "Degrees as radians.",
            [](Value x) { return as_real(x) * (pi / 180); });
}

void add_rounding(Registry& ops) {
  add_unary(ops, {sparse(op::floor), numpy(np::floor)}, "Rounds down.", ir::floor);
  add_unary(ops, {sparse(op::ceil), numpy(np::ceil)}, "Rounds up.", ir::ceil);
  add_unary(ops, {sparse(op::trunc), sparse(op::fix), numpy(np::trunc), numpy(np::fix)},
            "Rounds towards zero.", ir::trunc);
  add_unary(ops, {sparse(op::round)}, "Rounds to the nearest integer, and halves away from zero.",
            ir::round);
  add_unary(ops, {sparse(op::rint), numpy(np::rint)},
            "Rounds to the nearest integer, and halves down.", halves_down);
  add_unary(ops, {sparse(op::round_ste)}, "Rounds, and passes the gradient on unchanged.",
            [](Value x) { return with_plain_gradient(ir::round(x), x); });
  add_unary(ops, {sparse(op::sign_ste)}, "The sign, with the gradient passed on unchanged.",
            [](Value x) { return with_plain_gradient(sign(x), x); });
}

void add_logic(Registry& ops) {
  const Unary is_zero = [](Value x) { return ir::equal(x, 0); };
  add_unary(ops, {{op::logical_not}}, "1 for zero, else 0.", is_zero);
  add_unary(ops, {numpy(np::logical_not)}, "Whether each element is zero.", is_zero, flag_type);
  add_unary(ops, {numpy(np::bitwise_not)}, "Inverts each bit.", bitwise_not);
  add_unary(
      ops, {numpy(np::is_nan)}, "Whether each element is NaN.",
      [](Value x) { return is_nan(floats_or_zeros(x)); }, flag_type);
  add_unary(
      ops, {numpy(np::is_finite)}, "Whether each element is finite.",
      [](Value x) { return is_finite(floats_or_zeros(x)); }, flag_type);
  add_unary(
      ops, {numpy(np::is_inf)}, "Whether each element is infinite.",
      [](Value x) { return ir::equal(abs(floats_or_zeros(x)), kInfinity); }, flag_type);
  add_unary(
      ops, {numpy(np::is_posinf)}, "Whether each element is plus infinity.",
      [](Value x) { return ir::equal(floats_or_zeros(x), kInfinity); }, flag_type);
  add_unary(
      ops, {numpy(np::is_neginf)}, "Whether each element is minus infinity.",
      [](Value x) { return ir::equal(floats_or_zeros(x), -kInfinity); }, flag_type);
}

}  // namespace

void add_unary_ops(Registry& ops) {
  add_algebra(ops);
  add_trigonometry(ops);
  add_rounding(ops);
  add_logic(ops);
  add_unary(ops, {sparse(op::relu), {np::relu}}, "max(x, 0).", ir::relu);
  add_unary(ops, {sparse(op::sigmoid), {np::sigmoid}}, "1 / (1 + exp(-x)).", ir::sigmoid);
  add_unary(ops, {{op::softsign}}, "x / (1 + |x|).", [](Value x) { return x / (1 + abs(x)); });
  add_unary(ops, {sparse(op::zeros_like)}, "Zeros of the input's shape and dtype.", ir::zeros_like);
  add_unary(ops, {{op::ones_like}}, "Ones of the input's shape and dtype.",
            [](Value x) { return full_like(x, 1); });
  add_unary(ops, {{op::identity, {"identity"}}}, "A copy of the input.", [](Value x) { return x; });
  add_unary(ops, {{op::block_grad, {"stop_gradient", "_sparse_stop_gradient"}}},
            "A copy through which no gradient flows.", ir::stop_gradient);
  add_unary(ops, {{op::div_sqrt_dim}}, "Divides by the square root of the last axis's size.",
            [](Value x) {
              return as_real(x) /
                     std::sqrt(static_cast<double>(x.shape()[checked_axis(-1, x.shape())]));
            });
}

}  // namespace emmex::ops
