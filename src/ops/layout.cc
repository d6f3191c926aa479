// Operators that reorder or repeat elements.

#include "emmex/ops/layout.h"

#include <algorithm>

#include "base/generation.h"
#include "base/numpy_mode.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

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

void unify_broadcast(Shapes& s, const Shape& result) {
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (s[0].dim(axis) >= 0 && s[0].dim(axis) != 1 && s[0].dim(axis) != result.dim(axis))
      fail("data {} does not broadcast to shape {}", s[0], result);
  }
  s.unify(s.output(), result);
}

Value lower_broadcast(Inputs& in) { return broadcast_to(in[0], in.output_shape()); }

void infer_broadcast_to(const op::BroadcastTo& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  if (p.shape.rank() != s[0].rank())
    fail("shape {} must have as many axes as data {}", p.shape, s[0]);
  Shape shape = p.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape.dim(axis) < 0 || (shape.dim(axis) == 0 && (!has_numpy_shapes() || follows_mxnet_2())))
      shape.set(axis, s[0].dim(axis));
  }
  unify_broadcast(s, shape);
}

Shape with_rank_of_reps(const op::Tile& p, const Shape& data) {
  return Shape::filled(std::max(p.reps.rank() - data.rank(), 0), 1).followed_by(data);
}

void infer_tile(const op::Tile& p, Shapes& s) {
  if (p.reps.size() == 0 && !has_numpy_shapes()) fail("reps is {}, but must not hold 0", p.reps);
  if (!s[0].has_rank()) return;
  Shape shape = with_rank_of_reps(p, s[0]);
  for (int axis = shape.rank() - p.reps.rank(); const std::int64_t count : p.reps) {
    shape.set(axis, Shape{shape.dim(axis), count}.count());
    ++axis;
  }
  s.unify(s.output(), shape);
}

Values lower_tile(const op::Tile& p, Inputs& in) {
  Value x = reshape(in[0], with_rank_of_reps(p, in[0].shape()));
  for (int axis = x.rank() - p.reps.rank(); const std::int64_t count : p.reps) {
    x = tile(x, axis, count);
    ++axis;
  }
  return {x};
}

void infer_repeat(const op::Repeat& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const Shape data = p.axis && s[0].rank() > 0 ? s[0] : Shape{s[0].count()};
  const int axis = checked_axis(p.axis.value_or(0), data);
  s.unify(s.output(), data.with(axis, Shape{data.dim(axis), p.repeats}.count()));
}

Values lower_repeat(const op::Repeat& p, Inputs& in) {
  const Value x = p.axis && in[0].rank() > 0 ? in[0] : flat(in[0]);
  const int axis = checked_axis(p.axis.value_or(0), x.shape());
  return {repeat(x, axis, p.repeats)};
}

void infer_broadcast_axis(const op::BroadcastAxis& p, Shapes& s) {
  if (p.axis.rank() != p.size.rank())
    fail("axis {} and size {} must be equally long", p.axis, p.size);
  if (!s[0].has_rank()) return;
  Shape shape = s[0];
  for (int i = 0; const int axis : distinct_axes(p.axis, shape)) shape.set(axis, p.size[i++]);
  unify_broadcast(s, shape);
}

void infer_broadcast_like(const op::BroadcastLike& p, Shapes& s) {
  if (!s[0].has_rank() || !s[1].has_rank()) return;
  if (!p.lhs_axes && !p.rhs_axes) {
    if (s[0].rank() != s[1].rank()) fail("lhs {} and rhs {} must have one rank", s[0], s[1]);
    return s.unify(s.output(), s[1]);
  }
  if (!p.lhs_axes || !p.rhs_axes || p.lhs_axes->rank() != p.rhs_axes->rank() ||
      p.lhs_axes->rank() == 0) {
    fail("lhs_axes and rhs_axes must name equally many axes, and at least one");
  }
  Shape shape = s[0];
  for (int i = 0; const std::int64_t axis : *p.lhs_axes)
    shape.set(checked_axis(axis, s[0]), s[1].dim(checked_axis((*p.rhs_axes)[i++], s[1])));
  s.unify(s.output(), shape);
}

Value lower_reverse(const op::Reverse& p, Inputs& in) {
  Value x = in[0];
  for (const int axis : distinct_axes(p.axis, x.shape())) x = flip(x, axis);
  return x;
}

Shape image_shape(const Shapes& s) {
  if (s[0].rank() != 4 || s[0].count() == 0)
    fail("data is {}, but must have 4 axes and not be empty", s[0]);
  return s[0];
}

Dim blocks_in(const Dim& size, const Dim& block) {
  return size < 0 ? kUnknownDimension : size / block;
}

void infer_depth_to_space(const op::Blocks& p, Shapes& shapes) {
  if (!shapes[0].has_rank()) return;
  const Shape s = image_shape(shapes);
  const std::int64_t side = p.block_size;
  const Dim area = Shape{side, side}.count();
  if (s.dim(1) % area > 0)
    fail("the channels of data {} must fill blocks of {} by {}", s, side, side);
  shapes.unify(1, {s.dim(0), blocks_in(s.dim(1), area), Shape{s.dim(2), side}.count(),
                   Shape{s.dim(3), side}.count()});
}

