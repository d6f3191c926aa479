// NumPy's reductions.

#include <algorithm>

#include "emmex/ops/numpy_reduction.h"
#include "nn/norms.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using enum ir::Reduction;
using np::Accumulation;
using np::Average;
using np::Extreme;
using np::Logical;
using np::Spread;

constexpr std::string_view kAxisDoc = "The axes to reduce; all by default.";
constexpr std::string_view kInitialDoc = "A number that counts as one more element.";

// As in NumPy, a scalar may be reduced along axis 0 or -1.
ir::Axes axes_of(const std::optional<Shape>& axis, const Shape& shape) {
  if (!axis) return ir::all_axes(shape.rank());
  if (shape.rank() == 0 && (*axis == Shape{0} || *axis == Shape{-1})) return {};
  return distinct_axes(*axis, shape);
}

ir::Axes axes_of(std::optional<std::int64_t> axis, const Shape& shape) {
  return axes_of(axis ? std::optional(Shape{*axis}) : std::nullopt, shape);
}

Shape without_axes(const Shape& shape, const ir::Axes& axes) {
  return ir::permuted(shape, ir::other_axes(shape.rank(), axes));
}

template <class P>
void infer_reduction(const P& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const ir::Axes axes = axes_of(p.axis, s[0]);
  for (int port = s.output(); port < s.port_count(); ++port) {
    s.unify(port, p.keepdims ? ir::reduced(s[0], axes) : without_axes(s[0], axes));
  }
}

template <bool kAll>
Value lower_logical(const Logical& p, Inputs& in) {
  const ir::Axes axes = axes_of(p.axis, in[0].shape());
  if (in[0].shape().is_empty())
    return constant(in.graph(), {DType::kBool, in.output_shape()}, kAll);
  const Value flags = cast(cast(in[0], DType::kBool), DType::kUint8);
  return reshape(reduce(kAll ? ir::Reduction::kMin : ir::Reduction::kMax, flags, axes),
                 in.output_shape()) > 0;
}

template <ir::Reduction kOp>
Value lower_extreme(const Extreme& p, Inputs& in) {
  if (p.initial && in[0].shape().count() == 0)
    return constant(in.graph(), {in[0].dtype(), in.output_shape()}, *p.initial);
  const Value y = reshape(reduce(kOp, in[0], axes_of(p.axis, in[0].shape())), in.output_shape());
  if (!p.initial) return y;
  return kOp == kMax ? maximum(y, *p.initial) : minimum(y, *p.initial);
}

template <class P>
void accumulated_type(const P& p, Types& t) {
  t.unify(t.output(), p.dtype.value_or(t[0] == DType::kBool ? DType::kInt64 : t[0]));
}

template <class P>
void averaged_type(const P& p, Types& t) {
  for (int port = t.output(); port < t.port_count(); ++port)
    t.unify(port, p.dtype.value_or(as_floating(t[0])));
}

// The data in a dtype that is as precise as its own and as the result's.
Value accumulating(const Inputs& in) {
  if (in.output_dtype() == DType::kFloat64) return cast(in[0], DType::kFloat64);
  return is_floating(in[0].dtype()) || is_floating(in.output_dtype()) ? as_real(in[0])
                                                                      : cast(in[0], DType::kInt64);
}

template <ir::Reduction kOp>
Value lower_accumulation(const Accumulation& p, Inputs& in) {
  const Value y =
      reshape(reduce(kOp, accumulating(in), axes_of(p.axis, in[0].shape())), in.output_shape());
  return kOp == kSum ? y + p.initial.value_or(0) : y * p.initial.value_or(1);
}

Value lower_mean(const Accumulation& p, Inputs& in) {
  if (p.initial) fail("a mean takes no initial value");
  const Value x = accumulating(in);
  const ir::Axes axes = axes_of(p.axis, x.shape());
  if (is_floating(x.dtype())) return reshape(mean(x, axes), in.output_shape());
  // As in NumPy, the sum of integers wraps in the dtype that was asked for.
  const Value total = as_real(cast(sum(x, axes), in.output_dtype()));
  return reshape(total / ir::count_along(x.shape(), axes), in.output_shape());
}

