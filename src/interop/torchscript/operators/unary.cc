// Elementwise functions of one tensor, and activations.

#include <cmath>
#include <numbers>

#include "base/element.h"
#include "emmex/ops/activation.h"
#include "emmex/ops/numpy_elementwise.h"
#include "emmex/ops/softmax.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/operators/operator.h"

namespace emmex::torchscript {
namespace {

namespace np = op::np;

Proxy real_input(In in) { return cast(in[0], floating(in[0].dtype())); }

Proxy floating_input(In in) {
  if (!is_floating(in[0].dtype()))
    fail(ErrorKind::kType, "this needs floats, not {}", in[0].dtype());
  return in[0];
}

Proxy exceeds(const Proxy& x, const IValue& number) {
  return combine(np::greater, x, number_like(x, number));
}
Proxy hard_sigmoid(const Proxy& x) { return clamp(x + 3, 0, 6) / 6; }
Proxy soft_relu(const Proxy& x) { return apply(op::activation, {x}, {op::ActType::kSoftrelu}); }

Proxy gelu(In in) {
  const Proxy x = floating_input(in);
  if (in.string(1) == "none") return apply(op::leaky_relu, {x}, {op::LeakyType::kGelu});
  if (in.string(1) != "tanh") fail("approximate must be \"none\" or \"tanh\"");
  const Proxy inner = (x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi);
  return x * 0.5 * (apply(op::tanh, {inner}) + 1);
}

Proxy elu(const Proxy& x, double alpha, double input_scale) {
  const Proxy negative =
      apply(op::expm1, {combine(op::broadcast_minimum, x, number_like(x, 0.0)) * input_scale});
  return where(exceeds(x, 0.0), x, negative * alpha);
}

Proxy softplus(In in) {
  const Proxy scaled = floating_input(in) * in.real(1);
  return where(exceeds(scaled, in.value(2)), in[0], soft_relu(scaled) / in.real(1));
}

Proxy prelu(In in) {
  const Proxy x = floating_input(in);
  const Shape ones = Shape::filled(x.rank(), 1);
  const Proxy slope = reshape(in[1], x.rank() > 1 ? ones.with(1, in[1].shape().size()) : ones);
  return where(exceeds(x, 0.0), x, x * slope);
}

Proxy gated(In in) {
  const int axis = in.axis(1, in[0].rank());
  if (in[0].rank() == 0 || in[0].shape()[axis] % 2 != 0)
    fail("axis {} of shape {} must have an even dimension", axis, in[0].shape());
  const std::int64_t half = in[0].shape()[axis] / 2;
  return slice(floating_input(in), axis, 0, half) *
         apply(op::sigmoid, {slice(in[0], axis, half, half)});
}

Proxy normalized_exponentials(op::Function<op::Softmax> function, In in) {
  const Proxy x = in.has(2) ? cast(in[0], dtype_of_code(in.integer(2))) : floating_input(in);
  const Proxy rows = x.rank() == 0 ? reshape(x, {1}) : x;
  return reshape(apply(function, {rows}, {.axis = in.axis(1, x.rank())}), x.shape());
}

Proxy rounded(In in) {
  if (!is_floating(in[0].dtype())) return in[0];
  return apply(np::around, {in[0]}, {in.integer(1)});
}

Proxy finite_numbers(In in) {
  if (!is_floating(in[0].dtype())) return in[0];
  return apply(np::nan_to_num, {in[0]},
               {.nan = in.has(1) ? in.real(1) : 0,
                .posinf = in.has(2) ? in.real(2) : highest_of(in[0].dtype()),
                .neginf = in.has(3) ? in.real(3) : lowest_of(in[0].dtype())});
}

// The mask has size 1 on the axes from `first_shared_axis` on.
IValue dropped(In in, int first_shared_axis) {
  if (!(in.real(1) >= 0 && in.real(1) <= 1)) fail("p is {}, but must be from 0 to 1", in.real(1));
  if (!in.flag(2) || in.real(1) == 0) return in.value(0);
  const Proxy x = floating_input(in);
  if (first_shared_axis >= x.rank()) return dropout(x, in.real(1));
  const Shape mask = x.shape()
                         .axes(0, first_shared_axis)
                         .followed_by(Shape::filled(x.rank() - first_shared_axis, 1));
  return x * dropout(filled(mask, 1.0, x.dtype()), in.real(1));
}

void add_functions(Table& table) {
  using NamedFunction = std::pair<const char*, op::Function<>>;
  const NamedFunction of_reals[] = {
      {"exp", op::exp},        {"expm1", op::expm1},   {"log", op::log},
      {"log1p", op::log1p},    {"log2", op::log2},     {"log10", op::log10},
      {"sqrt", op::sqrt},      {"rsqrt", op::rsqrt},   {"reciprocal", op::reciprocal},
      {"sin", op::sin},        {"cos", op::cos},       {"tan", op::tan},
      {"asin", op::arcsin},    {"acos", op::arccos},   {"atan", op::arctan},
      {"sinh", op::sinh},      {"cosh", op::cosh},     {"tanh", op::tanh},
      {"asinh", op::arcsinh},  {"acosh", op::arccosh}, {"atanh", op::arctanh},
      {"erf", op::erf},        {"erfinv", op::erfinv}, {"lgamma", op::gammaln},
      {"sigmoid", op::sigmoid}};
  for (const auto& [name, function] : of_reals) {
    table.add_handler(text("{}(Tensor self)", name),
                      [of = function](In in) -> IValue { return apply(of, {real_input(in)}); });
    table.add_in_place(name);
  }
  const NamedFunction of_any[] = {
      {"abs", op::abs},       {"neg", op::negative},       {"sign", op::sign},
      {"square", op::square}, {"floor", op::floor},        {"ceil", op::ceil},
      {"trunc", op::trunc},   {"relu", op::relu},          {"isnan", np::is_nan},
      {"isinf", np::is_inf},  {"isfinite", np::is_finite}, {"logical_not", np::logical_not}};
  for (const auto& [name, function] : of_any) {
    table.add_handler(text("{}(Tensor self)", name),
                      [of = function](In in) -> IValue { return apply(of, {in[0]}); });
  }
  table.add("bitwise_not(Tensor self)", [](In in) {
    return apply(in[0].dtype() == DType::kBool ? np::logical_not : np::bitwise_not, {in[0]});
  });
  table.add("round(Tensor self, int decimals=0)", rounded);
  table.add("frac(Tensor self)",
            [](In in) { return floating_input(in) - apply(op::trunc, {in[0]}); });
  table.add("nan_to_num(Tensor self, float? nan=None, float? posinf=None, float? neginf=None)",
            finite_numbers);
  table.add_in_place("abs neg sign square floor ceil trunc relu round frac nan_to_num logical_not");
}

void add_activations(Table& table) {
  table.add("gelu(Tensor self, str approximate='none')", gelu);
  table.add("relu6(Tensor self)", [](In in) { return clamp(in[0], 0, 6); });
  table.add("hardtanh(Tensor self, float min_val=-1, float max_val=1)",
            [](In in) { return clamp(in[0], in.real(1), in.real(2)); });
  table.add("hardsigmoid(Tensor self)", [](In in) { return hard_sigmoid(floating_input(in)); });
  table.add("hardswish(Tensor self)",
            [](In in) { return in[0] * hard_sigmoid(floating_input(in)); });
  table.add("silu(Tensor self)",
            [](In in) { return in[0] * apply(op::sigmoid, {floating_input(in)}); });
  table.add("mish(Tensor self)", [](In in) {
    return apply(op::activation, {floating_input(in)}, {op::ActType::kMish});
  });
  table.add("log_sigmoid(Tensor self)",
            [](In in) { return soft_relu(floating_input(in) * -1) * -1; });
  table.add("leaky_relu(Tensor self, float negative_slope=0.01)", [](In in) {
    return apply(op::leaky_relu, {floating_input(in)}, {.slope = in.real(1)});
  });
  table.add("elu(Tensor self, float alpha=1, float scale=1, float input_scale=1)",
            [](In in) { return elu(floating_input(in), in.real(1), in.real(3)) * in.real(2); });
  table.add("celu(Tensor self, float alpha=1)",
            [](In in) { return elu(floating_input(in), in.real(1), 1 / in.real(1)); });
  table.add("selu(Tensor self)", [](In in) {
    return apply(op::leaky_relu, {floating_input(in)}, {op::LeakyType::kSelu});
  });
  table.add("threshold(Tensor self, Scalar threshold, Scalar value)", [](In in) {
    return where(combine(np::less_equal, in[0], number_like(in[0], in.value(1))),
                 number_like(in[0], in.value(2)), in[0]);
  });
  table.add("softplus(Tensor self, float beta=1, float threshold=20)", softplus);
  table.add("prelu(Tensor self, Tensor weight)", prelu);
  table.add("glu(Tensor self, int dim=-1)", gated);
  table.add("softmax(Tensor self, int dim, int? dtype=None)",
            [](In in) { return normalized_exponentials(op::softmax, in); });
  table.add("log_softmax(Tensor self, int dim, int? dtype=None)",
            [](In in) { return normalized_exponentials(op::log_softmax, in); });
  table.add("dropout(Tensor self, float p, bool train)",
            [](In in) { return dropped(in, in[0].rank()); });
  table.add("feature_dropout(Tensor self, float p, bool train)",
            [](In in) { return dropped(in, 2); });
  table.mark_compound("gelu hardsigmoid hardswish silu mish elu celu softplus glu");
  table.add_in_place(
      "gelu relu6 hardtanh hardsigmoid hardswish silu mish leaky_relu elu celu selu threshold "
      "dropout feature_dropout");
  table.mark_row_major("softmax log_softmax");
}

}  // namespace

void add_unary_operators(Table& table) {
  add_functions(table);
  add_activations(table);
}

}  // namespace emmex::torchscript
