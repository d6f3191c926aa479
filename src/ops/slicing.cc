// Operators that take ranges of their input.

#include <algorithm>

#include "emmex/ops/selection.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Crop;
using op::SliceAxis;
using op::SliceChannel;
using Bound = std::optional<std::int64_t>;

constexpr std::int64_t kMaxParts = 1 << 20;

Bound item_of(const OptionalTuple& items, int axis) {
  return axis < std::ssize(items) ? items[axis] : std::nullopt;
}

// An unknown extent stays unknown.
ir::Slice slice_of(const op::Slice& p, const Shape& data) {
  if (p.begin.size() != p.end.size() || std::ssize(p.begin) > data.rank() ||
      (!p.step.empty() && p.step.size() != p.begin.size())) {
    fail("begin, end and step must be equally long, and no longer than shape {}", data);
  }
  ir::Slice slice;
  for (int axis = 0; axis < data.rank(); ++axis) {
    const std::int64_t extent = std::max<std::int64_t>(data[axis], 0);
    const std::int64_t step =
        std::clamp(item_of(p.step, axis).value_or(1), -extent - 1, extent + 1);
    if (step == 0) fail("the step along axis {} is 0", axis);
    const std::int64_t lowest = step > 0 ? 0 : -1;
    const auto resolved = [&](Bound bound, bool is_upper) {
      if (!bound) return is_upper ? lowest + extent : lowest;
      return std::clamp(*bound < 0 ? *bound + extent : *bound, lowest, lowest + extent);
    };
    const std::int64_t begin = resolved(item_of(p.begin, axis), step < 0);
    const std::int64_t distance = resolved(item_of(p.end, axis), step > 0) - begin;
    const std::int64_t count =
        std::max<std::int64_t>((distance + step + (step > 0 ? -1 : 1)) / step, 0);
    slice.begin.push_back(begin);
    slice.step.push_back(step);
    slice.shape.push_back(data[axis] < 0 ? kUnknownExtent : count);
  }
  return slice;
}

ir::Slice slice_of(const SliceAxis& p, const Shape& data) {
  const int axis = checked_axis(p.axis, data);
  ir::Slice slice = {Shape::filled(data.rank(), 0), Shape::filled(data.rank(), 1), data};
  if (data[axis] < 0) return slice;
  const auto resolved = [&](std::int64_t bound) { return bound < 0 ? bound + data[axis] : bound; };
  const std::int64_t begin = resolved(p.begin);
  const std::int64_t end = resolved(p.end.value_or(data[axis]));
  if (begin < 0 || begin > end || end > data[axis]) {
    fail("the range from {} to {} is not within axis {} of shape {}", begin, end, axis, data);
  }
  slice.begin[axis] = begin;
  slice.shape[axis] = end - begin;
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

Values lower_slice_like(const op::SliceLike& p, Inputs& in) {
  Value x = in[0];
  if (p.axes.rank() == 0 && x.rank() != in[1].rank()) {
    fail("without axes, data {} and shape_like {} must have one rank", x.shape(), in[1].shape());
  }
  for (const int axis :
       p.axes.rank() == 0 ? ir::all_axes(x.rank()) : distinct_axes(p.axes, x.shape())) {
    x = slice_axis(x, axis, 0, in[1].shape()[checked_axis(axis, in[1].shape())]);
  }
  return {x};
}

std::vector<Output> split_outputs(const SliceChannel& p) {
  std::vector<Output> outputs(p.num_outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].name = text("output{}", i);
  return outputs;
}

void infer_split(const SliceChannel& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const int axis = checked_axis(p.axis, s[0]);
  const bool squeezes = p.squeeze_axis && s[0].rank() > 1;
  if (p.squeeze_axis) s.unify(0, s[0].with(axis, p.num_outputs));
  if (s[0][axis] > 0 && s[0][axis] % p.num_outputs != 0) {
    fail("axis {} of shape {} can't be split into {} equal parts", axis, s[0], p.num_outputs);
  }
  const Shape part = s[0].with(axis, s[0][axis] < 0 ? kUnknownExtent : s[0][axis] / p.num_outputs);
  for (int port = s.output(); port < s.port_count(); ++port) {
    s.unify(port, squeezes ? part.without(axis) : part);
    const Shape found = squeezes ? s[port].with_inserted(axis, 1) : s[port];
    s.unify(0, found.with(axis, Shape{found[axis], p.num_outputs}.size()));
  }
}

Values lower_split(const SliceChannel& p, Inputs& in) {
  const int axis = checked_axis(p.axis, in[0].shape());
  const std::int64_t extent = in[0].shape()[axis] / p.num_outputs;
  Values parts;
  for (std::int64_t i = 0; i < p.num_outputs; ++i) {
    parts.push_back(
        reshape(slice_axis(in[0], axis, i * extent, (i + 1) * extent), in.output_shape()));
  }
  return parts;
}

Values lower_crop(const Crop& p, Inputs& in) {
  const Value like = in.values().back();
  if (in[0].rank() != 4 || like.rank() != 4 || p.offset.rank() != 2 || p.h_w.rank() != 2) {
    fail("the inputs must have 4 axes, and offset and h_w 2 items");
  }
  const Shape size = in.size() == 2 ? like.shape().axes(2, 4) : p.h_w;
  if (size.size() == 0) fail("h_w or a second input must give the size to crop to");
  Value x = in[0];
  for (const int i : {0, 1}) {
    const std::int64_t begin = p.center_crop ? (x.shape()[i + 2] - size[i]) / 2 : p.offset[i];
    x = ir::apply(ir::Slice{Shape::filled(4, 0).with(i + 2, begin), Shape::filled(4, 1),
                            x.shape().with(i + 2, size[i])},
                  {x});
  }
  return {x};
}

}  // namespace

void add_slicing_ops(Registry& ops) {
  ops.add(
      op::slice,
      {.aliases = {"crop"},
       .doc = "Takes a range of each of the first axes, as Python's slices do.",
       .params = {required(&op::Slice::begin, "begin", "The first index along each axis."),
                  required(&op::Slice::end, "end", "The index to stop before."),
                  param(&op::Slice::step, "step", "The distance between indices; 1 by default.")},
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
          {.doc = "Cuts the ends off axes, down to another array's extents.",
           .inputs = {"data", "shape_like"},
           .params = {param(&op::SliceLike::axes, "axes", "The axes to cut; all by default.")},
           .types = free_second_type,
           .lower = lower_slice_like});
  ops.add(op::split,
          {.aliases = {"split"},
           .doc = "Splits an axis into equal parts.",
           .outputs = split_outputs,
           .params = {required(&SliceChannel::num_outputs, "num_outputs", "The number of parts.")
                          .at_least(1)
                          .at_most(kMaxParts),
                      param(&SliceChannel::axis, "axis", "The axis."),
                      param(&SliceChannel::squeeze_axis, "squeeze_axis",
                            "Remove the axis, which must be left with extent 1.")},
           .infer = infer_split,
           .lower = lower_split});
  ops.add(op::crop,
          {.doc = "Cuts a rectangle out of each image.",
           .count_param = "num_args",
           .params = {required(&Crop::num_args, "num_args", "The number of inputs.").at_most(2),
                      param(&Crop::offset, "offset", "The rectangle's top and left.").at_least(0),
                      param(&Crop::h_w, "h_w", "Its height and width, without a second input.")
                          .at_least(0),
                      param(&Crop::center_crop, "center_crop", "Centre it, whatever the offset.")},
           .lower = lower_crop});
}

}  // namespace emmex::ops