template <bool kRoot>
Values lower_spread(const Spread& p, Inputs& in) {
  const Value x = as_real(accumulating(in));
  const ir::Axes axes = axes_of(p.axis, x.shape());
  const double count =
      static_cast<double>(ir::permuted(x.shape(), axes).size()) - static_cast<double>(p.ddof);
  const Value average = mean(x, axes);
  const double divisor = std::max(count, 0.0);
  const Value spread = kRoot ? nn::l2_norm(x - average, axes, {.divisor = divisor})
                             : sum(square(x - average), axes) / divisor;
  return {reshape(spread, in.output_shape()), reshape(average, in.output_shape())};
}

Values lower_average(const Average& p, Inputs& in) {
  const Value x = as_real(in[0]);
  const ir::Axes axes = axes_of(p.axis, x.shape());
  Value weights = p.weighted ? as_real(in[1]) : full_like(x, 1);
  if (weights.shape() != x.shape()) {
    if (!p.axis || axes.size() != 1 || weights.shape() != Shape{x.dim(axes[0])}) {
      fail("weights {} must have the shape of data {}, or be a vector along the one axis",
           weights.shape(), x.shape());
    }
    weights = broadcast_to(along_axis(weights, axes[0], x.rank()), x.shape());
  }
  const Shape shape = without_axes(x.shape(), axes);
  const Value weight = reshape(sum(weights, axes), shape);
  return {reshape(sum(x * weights, axes), shape) / weight, weight};
}

void infer_cumsum(const np::Cumsum& p, Shapes& s) {
  if (s[0].has_rank()) s.unify(s.output(), p.axis && s[0].rank() > 0 ? s[0] : Shape{s[0].count()});
}

Value lower_cumsum(const np::Cumsum& p, Inputs& in) {
  // A sum of integers wraps around alike in any width that holds its result.
  const bool fits_int32 = !is_floating(in[0].dtype()) && in.output_dtype() == DType::kInt32;
  const DType whole = fits_int32 ? DType::kInt32 : DType::kInt64;
  const Value data = is_floating(in.output_dtype()) ? accumulating(in) : cast(in[0], whole);
  const Value x = p.axis && data.rank() > 0 ? data : flat(data);
  return running_sum(x, checked_axis(p.axis.value_or(0), x.shape()));
}

template <ir::Reduction kOp>
Value lower_arg_reduction(const np::ArgReduction& p, Inputs& in) {
  const Value x = p.axis && in[0].rank() > 0 ? in[0] : flat(in[0]);
  return reshape(ir::apply(ir::ArgReduce{kOp, checked_axis(p.axis.value_or(0), x.shape())}, {x}),
                 in.output_shape());
}

Value lower_constraint_check(const np::ConstraintCheck& p, Inputs& in) {
  const Value holds = all(in[0]);
  return provided(holds, holds, p.msg, ErrorKind::kValue);
}

void add_logical(Registry& ops, op::Function<Logical> name, Names aliases, std::string_view doc,
                 Value (*lower)(const Logical&, Inputs&)) {
  ops.add(name, {.aliases = std::move(aliases),
                 .doc = doc,
                 .params = {param(&Logical::axis, "axis", kAxisDoc),
                            param(&Logical::keepdims, "keepdims", kKeepdimsDoc)},
                 .infer = infer_reduction<Logical>,
                 .types = fixed_type<DType::kBool>,
                 .lower = lower});
}

void add_extreme(Registry& ops, op::Function<Extreme> name, const char* alias, std::string_view doc,
                 Value (*lower)(const Extreme&, Inputs&)) {
  ops.add(name, {.aliases = {alias},
                 .doc = doc,
                 .inputs = {"a"},
                 .params = {param(&Extreme::axis, "axis", kAxisDoc),
                            param(&Extreme::keepdims, "keepdims", kKeepdimsDoc),
                            param(&Extreme::initial, "initial", kInitialDoc)},
                 .infer = infer_reduction<Extreme>,
                 .lower = lower});
}

void add_accumulation(Registry& ops, op::Function<Accumulation> name, Names aliases,
                      std::string_view doc, void (*types)(const Accumulation&, Types&),
                      Value (*lower)(const Accumulation&, Inputs&)) {
  ops.add(name, {.aliases = std::move(aliases),
                 .doc = doc,
                 .inputs = {"a"},
                 .params = {param(&Accumulation::axis, "axis", kAxisDoc),
                            param(&Accumulation::dtype, "dtype", kDTypeDoc),
                            param(&Accumulation::keepdims, "keepdims", kKeepdimsDoc),
                            param(&Accumulation::initial, "initial", kInitialDoc)},
                 .infer = infer_reduction<Accumulation>,
                 .types = types,
                 .lower = lower});
}

