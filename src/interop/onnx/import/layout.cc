// Operators that move elements without looking at them.

#include "emmex/ops/layout.h"

#include <algorithm>
#include <array>

#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

Shape required(NodeCall& s, std::string_view name, int input) {
  const std::optional<Shape> given = s.integers_or_input(name, input);
  if (!given) fail("it needs its {}", name);
  return *given;
}

ir::Axes axes_or_all(const std::optional<Shape>& axes, Value x) {
  return axes ? ops::distinct_axes(*axes, x.shape()) : ir::all_axes(x.rank());
}

void require_count(const Shape& items, std::size_t count, std::string_view name) {
  if (std::cmp_not_equal(items.rank(), count))
    fail("its {} are {}, but must be {} numbers", name, items, count);
}

Value reshaped(NodeCall& s) {
  const Value x = s[0];
  Shape shape = required(s, "shape", 1);
  const bool allows_zero = s.flag("allowzero");
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!allows_zero && shape.dim(axis) == 0) shape.set(axis, x.dim(checked_axis(axis, x.shape())));
  }
  return reshape(x, checked_shape(ops::completed(shape, x.shape().count())));
}

Value flatten(NodeCall& s) {
  const Shape shape = s[0].shape();
  const std::int64_t given = s.integer("axis", 1);
  const int axis = given == shape.rank() ? shape.rank() : checked_axis(given, shape);
  if (axis == 1 && !shape.is_empty()) return s.apply(op::flatten, {s[0]});
  return reshape(s[0], {shape.axes(0, axis).count(), shape.axes(axis, shape.rank()).count()});
}

Value squeeze(NodeCall& s) {
  const Value x = s[0];
  const std::optional<Shape> given = s.integers_or_input("axes", 1);
  ir::Axes axes = axes_or_all(given, x);
  if (std::erase_if(axes, [&](int axis) { return x.dim(axis) != 1; }) > 0 && given)
    fail("the axes {} of shape {} don't all have size 1", *given, x.shape());
  return reshape(x, ir::permuted(x.shape(), ir::other_axes(x.rank(), axes)));
}

Value unsqueeze(NodeCall& s) {
  const Value x = s[0];
  const Shape given = required(s, "axes", 1);
  Shape shape = checked_shape(Shape::filled(x.rank() + given.rank(), 1));
  for (int source = 0;
       const int axis : ir::other_axes(shape.rank(), ops::distinct_axes(given, shape)))
    shape.set(axis, x.dim(source++));
  return reshape(x, shape);
}

Value transposed(NodeCall& s) {
  const Value x = s[0];
  ir::Axes axes = ir::all_axes(x.rank());
  std::ranges::reverse(axes);
  return transpose(x, s.has("perm") ? ops::distinct_axes(s.integers("perm"), x.shape()) : axes);
}

Values split(NodeCall& s) {
  const Value x = s[0];
  const int axis = s.axis(x, 0);
  const Dim dimension = x.dim(axis);
  const int count = s.output_count();
  const std::optional<Shape> sizes = s.integers_or_input("split", 1);
  if (count == 0 || s.integer("num_outputs", count) != count)
    fail("num_outputs must count its outputs");
  if (sizes) require_count(*sizes, count, "sizes");
  Values parts;
  Dim begin;
  for (int i = 0; i < count; ++i) {
    const Dim size =
        sizes ? (*sizes).dim(i) : min((dimension + count - 1) / count, dimension - begin);
    if (size < 0 || size > dimension - begin || (i + 1 == count && size != dimension - begin))
      fail("its sizes don't add up to the {} of axis {}", dimension, axis);
    parts.push_back(slice_axis(x, axis, begin, begin + size));
    begin += size;
  }
  return parts;
}

Value slice(NodeCall& s) {
  const Value x = s[0];
  const Shape starts = required(s, "starts", 1);
  const Shape ends = required(s, "ends", 2);
  const std::optional<Shape> named = s.integers_or_input("axes", 3);
  const ir::Axes axes =
      named ? axes_or_all(named, x) : ir::all_axes(std::min(starts.rank(), x.rank()));
  const Shape steps = s.integers_or_input("steps", 4).value_or(Shape::filled(starts.rank(), 1));
  for (const Shape* items : {&starts, &ends, &steps})
    require_count(*items, axes.size(), "starts, ends or steps");
  ir::Slice part = {Shape::filled(x.rank(), 0), Shape::filled(x.rank(), 1), x.shape()};
  for (int i = 0; const int axis : axes) {
    // Unlike in Python, a start far before the axis is its first element in a backward slice too.
    const Dim dimension = x.dim(axis);
    const ops::Range range =
        ops::python_range(dimension, max(starts.dim(i), -dimension), ends.dim(i), steps[i]);
    part.begin.set(axis, range.begin);
    part.step.set(axis, range.step);
    part.shape.set(axis, range.count);
    ++i;
  }
  return ir::apply(part, {x});
}

