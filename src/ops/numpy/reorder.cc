// Operators that move axes, or elements along them.

#include <algorithm>
#include <numeric>

#include "emmex/ops/numpy_layout.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

namespace np = op::np;

ir::Axes permutation(const np::Transpose& p, const Shape& shape) {
  if (p.axes.has_rank() && p.axes.rank() != shape.rank()) {
    fail(ErrorKind::kValue, "axes {} must name each axis of shape {} once", p.axes, shape);
  }
  ir::Axes axes = ir::all_axes(shape.rank());
  std::ranges::reverse(axes);
  if (!p.axes.has_rank()) return axes;
  for (int i = 0; i < shape.rank(); ++i) axes[i] = checked_axis(p.axes[i], shape);
  if (!std::ranges::is_permutation(axes, ir::all_axes(shape.rank()))) {
    fail(ErrorKind::kValue, "axes {} name an axis twice", p.axes);
  }
  return axes;
}

void infer_transpose(const np::Transpose& p, Shapes& s) {
  if (s[0].has_rank()) s.unify(1, ir::permuted(s[0], permutation(p, s[0])));
  if (s[1].has_rank()) s.unify(0, ir::permuted(s[1], ir::inverse_of(permutation(p, s[1]))));
}

Value lower_moveaxis(const np::MoveAxis& p, Inputs& in) {
  const ir::Axes from = distinct_axes(p.source, in[0].shape());
  const ir::Axes to = distinct_axes(p.destination, in[0].shape());
  if (from.size() != to.size())
    fail("source {} and destination {} must be equally long", p.source, p.destination);
  const ir::Axes staying = ir::other_axes(in[0].rank(), from);
  ir::Axes axes;
  auto next = staying.begin();
  for (const int axis : ir::all_axes(in[0].rank())) {
    const auto moved = std::ranges::find(to, axis);
    axes.push_back(moved != to.end() ? from[moved - to.begin()] : *next++);
  }
  return transpose(in[0], axes);
}

Value lower_rollaxis(const np::RollAxis& p, Inputs& in) {
  const int rank = in[0].rank();
  if (rank == 0) return in[0];
  const int axis = checked_axis(p.axis, in[0].shape());
  if (p.start < -rank || p.start > rank)
    fail("start {} is out of range for shape {}", p.start, in[0].shape());
  const auto start = static_cast<int>(p.start < 0 ? p.start + rank : p.start);
  return move_axis(in[0], axis, start > axis ? start - 1 : start);
}

void repeat_positions(ir::HostArrays in, ir::HostArrays out) {
  auto next = out[0].elements<std::int64_t>().begin();
  for (std::int64_t position = 0; const std::int64_t count : in[0].elements<std::int64_t>())
    next = std::fill_n(next, count, position++);
}

Value lower_repeats(const np::Repeats& p, Inputs& in) {
  const Value x = p.axis ? in[0] : flat(in[0]);
  const int axis = checked_axis(p.axis.value_or(0), x.shape());
  if (p.repeats.rank() == 1) return repeat(x, axis, p.repeats[0]);
  if (p.repeats.rank() != x.shape()[axis])
    fail(ErrorKind::kValue, "repeats has {} items, but the axis has {}", p.repeats.rank(),
         x.shape()[axis]);
  const Value counts = table(in.graph(), {p.repeats.begin(), p.repeats.end()}, DType::kInt64);
  const Shape total = {std::accumulate(p.repeats.begin(), p.repeats.end(), std::int64_t{0})};
  return take(
      x, host("repeated positions", {counts}, {{DType::kInt64, total}}, repeat_positions)[0], axis);
}

Value rolled(Value x, int axis, std::int64_t shift) {
  const Dim dimension = x.dim(axis);
  if (dimension == 0) return x;
  const Dim cut = (dimension - shift % dimension) % dimension;
  return ir::concatenate({slice_axis(x, axis, cut, dimension), slice_axis(x, axis, 0, cut)}, axis);
}

