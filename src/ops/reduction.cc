// MXNet's reductions.

#include "emmex/ops/reduction.h"

#include <algorithm>

#include "nn/norms.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::ArgReduction;
using op::Reduction;

ir::Axes axes_of(const Reduction& p, const Shape& shape) {
  if (!p.axis || p.axis->rank() == 0) return ir::all_axes(shape.rank());
  const ir::Axes axes = distinct_axes(*p.axis, shape);
  return p.exclude ? ir::other_axes(shape.rank(), axes) : axes;
}

ir::Axes axes_of(const ArgReduction& p, const Shape& shape) {
  return p.axis ? ir::Axes{checked_axis(*p.axis, shape)} : ir::all_axes(shape.rank());
}

ir::Axes axes_of(const op::Norm& p, const Shape& shape) {
  return axes_of(Reduction{p.axis}, shape);
}
ir::Axes axes_of(const op::Moments& p, const Shape& shape) {
  return axes_of(Reduction{p.axes}, shape);
}

template <class P>
void infer_reduction(const P& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const ir::Axes axes = axes_of(p, s[0]);
  const Shape kept = ir::permuted(s[0], ir::other_axes(s[0].rank(), axes));
  for (int port = s.output(); port < s.port_count(); ++port) {
    s.unify(port, p.keepdims ? ir::reduced(s[0], axes) : at_least_vector(kept));
  }
}

void add_reduction(Registry& ops, op::Function<Reduction> name, Names aliases, std::string_view doc,
                   Value (*function)(Value, ir::Axes)) {
  const auto lower = [=](const Reduction& p, Inputs& in) {
    const Value result = function(widened(in[0]), axes_of(p, in[0].shape()));
    return Values{reshape(cast(result, in[0].dtype()), in.output_shape())};
  };
  ops.add(name,
          {.aliases = std::move(aliases),
           .doc = doc,
           .params = {param(&Reduction::axis, "axis", "The axes to reduce; all by default."),
                      param(&Reduction::keepdims, "keepdims", "Leave those axes with size 1."),
                      param(&Reduction::exclude, "exclude", "Reduce all the other axes instead.")},
           .infer = infer_reduction<Reduction>,
           .lower = lower});
}

template <ir::Reduction kOp>
Value reduce_by(Value x, ir::Axes axes) {
  return reduce(kOp, x, std::move(axes));
}

void add_arg_reduction(Registry& ops, op::Function<ArgReduction> name, std::string_view doc,
                       ir::Reduction op) {
  const auto lower = [=](const ArgReduction& p, Inputs& in) {
    const Value x = p.axis ? in[0] : flat(in[0]);
    const Value index =
        ir::apply(ir::ArgReduce{op, checked_axis(p.axis.value_or(0), x.shape())}, {x});
    return Values{reshape(index, in.output_shape())};
  };
  ops.add(name,
          {.doc = doc,
           .params = {param(&ArgReduction::axis, "axis",
                            "The axis to search; by default the flattened array."),
                      param(&ArgReduction::keepdims, "keepdims", "Leave that axis with size 1.")},
           .infer = infer_reduction<ArgReduction>,
           .lower = lower});
}

Value without_nan(Value x, double neutral) { return where(is_nan(x), neutral, x); }

Value lower_norm(const op::Norm& p, Inputs& in) {
  const Value x = p.out_dtype == DType::kFloat64 ? cast(in[0], DType::kFloat64) : in[0];
  return reshape(nn::lp_norm(x, axes_of(p, x.shape()), {static_cast<double>(p.ord)}),
                 in.output_shape());
}

Values lower_moments(const op::Moments& p, Inputs& in) {
  const Value x = as_real(in[0]);
  const ir::Axes axes = axes_of(p, x.shape());
  const Value average = mean(x, axes);
  return {reshape(average, in.output_shape()),
          reshape(mean(square(x - average), axes), in.output_shape())};
}

void infer_argmax_channel(Shapes& s) {
  if (s[0].has_rank()) s.unify(s.output(), s[0].without(checked_axis(1, s[0])));
}

