#include "emmex/ops/reduction.h"

#include <algorithm>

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

template <class P>
void infer_reduction(const P& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const ir::Axes axes = axes_of(p, s[0]);
  const Shape kept = ir::permuted(s[0], ir::other_axes(s[0].rank(), axes));
  s.unify(s.output(), p.keepdims ? ir::reduced(s[0], axes) : at_least_vector(kept));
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
                      param(&Reduction::keepdims, "keepdims", "Leave those axes with extent 1."),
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
    const Value x = p.axis ? in[0] : reshape(in[0], {in[0].shape().size()});
    const Value index =
        ir::apply(ir::ArgReduce{op, checked_axis(p.axis.value_or(0), x.shape())}, {x});
    return Values{reshape(cast(index, x.dtype()), in.output_shape())};
  };
  ops.add(name,
          {.doc = doc,
           .params = {param(&ArgReduction::axis, "axis",
                            "The axis to search; by default the flattened array."),
                      param(&ArgReduction::keepdims, "keepdims", "Leave that axis with extent 1.")},
           .infer = infer_reduction<ArgReduction>,
           .lower = lower});
}

}  // namespace

void add_reduction_ops(Registry& ops) {
  using enum ir::Reduction;
  add_reduction(ops, op::sum, {"sum_axis"}, "The sum over some axes.", ir::sum);
  add_reduction(ops, op::mean, {}, "The mean over some axes.", ir::mean);
  add_reduction(ops, op::prod, {}, "The product over some axes.", reduce_by<kProduct>);
  add_reduction(ops, op::max, {"max_axis"}, "The largest element along some axes.",
                reduce_by<kMax>);
  add_reduction(ops, op::min, {"min_axis"}, "The smallest element along some axes.",
                reduce_by<kMin>);
  add_arg_reduction(ops, op::argmax, "The position of the first largest element.", kMax);
  add_arg_reduction(ops, op::argmin, "The position of the first smallest element.", kMin);
}

}  // namespace emmex::ops