Value lower_roll(const np::Roll& p, Inputs& in) {
  const Shape axes = p.axis.value_or(Shape{0});
  const Shape shifts = p.shift.value_or(Shape());
  if (shifts.rank() != 1 && shifts.rank() != axes.rank())
    fail("shift {} needs one item, or one for each axis", shifts);
  Value x = p.axis ? in[0] : flat(in[0]);
  for (int i = 0; i < axes.rank(); ++i)
    x = rolled(x, checked_axis(axes[i], x.shape()), shifts[shifts.rank() == 1 ? 0 : i]);
  return reshape(x, in[0].shape());
}

Value lower_flip(const np::Flip& p, Inputs& in) {
  Value x = in[0];
  for (const int axis :
       p.axis.has_rank() ? distinct_axes(p.axis, x.shape()) : ir::all_axes(x.rank()))
    x = flip(x, axis);
  return x;
}

Value lower_rot90(const np::Rot90& p, Inputs& in) {
  Value x = in[0];
  const ir::Axes plane = distinct_axes(p.axes.value_or(Shape{0, 1}), x.shape());
  if (plane.size() != 2) fail("axes is {}, but must name two", *p.axes);
  ir::Axes exchanged = ir::all_axes(x.rank());
  std::swap(exchanged[plane[0]], exchanged[plane[1]]);
  for (std::int64_t turn = 0; turn < (p.k % 4 + 4) % 4; ++turn)
    x = transpose(flip(x, plane[1]), exchanged);
  return x;
}

}  // namespace

void add_numpy_reorder_ops(Registry& ops) {
  ops.add(np::transpose,
          {.doc = "Reorders the axes.",
           .inputs = {"a"},
           .params = {param(&np::Transpose::axes, "axes", "The new order; reversed by default.")},
           .infer = infer_transpose,
           .lower = [](const np::Transpose& p, Inputs& in) {
             return transpose(in[0], permutation(p, in[0].shape()));
           }});
  ops.add(np::moveaxis,
          {.doc = "Moves some axes, and keeps the order of the others.",
           .inputs = {"a"},
           .params = {required(&np::MoveAxis::source, "source", "The axes to move."),
                      required(&np::MoveAxis::destination, "destination", "Their new positions.")},
           .lower = lower_moveaxis});
  ops.add(np::rollaxis, {.doc = "Moves an axis in front of another.",
                         .params = {required(&np::RollAxis::axis, "axis", "The axis to move."),
                                    param(&np::RollAxis::start, "start", "The other.")},
                         .lower = lower_rollaxis});
  ops.add(np::repeats,
          {.doc = "Repeats each slice along an axis as often as its own count says.",
           .params = {required(&np::Repeats::repeats, "repeats", "The counts, or one for all.")
                          .at_least(0)
                          .at_most(1 << 30),
                      param(&np::Repeats::axis, "axis",
                            "The axis; by default that of the flattened array.")},
           .lower = lower_repeats});
  ops.add(np::roll,
          {.doc = "Shifts elements along axes; those that leave at the end come in at the start.",
           .params = {param(&np::Roll::shift, "shift", "How far, for each axis."),
                      param(&np::Roll::axis, "axis",
                            "The axes; by default that of the flattened array.")},
           .infer = same_shapes,
           .lower = lower_roll});
  ops.add(np::flip, {.doc = "Reverses the elements along some axes.",
                     .params = {required(&np::Flip::axis, "axis", "The axes, or None for all.")},
                     .infer = same_shapes,
                     .lower = lower_flip});
  ops.add(np::rot90,
          {.doc = "Turns the array in the plane of two axes.",
           .params = {param(&np::Rot90::k, "k",
                            "The quarter turns, from the first axis towards the second."),
                      param(&np::Rot90::axes, "axes", "The two axes.")},
           .lower = lower_rot90});
}

}  // namespace emmex::ops
