// Elementwise functions of several tensors and numbers.

#include "emmex/ops/numpy_elementwise.h"
#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/operators/operator.h"

namespace emmex::torchscript {
namespace {

namespace np = op::np;

IValues pair_of(In in) { return {in.value(0), in.value(1)}; }

Proxy combined(op::Function<> function, const IValues& operands, DType dtype = DType::kUnknown) {
  const Proxies proxies = operands_of(operands, dtype);
  return combine(function, proxies[0], proxies[1]);
}

// The int that a tensor of rank 0 holds, where asking costs nothing and changes no gradient.
std::optional<IValue> int_in(const IValue& operand) {
  if (operand.is_number())
    return operand.is<std::int64_t>() ? std::optional(operand) : std::nullopt;
  const Proxy x = proxy_of(operand);
  if (x.rank() > 0 || x.dtype() != DType::kInt64) return std::nullopt;
  if (!x.slot().number && (x.slot().array.is_none() || !x.slot().is_borrowed)) return std::nullopt;
  return item_of(x);
}

// Traced code computes sizes in tensors. Fold them on the host, so that reading one needn't sync.
std::optional<Proxy> on_host(std::string_view op, const IValues& operands) {
  const auto is_known = [](const IValue& x) { return x.is_tensor() && proxy_of(x).slot().number; };
  if (!is_known(operands[0]) && !is_known(operands[1])) return std::nullopt;
  const std::optional<IValue> a = int_in(operands[0]);
  const std::optional<IValue> b = int_in(operands[1]);
  if (!a || !b) return std::nullopt;
  if (op != "trunc") return proxy_of(call_operator("NumToTensor", {call_operator(op, {*a, *b})}));
  return a->dim() >= 0 && b->dim() > 0 ? on_host("floordiv", operands) : std::nullopt;
}

bool has_float_and_number(const IValues& operands) {
  return operands[0].is_tensor() && operands[1].is_number() && !operands[1].is<DimPointer>() &&
         is_floating(proxy_of(operands[0]).dtype());
}

Proxy product(const IValues& operands) {
  if (const std::optional<Proxy> known = on_host("mul", operands)) return *known;
  if (has_float_and_number(operands)) return proxy_of(operands[0]) * operands[1].real();
  if (has_float_and_number({operands[1], operands[0]}))
    return proxy_of(operands[1]) * operands[0].real();
  return combined(
      common_dtype(operands) == DType::kBool ? op::broadcast_minimum : op::broadcast_mul, operands);
}

// a + alpha * b, or a - alpha * b.
Proxy sum_of(const IValue& a, const IValue& b, const IValue& alpha, bool subtracts) {
  const DType dtype = common_dtype({a, b});
  if (alpha.is<double>() && !is_floating(dtype))
    fail(ErrorKind::kType, "alpha must be an int for tensors of {}", dtype);
  if (alpha.real() != 1) {
    const Proxies proxies = operands_of({a, b}, dtype);
    return sum_of(proxies[0], product({proxies[1], alpha}), std::int64_t{1}, subtracts);
  }
  if (const std::optional<Proxy> known = on_host(subtracts ? "sub" : "add", {a, b})) return *known;
  if (has_float_and_number({a, b})) return proxy_of(a) + (subtracts ? -b.real() : b.real());
  if (dtype != DType::kBool)
    return combined(subtracts ? op::broadcast_sub : op::broadcast_add, {a, b});
  if (subtracts) fail(ErrorKind::kType, "bool tensors can't be subtracted");
  return combined(op::broadcast_maximum, {a, b});
}

Proxy true_quotient(const IValues& operands) {
  if (has_float_and_number(operands)) return proxy_of(operands[0]) / operands[1].real();
  return combined(op::broadcast_div, operands, floating(common_dtype(operands)));
}

void check_divisor(const IValues& operands) {
  if (operands[1].is_number() && operands[1].real() == 0 && !is_floating(common_dtype(operands)))
    fail(ErrorKind::kValue, "division by zero");
}

Proxy floor_quotient(const IValues& operands) {
  check_divisor(operands);
  if (const std::optional<Proxy> known = on_host("floordiv", operands)) return *known;
  const Proxies x = operands_of(operands);
  Proxy exact = (x[0] - combine(op::broadcast_mod, x[0], x[1])) / x[1];
  if (!is_floating(exact.dtype())) return exact;
  return where(apply(np::is_finite, {exact}), apply(op::round, {exact}), x[0] / x[1]);
}

Proxy truncated_quotient(const IValues& operands) {
  check_divisor(operands);
  if (const std::optional<Proxy> known = on_host("trunc", operands)) return *known;
  const Proxy quotient = combined(op::broadcast_div, operands);
  return is_floating(quotient.dtype()) ? apply(op::trunc, {quotient}) : quotient;
}

Proxy divided(In in) {
  const IValues operands = pair_of(in);
  if (!in.has(2)) {
    const bool truncates = in.is_older_than(4) && !is_floating(common_dtype(operands));
    return truncates ? truncated_quotient(operands) : true_quotient(operands);
  }
  if (in.string(2) != "floor" && in.string(2) != "trunc")
    fail("rounding_mode must be \"floor\", \"trunc\" or None");
  return in.string(2) == "floor" ? floor_quotient(operands) : truncated_quotient(operands);
}

Proxy remainder(In in) {
  check_divisor(pair_of(in));
  const std::optional<Proxy> known = on_host("remainder", pair_of(in));
  return known ? *known : combined(op::broadcast_mod, pair_of(in));
}

// With the dividend's sign.
Proxy truncated_remainder(In in) {
  check_divisor(pair_of(in));
  const Proxies x = operands_of(pair_of(in));
  return apply(op::sign, {x[0]}) *
         combine(op::broadcast_mod, apply(op::abs, {x[0]}), apply(op::abs, {x[1]}));
}

Proxy power(In in) {
  if (in.value(0).is_tensor() && in.value(1).is_number()) {
    const Proxy x = cast(in[0], common_dtype(pair_of(in)));
    if (in.real(1) < 0 && !is_floating(x.dtype())) fail("an integer has no negative power");
    if (in.real(1) == 2) return x * x;
    if (in.real(1) == 3) return x * x * x;
    if (in.real(1) == 0.5) return apply(op::sqrt, {x});
  }
  return combined(op::broadcast_power, pair_of(in));
}

Proxy clamped(const IValue& x, const IValue& low, const IValue& high) {
  if (low.is_none() && high.is_none()) fail("min and max must not both be None");
  if (low.is_number() && high.is_number() && is_floating(proxy_of(x).dtype()) &&
      low.real() <= high.real())
    return clamp(proxy_of(x), low.real(), high.real());
  const IValue raised = low.is_none() ? x : combined(op::broadcast_maximum, {x, low});
  return high.is_none() ? proxy_of(raised) : combined(op::broadcast_minimum, {raised, high});
}

Proxy chosen(const Proxy& condition, const Proxies& choices) {
  if (condition.dtype() != DType::kBool && condition.dtype() != DType::kUint8)
    fail(ErrorKind::kType, "the mask must be of bool, not {}", condition.dtype());
  return where(condition, choices[0], choices[1]);
}

// Whether a sum, product or quotient is more than one step on two tensors of one dtype.
bool has_scalar_or_option(In in) {
  if (!in.value(0).is_tensor() || !in.value(1).is_tensor()) return true;
  return in[0].dtype() != in[1].dtype() ||
         (in.has(2) && !(in.value(2).is_number() && in.real(2) == 1));
}

void add_comparisons(Table& table) {
  const std::pair<const char*, op::Function<>> comparisons[] = {
      {"eq", np::equal},      {"ne", np::not_equal}, {"lt", np::less},
      {"le", np::less_equal}, {"gt", np::greater},   {"ge", np::greater_equal}};
  for (const auto& [name, function] : comparisons) {
    table.add_handler(text("{}(Operand self, Operand other)", name),
                      [of = function](In in) -> IValue { return combined(of, pair_of(in)); });
  }
  table.add("eq(Any a, Any b)", [](In in) { return are_equal(in.value(0), in.value(1)); });
  table.add("ne(Any a, Any b)", [](In in) { return !are_equal(in.value(0), in.value(1)); });
  table.add("equal(Tensor self, Tensor other)", [](In in) {
    return in[0].shape() == in[1].shape() &&
           is_true(call_operator("all", {combined(np::equal, pair_of(in))}));
  });
}

void add_logic(Table& table) {
  const struct {
    const char* name;
    op::Function<> on_bits;
    op::Function<> on_bools;
  } functions[] = {{"and", np::bitwise_and, op::broadcast_minimum},
                   {"or", np::bitwise_or, op::broadcast_maximum},
                   {"xor", np::bitwise_xor, np::not_equal}};
  for (const auto& function : functions) {
    table.add_handler(text("__{0}__|bitwise_{0}(Operand self, Operand other)", function.name),
                      [function](In in) -> IValue {
                        const bool are_bools = common_dtype(pair_of(in)) == DType::kBool;
                        return combined(are_bools ? function.on_bools : function.on_bits,
                                        pair_of(in));
                      });
    table.add_handler(text("logical_{}(Tensor self, Tensor other)", function.name),
                      [function](In in) -> IValue {
                        return combined(function.on_bools, pair_of(in), DType::kBool);
                      });
    table.add_handler(
        text("__i{}__(Tensor self, Operand other)", function.name), [function](In in) {
          write_result(in.tensor(0),
                       proxy_of(call_operator(text("__{}__", function.name), pair_of(in))));
          return in.value(0);
        });
  }
}

}  // namespace

void add_arithmetic_operators(Table& table) {
  table.add("add(Operand self, Operand other, Scalar alpha=1)",
            [](In in) { return sum_of(in.value(0), in.value(1), in.value(2), false); });
  table.add("sub|subtract(Operand self, Operand other, Scalar alpha=1)",
            [](In in) { return sum_of(in.value(0), in.value(1), in.value(2), true); });
  table.add("rsub(Tensor self, Operand other, Scalar alpha=1)",
            [](In in) { return sum_of(in.value(1), in.value(0), in.value(2), true); });
  table.add("mul|multiply(Operand self, Operand other)",
            [](In in) { return product(pair_of(in)); });
  table.add("div|divide(Operand self, Operand other, str? rounding_mode=None)", divided);
  table.add("true_divide(Operand self, Operand other)",
            [](In in) { return true_quotient(pair_of(in)); });
  table.add("floor_divide|floordiv(Operand self, Operand other)",
            [](In in) { return floor_quotient(pair_of(in)); });
  table.add("remainder(Operand self, Operand other)", remainder);
  table.add("fmod(Tensor self, Operand other)", truncated_remainder);
  table.add("pow(Operand self, Operand exponent)", power);
  table.add("atan2(Tensor self, Tensor other)", [](In in) {
    return combined(np::arctan2, pair_of(in), floating(common_dtype(pair_of(in))));
  });
  table.add("hypot(Tensor self, Tensor other)", [](In in) {
    return combined(op::broadcast_hypot, pair_of(in), floating(common_dtype(pair_of(in))));
  });
  table.add("maximum|max(Tensor self, Tensor other)",
            [](In in) { return combined(op::broadcast_maximum, pair_of(in)); });
  table.add("minimum|min(Tensor self, Tensor other)",
            [](In in) { return combined(op::broadcast_minimum, pair_of(in)); });
  table.add("clamp|clip(Tensor self, Operand? min=None, Operand? max=None)",
            [](In in) { return clamped(in.value(0), in.value(1), in.value(2)); });
  table.add("clamp_min(Tensor self, Operand min)",
            [](In in) { return clamped(in.value(0), in.value(1), {}); });
  table.add("clamp_max(Tensor self, Operand max)",
            [](In in) { return clamped(in.value(0), {}, in.value(1)); });
  table.add("where(Tensor condition, Operand self, Operand other)",
            [](In in) { return chosen(in[0], operands_of({in.value(1), in.value(2)})); });
  table.add("masked_fill(Tensor self, Tensor mask, Operand value)", [](In in) {
    return chosen(in[1], operands_of({in.value(2), in.value(0)}, in[0].dtype()));
  });
  table.add("lerp(Tensor self, Tensor end, Operand weight)", [](In in) {
    const Proxies x = operands_of({in.value(0), in.value(1), in.value(2)}, in[0].dtype());
    return x[0] + (x[1] - x[0]) * x[2];
  });
  table.add("addcmul(Tensor self, Tensor tensor1, Tensor tensor2, Scalar value=1)", [](In in) {
    return sum_of(in.value(0), product({in.value(1), in.value(2)}), in.value(3), false);
  });
  table.add("addcdiv(Tensor self, Tensor tensor1, Tensor tensor2, Scalar value=1)", [](In in) {
    return sum_of(in.value(0), true_quotient({in.value(1), in.value(2)}), in.value(3), false);
  });
  table.mark_compound("add sub subtract rsub mul multiply div divide true_divide",
                      has_scalar_or_option);
  table.mark_compound("floor_divide floordiv remainder fmod pow lerp addcmul addcdiv");
  table.add_in_place(
      "add sub mul div floor_divide remainder fmod pow clamp clip clamp_min clamp_max masked_fill "
      "lerp addcmul addcdiv");
  table.mark_row_major("masked_fill");
  add_comparisons(table);
  add_logic(table);
}

}  // namespace emmex::torchscript
