// Operators that take ranges of their input.

#include <algorithm>

#include "base/shape_env.h"
#include "emmex/ops/selection.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Crop;
using op::SliceAxis;
using Bound = std::optional<std::int64_t>;

Bound item_of(const OptionalTuple& items, int axis) {
  return axis < std::ssize(items) ? items[axis] : std::nullopt;
}

// An unknown dimension stays unknown.
ir::Slice slice_of(const op::Slice& p, const Shape& data) {
  const bool has_steps = std::ranges::count(p.step, Bound()) < std::ssize(p.step);
  if (p.begin.size() != p.end.size() || std::ssize(p.begin) > data.rank() ||
      (has_steps && p.step.size() != p.begin.size())) {
    fail("begin, end and step must be equally long, and no longer than shape {}", data);
  }
  ir::Slice slice;
  for (int axis = 0; axis < data.rank(); ++axis) {
    const auto [begin, step, count] = python_range(max(data.dim(axis), 0), item_of(p.begin, axis),
                                                   item_of(p.end, axis), item_of(p.step, axis));
    slice.begin.push_back(begin);
    slice.step.push_back(step);
    slice.shape.push_back(data.dim(axis) < 0 ? kUnknownDimension : count);
  }
  return slice;
}

ir::Slice slice_of(const SliceAxis& p, const Shape& data) {
  const int axis = checked_axis(p.axis, data);
  ir::Slice slice = {Shape::filled(data.rank(), 0), Shape::filled(data.rank(), 1), data};
  if (data.dim(axis) < 0) return slice;
  const auto resolved = [&](std::int64_t bound) {
    return bound < 0 ? bound + data.dim(axis) : Dim(bound);
  };
  const Dim begin = resolved(p.begin);
  const Dim end = p.end ? resolved(*p.end) : data.dim(axis);
  const CheckingShapes checking;
  if (begin < 0 || begin > end || end > data.dim(axis)) {
    fail("the range from {} to {} is not within axis {} of shape {}", begin, end, axis, data);
  }
  slice.begin.set(axis, begin);
  slice.shape.set(axis, end - begin);
  return slice;
}

template <class P>
void infer_slice(const P& p, Shapes& s) {
  if (s[0].has_rank()) s.unify(s.output(), slice_of(p, s[0]).shape);
}

template <class P>
Values lower_slice(const P& p, Inputs& in) {
  return {ir::apply(slice_of(p, in[0].shape()), {in[0]})};
}

void infer_slice_like(const op::SliceLike& p, Shapes& s) {
  if (!s[0].has_rank() || !s[1].has_rank()) return;
  if (p.axes.rank() == 0 && s[0].rank() != s[1].rank())
    fail("without axes, data {} and shape_like {} must have one rank", s[0], s[1]);
  Shape shape = s[0];
  for (const int axis :
       p.axes.rank() == 0 ? ir::all_axes(shape.rank()) : distinct_axes(p.axes, shape)) {
    shape.set(axis, s[1].dim(checked_axis(axis, s[1])));
    if (s[0].dim(axis) >= 0 && shape.dim(axis) > s[0].dim(axis))
      fail("data {} is too small to be cut like {}", s[0], s[1]);
  }
  s.unify(s.output(), shape);
}

Value part_at(const Shape& begin, const Inputs& in) {
  return ir::apply(ir::Slice{begin, Shape::filled(begin.rank(), 1), in.output_shape()}, {in[0]});
}

Value with_slice(Value x, const ir::Slice& place, Value values) {
  if (values.shape() != place.shape)
    fail("the slice is {}, but the values for it are {}", place.shape, values.shape());
  return ir::apply(ir::SliceUpdate{place.begin, place.step}, {x, values});
}

Value lower_assign_scalar(const op::SliceAssignScalar& p, Inputs& in) {
  const ir::Slice place = slice_of(op::Slice{p.begin, p.end, p.step}, in[0].shape());
  return with_slice(
      in[0], place,
      broadcast_to(in.scalar(&op::SliceAssignScalar::scalar, in[0].dtype()), place.shape));
}