void add_spread(Registry& ops, op::Function<Spread> name, std::string_view doc,
                Values (*lower)(const Spread&, Inputs&)) {
  ops.add(name, {.doc = doc,
                 .inputs = {"a"},
                 .outputs =
                     [=](const Spread&) {
                       return Outputs{{std::string(name.op().substr(5))}, {"mean", true}};
                     },
                 .params = {param(&Spread::axis, "axis", kAxisDoc),
                            param(&Spread::dtype, "dtype", kDTypeDoc),
                            param(&Spread::ddof, "ddof",
                                  "Taken off the count that divides the sum of squares."),
                            param(&Spread::keepdims, "keepdims", kKeepdimsDoc)},
                 .infer = infer_reduction<Spread>,
                 .types = averaged_type<Spread>,
                 .lower = lower});
}

void add_arg_reduction(Registry& ops, op::Function<np::ArgReduction> name, std::string_view doc,
                       Value (*lower)(const np::ArgReduction&, Inputs&)) {
  ops.add(name, {.doc = doc,
                 .params = {param(&np::ArgReduction::axis, "axis",
                                  "The axis to search; by default the flattened array."),
                            param(&np::ArgReduction::keepdims, "keepdims", kKeepdimsDoc)},
                 .infer = infer_reduction<np::ArgReduction>,
                 .types = fixed_type<DType::kInt64>,
                 .lower = lower});
}

}  // namespace

void add_numpy_reduction_ops(Registry& ops) {
  add_logical(ops, np::all, {}, "Whether no element along some axes is zero.", lower_logical<true>);
  add_logical(ops, np::any, {"_np_sometrue"}, "Whether any element along some axes is not zero.",
              lower_logical<false>);
  add_extreme(ops, np::max, "_np_amax", "The largest element along some axes.",
              lower_extreme<kMax>);
  add_extreme(ops, np::min, "_np_amin", "The smallest element along some axes.",
              lower_extreme<kMin>);
  add_accumulation(ops, np::sum, {}, "The sum over some axes.", accumulated_type<Accumulation>,
                   lower_accumulation<kSum>);
  add_accumulation(ops, np::prod, {"_np_product"}, "The product over some axes.",
                   accumulated_type<Accumulation>, lower_accumulation<kProduct>);
  add_accumulation(ops, np::mean, {}, "The mean over some axes.", averaged_type<Accumulation>,
                   lower_mean);
  add_spread(ops, np::standard_deviation, "The standard deviation over some axes.",
             lower_spread<true>);
  add_spread(ops, np::variance, "The variance over some axes.", lower_spread<false>);
  add_arg_reduction(ops, np::argmax, "The position of the first largest element.",
                    lower_arg_reduction<kMax>);
  add_arg_reduction(ops, np::argmin, "The position of the first smallest element.",
                    lower_arg_reduction<kMin>);
  ops.add(
      np::average,
      {.doc = "The weighted mean over some axes.",
       .inputs = {"a", when(&Average::weighted, "weights")},
       .outputs = [](const Average& p) { return Outputs{{"output0"}, {"output1", !p.returned}}; },
       .params = {param(&Average::axis, "axis", kAxisDoc),
                  param(&Average::returned, "returned", "Also return the sum of the weights."),
                  param(&Average::weighted, "weighted", "Take weights as a second input.")},
       .types =
           [](Types& t) {
             t.equate(ir::all_axes(t.input_count()));
             floating_result(t);
           },
       .lower = lower_average});
  ops.add(np::cumsum, {.aliases = {"cumsum"},
                       .doc = "The running sum along an axis.",
                       .inputs = {"a"},
                       .params = {param(&np::Cumsum::axis, "axis",
                                        "The axis; by default that of the flattened array."),
                                  param(&np::Cumsum::dtype, "dtype", kDTypeDoc)},
                       .infer = infer_cumsum,
                       .types = accumulated_type<np::Cumsum>,
                       .lower = lower_cumsum});
  ops.add(np::constraint_check,
          {.doc = "True if every element is; else reading the result raises an error.",
           .inputs = {"input"},
           .params = {param(&np::ConstraintCheck::msg, "msg", "The error's message.")},
           .types = fixed_type<DType::kBool>,
           .lower = lower_constraint_check});
}

}  // namespace emmex::ops