Value lower_depth_to_space(const op::Blocks& p, Inputs& in) {
  const Shape& s = in[0].shape();
  const Shape& result = in.output_shape();
  const Value blocks =
      reshape(in[0], {s.dim(0), p.block_size, p.block_size, result.dim(1), s.dim(2), s.dim(3)});
  return reshape(transpose(blocks, {0, 3, 4, 1, 5, 2}), result);
}

void infer_space_to_depth(const op::Blocks& p, Shapes& shapes) {
  if (!shapes[0].has_rank()) return;
  const Shape s = image_shape(shapes);
  const std::int64_t side = p.block_size;
  if (s.dim(2) % side > 0 || s.dim(3) % side > 0)
    fail("blocks of {} by {} don't tile data {}", side, side, s);
  shapes.unify(1, {s.dim(0), Shape{s.dim(1), side, side}.count(), blocks_in(s.dim(2), side),
                   blocks_in(s.dim(3), side)});
}

Value lower_space_to_depth(const op::Blocks& p, Inputs& in) {
  const Shape& s = in[0].shape();
  const Shape& result = in.output_shape();
  const Value blocks = reshape(
      in[0], {s.dim(0), s.dim(1), result.dim(2), p.block_size, result.dim(3), p.block_size});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}), result);
}

}  // namespace

void add_layout_ops(Registry& ops) {
  ops.add(op::transpose,
          {.doc = "Reorders the axes.",
           .params = {param(&op::Transpose::axes, "axes", "The new order; reversed by default.")},
           .infer = infer_permuted<op::Transpose>,
           .lower = lower_permuted<op::Transpose>});
  ops.add(op::swap_axes, {.aliases = {"swapaxes", "_npi_swapaxes"},
                          .doc = "Exchanges two axes.",
                          .params = {param(&op::SwapAxis::dim1, "dim1", "One axis."),
                                     param(&op::SwapAxis::dim2, "dim2", "The other axis.")},
                          .infer = infer_permuted<op::SwapAxis>,
                          .lower = lower_permuted<op::SwapAxis>});
  ops.add(op::broadcast_to, {.doc = "Repeats axes of size 1.",
                             .params = {param(&op::BroadcastTo::shape, "shape",
                                              "The result's shape; 0 keeps a dimension.")},
                             .infer = infer_broadcast_to,
                             .lower = lower_broadcast});
  ops.add(op::tile,
          {.aliases = {"_npi_tile"},
           .doc = "Repeats the whole array.",
           .params = {required(&op::Tile::reps, "reps", "The copies along each of the last axes.")
                          .at_least(0)},
           .infer = infer_tile,
           .lower = lower_tile});
  ops.add(
      op::repeat,
      {.aliases = {"_np_repeat"},
       .doc = "Repeats each element.",
       .params =
           {required(&op::Repeat::repeats, "repeats", "The copies of each element.").at_least(0),
            param(&op::Repeat::axis, "axis", "The axis; by default that of the flattened array.")},
       .infer = infer_repeat,
       .lower = lower_repeat});
  ops.add(op::broadcast_axis,
          {.aliases = {"broadcast_axes"},
           .doc = "Repeats the given axes, which have size 1.",
           .params = {param(&op::BroadcastAxis::axis, "axis", "The axes."),
                      param(&op::BroadcastAxis::size, "size", "Their new dimensions.").at_least(0)},
           .infer = infer_broadcast_axis,
           .lower = lower_broadcast});
  ops.add(op::broadcast_like, {.doc = "Repeats axes of size 1, up to another array's dimensions.",
                               .inputs = {"lhs", "rhs"},
                               .params = {param(&op::BroadcastLike::lhs_axes, "lhs_axes",
                                                "The axes to repeat; all by default."),
                                          param(&op::BroadcastLike::rhs_axes, "rhs_axes",
                                                "The axes whose dimensions they get.")},
                               .infer = infer_broadcast_like,
                               .types = free_second_type,
                               .lower = lower_broadcast});
  ops.add(op::reverse, {.aliases = {"flip"},
                        .doc = "Reverses the elements along some axes.",
                        .params = {required(&op::Reverse::axis, "axis", "The axes.")},
                        .infer = same_shapes,
                        .lower = lower_reverse});
  const Params block = {
      required(&op::Blocks::block_size, "block_size", "The side of a block.").at_least(1)};
  ops.add(op::depth_to_space, {.doc = "Spreads the channels of each pixel over a block of pixels.",
                               .params = block,
                               .infer = infer_depth_to_space,
                               .lower = lower_depth_to_space});
  ops.add(op::space_to_depth, {.doc = "Gathers each block of pixels into the channels of one.",
                               .params = block,
                               .infer = infer_space_to_depth,
                               .lower = lower_space_to_depth});
}

}  // namespace emmex::ops