template <class P>
Params range_params() {
  return {required(&P::begin, "begin", "The first index along each axis."),
          required(&P::end, "end", "The index to stop before."),
          param(&P::step, "step", "The distance between indices; 1 by default.")};
}

void infer_crop(const Crop& p, Shapes& s) {
  const Shape like = s[s.input_count() - 1];
  if (!s[0].has_rank() || !like.has_rank()) return;
  if (s[0].rank() != 4 || like.rank() != 4 || p.offset.rank() != 2 || p.h_w.rank() != 2) {
    fail("the inputs must have 4 axes, and offset and h_w 2 items");
  }
  const Shape size = s.input_count() == 2 ? like.axes(2, 4) : p.h_w;
  if (size.is_empty()) fail("h_w or a second input must give the size to crop to");
  s.unify(s.output(), s[0].axes(0, 2).followed_by(size));
}

Value lower_crop(const Crop& p, Inputs& in) {
  Shape begin = Shape{0, 0}.followed_by(p.offset);
  for (int axis = 2; p.center_crop && axis < 4; ++axis)
    begin.set(axis, (in[0].dim(axis) - in.output_shape()[axis]) / 2);
  return part_at(begin, in);
}

}  // namespace

void add_slicing_ops(Registry& ops) {
  ops.add(op::slice, {.aliases = {"crop", "_npi_slice", "_npx_slice", "_sparse_slice"},
                      .doc = "Takes a range of each of the first axes, as Python's slices do.",
                      .params = range_params<op::Slice>(),
                      .infer = infer_slice<op::Slice>,
                      .lower = lower_slice<op::Slice>});
  ops.add(op::slice_axis,
          {.doc = "Takes a range of one axis.",
           .params = {required(&SliceAxis::axis, "axis", "The axis."),
                      required(&SliceAxis::begin, "begin", "The first index."),
                      required(&SliceAxis::end, "end", "The index to stop before, or None.")},
           .infer = infer_slice<SliceAxis>,
           .lower = lower_slice<SliceAxis>});
  ops.add(op::slice_like,
          {.doc = "Cuts the ends off axes, down to another array's dimensions.",
           .inputs = {"data", "shape_like"},
           .params = {param(&op::SliceLike::axes, "axes", "The axes to cut; all by default.")},
           .infer = infer_slice_like,
           .types = free_second_type,
           .lower = [](Inputs& in) { return part_at(Shape::filled(in[0].rank(), 0), in); }});
  ops.add(op::slice_assign, {.aliases = {"_crop_assign", "_npi_slice_assign"},
                             .doc = "lhs, with a slice replaced by rhs.",
                             .inputs = {"lhs", "rhs"},
                             .params = range_params<op::Slice>(),
                             .infer = shape_of_data,
                             .lower = [](const op::Slice& p, Inputs& in) {
                               return with_slice(in[0], slice_of(p, in[0].shape()), in[1]);
                             }});
  ops.add(op::slice_assign_scalar,
          {.aliases = {"_crop_assign_scalar", "_npi_slice_assign_scalar"},
           .doc = "The data, with one number all over a slice.",
           .params =
               Params{param(&op::SliceAssignScalar::scalar, "scalar", "The number.").at_launch()} +
               range_params<op::SliceAssignScalar>(),
           .infer = shape_of_data,
           .lower = lower_assign_scalar});
  ops.add(op::crop,
          {.doc = "Cuts a rectangle out of each image.",
           .count_param = "num_args",
           .params = {required(&Crop::num_args, "num_args", "The number of inputs.").at_most(2),
                      param(&Crop::offset, "offset", "The rectangle's top and left.").at_least(0),
                      param(&Crop::h_w, "h_w", "Its height and width, without a second input.")
                          .at_least(0),
                      param(&Crop::center_crop, "center_crop", "Centre it, whatever the offset.")},
           .infer = infer_crop,
           .lower = lower_crop});
}

}  // namespace emmex::ops
