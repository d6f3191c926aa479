#include "ops/binary_forms.h"

#include <algorithm>
#include <cmath>

#include "base/numpy_mode.h"

namespace emmex::ops {
namespace {

using op::NoOptions;
using op::Scalar;

bool returns_flags(Domain domain) { return domain >= Domain::kComparison; }

DType result_dtype(Domain domain, DType operands) {
  if (domain == Domain::kInteger && is_floating(operands))
    fail(ErrorKind::kType, "the operands must hold integers, not {}", operands);
  if (returns_flags(domain)) return DType::kBool;
  return domain == Domain::kReal ? as_floating(operands) : operands;
}

// An operand of unknown dtype is assumed to have the other's.
void numpy_types(Domain domain, Types& t) {
  if (t[0] == DType::kUnknown || t[1] == DType::kUnknown) {
    t.equate(domain == Domain::kArithmetic ? ir::Axes{0, 1, 2} : ir::Axes{0, 1});
  }
  if (t[0] != DType::kUnknown) t.unify(t.output(), result_dtype(domain, promoted(t[0], t[1])));
}

// A comparison of unlike dtypes must not round either operand.
Value numpy_result(Binary function, Domain domain, const Inputs& in) {
  DType dtype = returns_flags(domain) ? promoted(in[0].dtype(), in[1].dtype()) : in.output_dtype();
  if (returns_flags(domain) && is_floating(in[0].dtype()) != is_floating(in[1].dtype()))
    dtype = DType::kFloat64;
  if (is_floating(dtype) && size_of(dtype) == 2) dtype = DType::kFloat32;
  return function(cast(in[0], dtype), cast(in[1], dtype));
}

void add_tensor_form(Registry& ops, const Formula& formula, const BinaryName& spelling) {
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

void scalar_types(const Scalar& p, Domain domain, bool is_numpy, Types& t) {
  if (t[0] == DType::kUnknown) {
    if (domain == Domain::kArithmetic) same_types(t);
    return;
  }
  const bool is_real = is_numpy && (is_fraction(p.scalar) || std::isinf(p.scalar));
  DType dtype = t[0];
  if (domain == Domain::kArithmetic && dtype == DType::kBool) dtype = DType::kInt64;
  if (domain == Domain::kArithmetic && (is_real || !p.is_int)) dtype = with_fraction(t, 0);
  if (domain == Domain::kInteger && is_real) dtype = DType::kFloat64;
  t.unify(t.output(), result_dtype(domain, dtype));
}

Value with_scalar(Binary function, bool is_first, Inputs& in, DType dtype) {
  const Value x = cast(in[0], dtype);
  const Value number = in.scalar(&Scalar::scalar, dtype);
  return is_first ? function(number, x) : function(x, number);
}

// Compares in float64, so that no integer equals 0.5. Ties of 64-bit integers are compared exactly.
Value compared_with_scalar(Binary function, bool is_first, double scalar, Inputs& in) {
  const DType dtype = in[0].dtype();
  if (is_floating(dtype) ||
      (dtype == DType::kInt64 && !is_fraction(scalar) && std::abs(scalar) < 0x1p63))
    return with_scalar(function, is_first, in, dtype);
  const Value result = with_scalar(function, is_first, in, DType::kFloat64);
  if (size_of(dtype) < 8) return result;
  const Binary are_equal = [](Value x, Value y) { return ir::equal(x, y); };
  return where(with_scalar(are_equal, false, in, DType::kFloat64),
               with_scalar(function, is_first, in, dtype), result);
}

void add_scalar_form(Registry& ops, const Formula& formula, const BinaryName& spelling) {
  const bool is_first =
      spelling.form == Form::kScalarFirst || spelling.form == Form::kNumpyScalarFirst;
  const bool is_numpy = spelling.form >= Form::kNumpyScalar;
  // Such an operator serves both `mx.nd` and `mx.np`, so only the mode tells them apart.
  const bool has_numpy_alias = std::ranges::any_of(
      spelling.aliases, [](const std::string& alias) { return alias.starts_with("_npi_"); });
  const Domain domain = is_numpy ? formula.domain : Domain::kArithmetic;
  const auto types = [=](const Scalar& p, Types& t) {
    scalar_types(p, domain, is_numpy || (has_numpy_alias && has_numpy_shapes()), t);
  };
  const auto lower = [=, function = formula.function, own_domain = formula.domain](const Scalar& p,
                                                                                   Inputs& in) {
    if (own_domain == Domain::kLogical &&
        !(is_floating(in[0].dtype()) && may_round_to_zero(p.scalar))) {
      // The functions are symmetric, and a constant first operand folds away.
      const Value flag = constant(in.graph(), {DType::kBool, in[0].shape()}, p.scalar != 0);
      return function(flag, in[0]);
    }
    return returns_flags(own_domain) ? compared_with_scalar(function, is_first, p.scalar, in)
                                     : with_scalar(function, is_first, in, in.output_dtype());
  };
  ops.add(op::Function<Scalar>(spelling.name),
          {.aliases = spelling.aliases,
           .doc = formula.doc,
           .params = {param(&Scalar::scalar, "scalar",
                            is_first ? "The first operand." : "The second operand.")
                          .at_launch(),
                      param(&Scalar::is_int, "is_int",
                            "If not set, an array of integers returns float64.")},
           .infer = same_shapes,
           .types = types,
           .lower = lower});
}

}  // namespace

void add_binary(Registry& ops, const Formula& formula, const std::vector<BinaryName>& spellings) {
  for (const BinaryName& spelling : spellings)
    (spelling.form >= Form::kScalar ? add_scalar_form : add_tensor_form)(ops, formula, spelling);
}

}  // namespace emmex::ops