Value tiled(NodeCall& s) {
  Value x = s[0];
  const Shape counts = checked_shape(s.known_integers(s[1]));
  require_count(counts, x.rank(), "repeats");
  for (int axis = 0; axis < x.rank(); ++axis) x = tile(x, axis, counts.dim(axis));
  return x;
}

Value pad_axes(NodeCall& s) {
  using enum nn::Pad::Mode;
  const Value x = s[0];
  const Shape pads = required(s, "pads", 1);
  const Shape none = Shape::filled(x.rank(), 0);
  constexpr std::array kModes = {kConstant, kReflect, kEdge, kWrap};
  nn::Pad layer = {none, none, kModes.at(s.choice("mode", {"constant", "reflect", "edge", "wrap"})),
                   s.real("value", 0)};
  const ir::Axes axes = axes_or_all(s.integers_or_input("axes", 3), x);
  require_count(pads, 2 * axes.size(), "pads");
  for (int i = 0; const int axis : axes) {
    layer.before.set(axis, pads.dim(i));
    layer.after.set(axis, pads.dim(i++ + (pads.rank() / 2)));
  }
  if (s.optional(2) && layer.mode == kConstant) return nn::pad_with(x, layer, as_scalar(s[2]));
  return s.apply(nn::pad, x, layer);
}

Value center_crop_pad(NodeCall& s) {
  const Value x = s[0];
  const Shape sizes = checked_shape(s.known_integers(s[1]));
  const ir::Axes axes = axes_or_all(s.integers_or_input("axes", 2), x);
  require_count(sizes, axes.size(), "sizes");
  nn::Pad layer = {Shape::filled(x.rank(), 0), Shape::filled(x.rank(), 0)};
  for (int i = 0; const int axis : axes) {
    const std::int64_t growth = sizes[i++] - x.shape()[axis];
    layer.before[axis] = growth / 2;
    layer.after[axis] = growth - (growth / 2);
  }
  return s.apply(nn::pad, x, layer);
}

Value moved_blocks(NodeCall& s, bool to_space) {
  const Value x = s.with_rank(0, 4);
  const std::int64_t side = s.integer("blocksize");
  if (side < 1 || side > (1 << 20)) fail("a blocksize of {} is out of range", side);
  const Shape& from = x.shape();
  const Shape spread = to_space
                           ? Shape{from[0], from[1] / (side * side), from[2], side, from[3], side}
                           : Shape{from[0], from[1], from[2] / side, side, from[3] / side, side};
  // From the axes of the blocks in space to those of the blocks in depth.
  const ir::Axes axes = s.choice("mode", {"DCR", "CRD"}) == 0 ? ir::Axes{0, 3, 5, 1, 2, 4}
                                                              : ir::Axes{0, 1, 3, 5, 2, 4};
  if (!to_space)
    return reshape(transpose(reshape(x, spread), axes),
                   {from[0], from[1] * side * side, spread[2], spread[4]});
  return reshape(transpose(reshape(x, ir::permuted(spread, axes)), ir::inverse_of(axes)),
                 {from[0], spread[1], from[2] * side, from[3] * side});
}

}  // namespace

void add_layout(Lowerings& table) {
  table.insert({
      {"CenterCropPad", center_crop_pad},
      {"Concat", [](NodeCall& s) { return concatenate(s.inputs(), s.axis(s[0])); }},
      {"DepthToSpace", [](NodeCall& s) { return moved_blocks(s, true); }},
      {"Expand",
       [](NodeCall& s) {
         return broadcast_to(
             s[0], ir::broadcast_shapes(s[0].shape(), checked_shape(s.known_integers(s[1]))));
       }},
      {"Flatten", flatten},
      {"Pad", pad_axes},
      {"Reshape", reshaped},
      {"Slice", slice},
      {"SpaceToDepth", [](NodeCall& s) { return moved_blocks(s, false); }},
      {"Split", split},
      {"Squeeze", squeeze},
      {"Tile", tiled},
      {"Transpose", transposed},
      {"Unsqueeze", unsqueeze},
  });
}

}  // namespace emmex::onnx
