// Operators that reorder, join or repeat elements.

#include "emmex/ops/layout.h"

#include <algorithm>

#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Concat;

ir::Axes permutation(const op::Transpose& p, const Shape& shape) {
  if (p.axes.rank() > 0 && p.axes.rank() != shape.rank()) {
    fail("axes {} must name each axis of shape {} once", p.axes, shape);
  }
  if (p.axes.rank() > 0) return distinct_axes(p.axes, shape);
  ir::Axes axes = ir::all_axes(shape.rank());
  std::ranges::reverse(axes);
  return axes;
}

ir::Axes permutation(const op::SwapAxis& p, const Shape& shape) {
  ir::Axes axes = ir::all_axes(shape.rank());
  std::swap(axes[checked_axis(p.dim1, shape)], axes[checked_axis(p.dim2, shape)]);
  return axes;
}

template <class P>
void infer_permuted(const P& p, Shapes& s) {
  if (s[0].has_rank()) s.unify(1, ir::permuted(s[0], permutation(p, s[0])));
  if (s[1].has_rank()) s.unify(0, ir::permuted(s[1], ir::inverse_of(permutation(p, s[1]))));
}

template <class P>
Values lower_permuted(const P& p, Inputs& in) {
  return {transpose(in[0], permutation(p, in[0].shape()))};
}

void infer_concat(const Concat& p, Shapes& s) {
  Shape common = Shape::unknown();
  for (int port = 0; port < s.port_count(); ++port) {
    if (!s[port].has_rank()) continue;
    s.unify(port, common);
    common = s[port].with(checked_axis(p.dim, s[port]), kUnknownExtent);
  }
  if (!common.has_rank()) return;
  const int axis = checked_axis(p.dim, common);
  std::int64_t total = 0;
  ir::Axes open;
  for (int port = 0; port < s.port_count(); ++port) s.unify(port, common);
  for (int port = 0; port < s.input_count(); ++port) {
    if (s[port][axis] < 0) open.push_back(port);
    total += std::max<std::int64_t>(s[port][axis], 0);
  }
  if (open.empty()) s.unify(s.output(), common.with(axis, total));
  const std::int64_t rest = s[s.output()][axis] - total;
  if (open.size() == 1 && rest > 0) s.unify(open[0], common.with(axis, rest));
}

Values lower_concat(const Concat& p, Inputs& in) {
  return {concatenate(in.values(), checked_axis(p.dim, in[0].shape()))};
}

Values lower_broadcast_to(const op::BroadcastTo& p, Inputs& in) {
  if (p.shape.rank() != in[0].rank())
    fail("shape {} must have as many axes as data {}", p.shape, in[0].shape());
  Shape shape = p.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] <= 0) shape[axis] = in[0].shape()[axis];
  }
  return {broadcast_to(in[0], shape)};
}

Values lower_tile(const op::Tile& p, Inputs& in) {
  Value x = reshape(
      in[0],
      Shape::filled(std::max(p.reps.rank() - in[0].rank(), 0), 1).followed_by(in[0].shape()));
  for (int axis = x.rank() - p.reps.rank(); const std::int64_t count : p.reps) {
    x = tile(x, axis, count);
    ++axis;
  }
  return {x};
}

Values lower_repeat(const op::Repeat& p, Inputs& in) {
  const Value x = p.axis && in[0].rank() > 0 ? in[0] : flat(in[0]);
  const int axis = checked_axis(p.axis.value_or(0), x.shape());
  return {repeat(x, axis, p.repeats)};
}

}  // namespace

void add_layout_ops(Registry& ops) {
  ops.add(op::transpose,
          {.doc = "Reorders the axes.",
           .params = {param(&op::Transpose::axes, "axes", "The new order; reversed by default.")},
           .infer = infer_permuted<op::Transpose>,
           .lower = lower_permuted<op::Transpose>});
  ops.add(op::swap_axes, {.aliases = {"swapaxes"},
                          .doc = "Exchanges two axes.",
                          .params = {param(&op::SwapAxis::dim1, "dim1", "One axis."),
                                     param(&op::SwapAxis::dim2, "dim2", "The other axis.")},
                          .infer = infer_permuted<op::SwapAxis>,
                          .lower = lower_permuted<op::SwapAxis>});
  ops.add(op::concat, {.aliases = {"concat"},
                       .doc = "Joins the inputs along an axis.",
                       .count_param = "num_args",
                       .params = {required(&Concat::num_args, "num_args", "The number of inputs."),
                                  param(&Concat::dim, "dim", "The axis.")},
                       .infer = infer_concat,
                       .lower = lower_concat});
  ops.add(op::broadcast_to, {.doc = "Repeats axes of extent 1.",
                             .params = {param(&op::BroadcastTo::shape, "shape",
                                              "The result's shape; 0 keeps an extent.")},
                             .lower = lower_broadcast_to});
  ops.add(op::tile,
          {.doc = "Repeats the whole array.",
           .params = {required(&op::Tile::reps, "reps", "The copies along each of the last axes.")
                          .at_least(1)},
           .lower = lower_tile});
  ops.add(
      op::repeat,
      {.aliases = {"_np_repeat"},
       .doc = "Repeats each element.",
       .params =
           {required(&op::Repeat::repeats, "repeats", "The copies of each element.").at_least(0),
            param(&op::Repeat::axis, "axis", "The axis; by default that of the flattened array.")},
       .lower = lower_repeat});
}

}  // namespace emmex::ops
