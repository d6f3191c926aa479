// Operators that copy elements to new places: joining, repeating, turning and padding.

#include <algorithm>

#include "base/shape_env.h"
#include "emmex/ops/layout.h"
#include "emmex/ops/numpy_elementwise.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/formulas.h"
#include "nn/precision.h"

namespace emmex::torchscript {
namespace {

Proxies in_one_dtype(Proxies parts) {
  if (parts.empty()) fail("there must be at least one tensor");
  DType dtype = parts[0].dtype();
  for (const Proxy& part : parts) dtype = nn::promoted(dtype, part.dtype());
  for (Proxy& part : parts) part = cast(part, dtype);
  return parts;
}

Proxy joined(In in) {
  Proxies parts = in_one_dtype(in.proxies(0));
  Proxy first = parts[0];
  // An empty vector joins anything.
  std::erase_if(parts, [](const Proxy& part) { return part.shape() == Shape{0}; });
  if (parts.empty()) return first;
  if (parts[0].rank() == 0) fail("tensors without axes can't be joined; use stack()");
  return concatenate(parts, in.axis(1, parts[0].rank()));
}

Proxy stacked(In in) {
  const Proxies parts = in_one_dtype(in.proxies(0));
  return apply(op::stack, parts, {.axis = in.axis(1, parts[0].rank() + 1)});
}

Proxy tiled(const Proxy& x, const Shape& counts) {
  if (counts.rank() < x.rank() || !counts.is_known())
    fail("a tensor of shape {} can't be repeated {} times", x.shape(), counts);
  const Shape old = Shape::filled(counts.rank() - x.rank(), 1).followed_by(x.shape());
  Shape spaced;
  Shape spread;
  Shape shape;
  for (int axis = 0; axis < old.rank(); ++axis) {
    const Dim count = counts.dim(axis);
    const Dim size = old.dim(axis);
    if (count != 1 && size != 1) {
      spaced.push_back(1);
      spread.push_back(count);
    }
    shape.push_back(Shape{count, size}.count());
    spaced.push_back(size);
    spread.push_back(size == 1 ? count : size);
  }
  return reshape(broadcast_to(reshape(x, spaced), spread), shape);
}

Proxy flat_unless(const Proxy& x, bool has_axis) {
  return has_axis && x.rank() > 0 ? x : reshape(x, {x.shape().count()});
}

Proxy interleaved(In in) {
  const Proxy x = flat_unless(in[0], in.has(2));
  return apply(op::repeat, {x}, {in.integer(1), in.has(2) ? in.axis(2, x.rank()) : 0});
}

Proxy flipped(const Proxy& x, int axis) {
  return x.rank() == 0 ? x : apply(op::reverse, {x}, {{axis}});
}

Proxy rolled(In in) {
  const Shape shifts = in.ints(1);
  Proxy x = flat_unless(in[0], in.ints(2).rank() > 0);
  const Shape axes = in.ints(2).rank() > 0 ? in.ints(2) : Shape{0};
  if (shifts.rank() != axes.rank()) fail("shifts and dims must be equally long");
  for (int i = 0; i < axes.rank() && !x.shape().is_empty(); ++i) {
    const int axis = checked_axis(axes[i], x.rank());
    const Int dimension = x.shape()[axis];
    const Int shift = (shifts[i] % dimension + dimension) % dimension;
    if (shift > 0)
      x = concatenate(
          {slice(x, axis, dimension - shift, shift), slice(x, axis, 0, dimension - shift)}, axis);
  }
  return reshape(x, in[0].shape());
}

Proxy triangle(In in, op::Function<> keeps) {
  const Proxy x = in[0];
  if (x.rank() < 2) fail("this needs at least 2 axes, but the shape is {}", x.shape());
  const Dim rows = x.shape().dim(x.rank() - 2);
  const Proxy offsets =
      positions(x.shape().dim(x.rank() - 1)) - reshape(positions(rows), {rows, 1});
  return where(combine(keeps, offsets, number_like(offsets, in.value(1))), x, number_like(x, 0.0));
}

// The widths are pairs, from the last axis backwards; one below zero cuts.
Proxy padded(const Proxy& x, const Shape& widths, const std::string& mode, const IValue& number) {
  using enum nn::Pad::Mode;
  static const ByName<nn::Pad::Mode> modes = {
      {"circular", kWrap}, {"constant", kConstant}, {"reflect", kReflect}, {"replicate", kEdge}};
  if (widths.rank() % 2 != 0 || widths.rank() / 2 > x.rank())
    fail("pad {} must be pairs for the last axes of shape {}", widths, x.shape());
  if (!modes.contains(mode)) fail("there is no mode {}", string_literal(mode));
  const Shape none = Shape::filled(x.rank(), 0);
  nn::Pad layer = {none, none, modes.at(mode), number.is_none() ? 0 : number.real(), false};
  for (int pair = 0; pair < widths.rank() / 2; ++pair) {
    const int axis = x.rank() - 1 - pair;
    const Int width =
        std::max(layer.before[axis] = widths[2 * pair], layer.after[axis] = widths[(2 * pair) + 1]);
    const Dim size = x.shape().dim(axis);
    if (const CheckingShapes checking;
        width > 0 && layer.mode != kConstant &&
        (layer.mode == kEdge ? size == 0 : width > size - (layer.mode == kReflect ? 1 : 0)))
      fail("an axis of {} can't be padded by {} in mode {}", size, width, string_literal(mode));
  }
  if (layer.mode != kConstant || is_floating(x.dtype())) return apply(nn::pad, x, layer);
  // A double doesn't hold every int64.
  const auto filling = [](const ir::Values& in, const nn::Pad& p) {
    return nn::pad_with(in[0], p, in[1]);
  };
  return formula({x, number_like(x, number)}, filling, layer);
}

Proxy shuffled_pixels(In in) {
  const Shape old = in[0].shape();
  const Int factor = in.integer(1);
  const int rank = old.rank();
  if (rank < 3 || factor < 1 || old[rank - 3] % Shape{factor, factor}.size() != 0)
    fail("the channels of shape {} can't be spread by {}", old, factor);
  const Shape batch = old.axes(0, rank - 3);
  const Int channels = old[rank - 3] / factor / factor;
  const Proxy x = reshape(
      in[0], {batch.count(), channels, factor, factor, old.dim(rank - 2), old.dim(rank - 1)});
  return reshape(
      transpose(x, {0, 1, 4, 2, 5, 3}),
      batch.followed_by({channels, old.dim(rank - 2) * factor, old.dim(rank - 1) * factor}));
}

}  // namespace

void add_joining_operators(Table& table) {
  table.add("cat|concat|concatenate(Tensor[] tensors, int dim=0)", joined);
  table.add("stack(Tensor[] tensors, int dim=0)", stacked);
  table.add("repeat(Tensor self, int... repeats)", [](In in) { return tiled(in[0], in.ints(1)); });
  table.add("tile(Tensor self, int... dims)", [](In in) {
    return tiled(
        in[0],
        Shape::filled(std::max(in[0].rank() - in.ints(1).rank(), 0), 1).followed_by(in.ints(1)));
  });
  table.add("repeat_interleave(Tensor self, int repeats, int? dim=None)", interleaved);
  table.add("flip(Tensor self, int... dims)", [](In in) {
    Proxy x = in[0];
    for (const Int axis : in.ints(1)) x = flipped(x, checked_axis(axis, x.rank()));
    return x;
  });
  table.add("roll(Tensor self, ints shifts, ints dims=[])", rolled);
  table.add("tril(Tensor self, int diagonal=0)",
            [](In in) { return triangle(in, op::np::less_equal); });
  table.add("triu(Tensor self, int diagonal=0)",
            [](In in) { return triangle(in, op::np::greater_equal); });
  table.add("pad(Tensor self, int[] pad, str mode='constant', Scalar? value=None)", [](In in) {
    if (in.string(2) != "constant" && in.has(3) && in.real(3) != 0)
      fail("only the constant mode takes a value");
    return padded(in[0], in.ints(1), in.string(2), in.has(3) ? in.value(3) : 0.0);
  });
  table.add("constant_pad_nd(Tensor self, int[] pad, Scalar value=0)",
            [](In in) { return padded(in[0], in.ints(1), "constant", in.value(2)); });
  table.add("reflection_pad1d|reflection_pad2d|reflection_pad3d(Tensor self, int[] padding)",
            [](In in) { return padded(in[0], in.ints(1), "reflect", {}); });
  table.add("replication_pad1d|replication_pad2d|replication_pad3d(Tensor self, int[] padding)",
            [](In in) { return padded(in[0], in.ints(1), "replicate", {}); });
  table.add("pixel_shuffle(Tensor self, int upscale_factor)", shuffled_pixels);
  table.add_in_place("tril triu");
  table.mark_row_major("repeat tile");
}

}  // namespace emmex::torchscript