void infer_allclose(Shapes& s) {
  s.equate(0, 1);
  s.unify(s.output(), {});
}

Value lower_allclose(const op::AllClose& p, Inputs& in) {
  const Value a = as_real(in[0]);
  const Value b = as_real(in[1]);
  const Value is_close =
      ir::equal(a, b) | (is_finite(b) & (abs(a - b) <= p.atol + p.rtol * abs(b)));
  return all(p.equal_nan ? is_close | (is_nan(a) & is_nan(b)) : is_close);
}

}  // namespace

void add_reduction_ops(Registry& ops) {
  using enum ir::Reduction;
  add_reduction(ops, op::sum, {"sum_axis", "_sparse_sum"}, "The sum over some axes.", ir::sum);
  add_reduction(ops, op::mean, {"_sparse_mean"}, "The mean over some axes.", ir::mean);
  add_reduction(ops, op::prod, {}, "The product over some axes.", reduce_by<kProduct>);
  add_reduction(ops, op::max, {"max_axis"}, "The largest element along some axes.",
                reduce_by<kMax>);
  add_reduction(ops, op::min, {"min_axis"}, "The smallest element along some axes.",
                reduce_by<kMin>);
  add_arg_reduction(ops, op::argmax, "The position of the first largest element.", kMax);
  add_arg_reduction(ops, op::argmin, "The position of the first smallest element.", kMin);
  add_reduction(ops, op::nansum, {}, "The sum over some axes, without the NaNs.",
                [](Value x, ir::Axes axes) { return sum(without_nan(x, 0), std::move(axes)); });
  add_reduction(
      ops, op::nanprod, {}, "The product over some axes, without the NaNs.",
      [](Value x, ir::Axes axes) { return reduce(kProduct, without_nan(x, 1), std::move(axes)); });
  add_reduction(ops, op::square_sum, {}, "The sum of the squares over some axes.",
                [](Value x, ir::Axes axes) { return sum(square(x), std::move(axes)); });
  ops.add(op::argmax_channel,
          {.doc = "The position of the first largest element along axis 1.",
           .infer = infer_argmax_channel,
           .lower = [](Inputs& in) { return reshape(argmax(in[0], 1), in.output_shape()); }});
  ops.add(
      op::norm,
      {.aliases = {"_sparse_norm"},
       .doc = "The sum of the absolute values over some axes, or the root of the sum of squares.",
       .params = {param(&op::Norm::ord, "ord", "The norm's order.").at_least(1).at_most(2),
                  param(&op::Norm::axis, "axis", "The axes to reduce; all by default."),
                  param(&op::Norm::out_dtype, "out_dtype", kDTypeDoc),
                  param(&op::Norm::keepdims, "keepdims", kKeepdimsDoc)},
       .infer = infer_reduction<op::Norm>,
       .types = [](const op::Norm& p,
                   Types& t) { t.unify(t.output(), p.out_dtype.value_or(t[0])); },
       .lower = lower_norm});
  ops.add(op::moments,
          {.doc = "The mean and the variance over some axes.",
           .outputs = [] { return numbered_outputs(2); },
           .params = {param(&op::Moments::axes, "axes", "The axes to reduce; all by default."),
                      param(&op::Moments::keepdims, "keepdims", kKeepdimsDoc)},
           .infer = infer_reduction<op::Moments>,
           .lower = lower_moments});
  ops.add(op::allclose,
          {.doc = "1 if |a - b| <= atol + rtol * |b| everywhere, else 0.",
           .inputs = {"a", "b"},
           .params = {param(&op::AllClose::rtol, "rtol", "The relative tolerance."),
                      param(&op::AllClose::atol, "atol", "The absolute tolerance."),
                      param(&op::AllClose::equal_nan, "equal_nan", "Count two NaNs as equal.")},
           .infer = infer_allclose,
           .types =
               [](Types& t) {
                 t.equate({0, 1});
                 t.unify(t.output(), DType::kUint8);
               },
           .lower = lower_allclose});
}

}  // namespace emmex::ops
