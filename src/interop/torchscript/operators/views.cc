// Operators whose results share their input's elements.

#include <algorithm>

#include "base/shape_env.h"
#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/operators/dtypes.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/tensor.h"
#include "ops/inference.h"

namespace emmex::torchscript {
namespace {

using Kind = ViewStep::Kind;

const Shape& shape_of(const Tensor& x) { return x->proxy.shape(); }

// Infers the -1, if there is one, so that the shape has `size` elements.
Shape completed(const Shape& shape, const Dim& size) {
  const Shape hints = Sizes()(shape);
  if (hints.rank() > 64 ||
      std::ranges::any_of(hints, [](Int dimension) { return dimension < -1; }) ||
      std::ranges::count(hints, -1) > 1 ||
      (std::ranges::count(hints, -1) == 1 && std::ranges::count(hints, 0) > 0))
    fail("{} is no shape", shape);
  return ops::completed(shape, size);
}

int real_axis(In in, int index) {
  if (in[0].rank() == 0) fail(ErrorKind::kIndex, "this needs a tensor with an axis");
  return in.axis(index, in[0].rank());
}

Tensor narrowed(const Tensor& x, int axis, const Dim& begin, const Dim& count, Int step = 1) {
  return view(x, {Kind::kSlice,
                  shape_of(x).with(axis, count),
                  {axis},
                  begin,
                  count.is_symbolic() || count > 1 ? step : 1});
}

Tensor selected(const Tensor& x, int axis, const Dim& position) {
  return view_as(narrowed(x, axis, checked_position(position, shape_of(x).dim(axis)), 1),
                 shape_of(x).without(axis));
}

IValue sliced(In in) {
  const int axis = real_axis(in, 1);
  const Int step = in.has(4) ? in.integer(4) : 1;
  if (step <= 0) fail(ErrorKind::kValue, "a tensor's slice needs a step above 0");
  const Dim size = in[0].shape().dim(axis);
  const auto bound = [&](int index, const Dim& fallback) {
    // No dimension is this large, and saved code has the largest int for an open end.
    constexpr Int kBeyond = Int{1} << 56;
    if (!in.has(index)) return fallback;
    const Dim given = in.dim(index);
    if (given.hint() >= kBeyond || given.hint() <= -kBeyond) return given.hint() > 0 ? size : 0;
    return clamp(given < 0 ? given + size : given, 0, size);
  };
  const Dim begin = bound(2, 0);
  const Dim length = max(bound(3, size) - begin, 0);
  return narrowed(in.tensor(0), axis, begin,
                  step >= Int{1} << 56 ? min(length, 1) : divided_up(length, step), step);
}

IValue narrow(In in) {
  const int axis = real_axis(in, 1);
  const Dim dimension = in[0].shape().dim(axis);
  const Dim begin = in.dim(2) == dimension ? dimension : checked_position(in.dim(2), dimension);
  if (const CheckingShapes checking; in.dim(3) < 0 || in.dim(3) > dimension - begin)
    fail(ErrorKind::kIndex, "{} items from {} on exceed the size {}", in.dim(3), begin, dimension);
  return narrowed(in.tensor(0), axis, begin, in.dim(3));
}

Tensor permuted_view(const Tensor& x, const Shape& given) {
  const Shape& old = shape_of(x);
  Shape axes;
  Shape shape;
  for (const Int axis : given) axes.push_back(checked_axis(axis, old.rank()));
  if (!std::ranges::is_permutation(axes, axes_of(old.rank())))
    fail("{} is no order of the axes of shape {}", given, old);
  for (const Int axis : axes) shape.push_back(old.dim(static_cast<int>(axis)));
  return view(x, {Kind::kPermute, shape, axes});
}

Tensor swapped(const Tensor& x, Int first, Int second) {
  const int rank = shape_of(x).rank();
  const int a = checked_axis(first, rank);
  const int b = checked_axis(second, rank);
  return a == b ? x : permuted_view(x, axes_of(rank).with(a, b).with(b, a));
}

IValue reversed_axes(In in) {
  Shape axes;
  for (int axis = in[0].rank(); axis-- > 0;) axes.push_back(axis);
  return permuted_view(in.tensor(0), axes);
}

Tensor expanded(const Tensor& x, Shape shape) {
  const int added = shape.rank() - shape_of(x).rank();
  for (int axis = std::max(added, 0); axis < shape.rank() && added >= 0; ++axis) {
    if (shape.dim(axis) == -1) shape.set(axis, shape_of(x).dim(axis - added));
  }
  if (added < 0 || !shape.is_known()) fail("shape {} can't be expanded to {}", shape_of(x), shape);
  return view(x, {Kind::kExpand, shape});
}

IValue squeezed(In in) {
  const Shape old = in[0].shape();
  std::vector<bool> may_go(std::max(old.rank(), 1), !in.has(1));
  for (const Int axis : in.ints(1)) may_go[checked_axis(axis, old.rank())] = true;
  Shape shape;
  for (int axis = 0; axis < old.rank(); ++axis) {
    if (!may_go[axis] || old.dim(axis) != 1) shape.push_back(old.dim(axis));
  }
  return view_as(in.tensor(0), shape);
}

IValue flattened(In in) {
  const Shape old = in[0].rank() == 0 ? Shape{1} : in[0].shape();
  const int first = in.axis(1, old.rank());
  const int end = in.axis(2, old.rank()) + 1;
  if (first >= end) fail("start_dim must not come after end_dim");
  return reshaped(in.tensor(0), old.axes(0, first)
                                    .followed_by({old.axes(first, end).count()})
                                    .followed_by(old.axes(end, old.rank())));
}

IValue unflattened(In in) {
  const int axis = real_axis(in, 1);
  const Shape old = in[0].shape();
  return view_as(in.tensor(0), old.axes(0, axis)
                                   .followed_by(completed(in.ints(2), old.dim(axis)))
                                   .followed_by(old.axes(axis + 1, old.rank())));
}

IValue parts_of(In in, int axis, const Shape& sizes) {
  IValues parts;
  Int begin = 0;
  const Int dimension = in[0].shape()[axis];
  for (const Int size : sizes) {
    if (size < 0 || size > dimension - begin) break;
    parts.emplace_back(narrowed(in.tensor(0), axis, std::exchange(begin, begin + size), size));
  }
  if (begin != dimension || std::ssize(parts) != sizes.rank())
    fail("the sizes {} must add up to the size {}", sizes, dimension);
  return list_of(std::move(parts));
}

// Splits an axis into parts of that size; the last may be shorter.
IValue parts_of(In in, int axis, Int size) {
  const Int dimension = in[0].shape()[axis];
  if (size < 0 || (size == 0 && dimension > 0)) fail("the parts' size must be above 0");
  Shape sizes;
  for (Int left = dimension; left > 0 || sizes.rank() == 0; left -= size)
    sizes.push_back(std::min(size, left));
  return parts_of(in, axis, sizes);
}

IValue chunks(In in) {
  const int axis = real_axis(in, 2);
  if (in.integer(1) <= 0) fail("chunks must be above 0");
  const Int dimension = in[0].shape()[axis];
  if (dimension == 0)
    return parts_of(in, axis,
                    Shape::filled(static_cast<int>(repeated_length(1, in.integer(1))), 0));
  return parts_of(in, axis, (dimension - 1) / in.integer(1) + 1);
}

IValue unbound(In in) {
  const int axis = real_axis(in, 1);
  IValues parts(repeated_length(1, in[0].shape()[axis]));
  for (Int i = 0; i < std::ssize(parts); ++i) parts[i] = selected(in.tensor(0), axis, i);
  return list_of(std::move(parts));
}

IValue broadcast_all(In in) {
  Shape shape;
  for (const Proxy& x : in.proxies(0)) shape = broadcast_shapes(shape, x.shape());
  IValues results;
  for (const IValue& x : in.items(0))
    results.push_back(call_operator("expand", {x, list_of(shape)}));
  return list_of(std::move(results));
}

IValue grid(In in) {
  if (in.string(1) != "ij" && in.string(1) != "xy") fail("indexing must be \"ij\" or \"xy\"");
  const int count = static_cast<int>(in.items(0).size());
  IValues lines;
  for (int i = 0; i < count; ++i) {
    const int axis = in.string(1) == "xy" && count > 1 && i < 2 ? 1 - i : i;
    const Shape shape =
        Shape::filled(count, 1).with(axis, proxy_of(in.items(0)[i]).shape().count());
    lines.push_back(call_operator("view", {in.items(0)[i], list_of(shape)}));
  }
  return call_operator("broadcast_tensors", {list_of(std::move(lines))});
}

}  // namespace

void add_view_operators(Table& table) {
  table.add("view|_unsafe_view(Tensor self, int... size)", [](In in) {
    return view_as(in.tensor(0), completed(in.ints(1), in[0].shape().count()));
  });
  table.add("reshape(Tensor self, int... shape)", [](In in) {
    return reshaped(in.tensor(0), completed(in.ints(1), in[0].shape().count()));
  });
  table.add("view_as(Tensor self, Tensor other)",
            [](In in) { return view_as(in.tensor(0), in[1].shape()); });
  table.add("reshape_as(Tensor self, Tensor other)",
            [](In in) { return reshaped(in.tensor(0), in[1].shape()); });
  table.add("flatten(Tensor self, int start_dim=0, int end_dim=-1)", flattened);
  table.add("unflatten(Tensor self, int dim, int[] sizes)", unflattened);
  table.add("contiguous(Tensor self, int memory_format=0)", [](In in) {
    return in.integer(1) == kContiguousFormat ? contiguous(in.tensor(0))
                                              : possible_view_of(in.tensor(0), in[0]);
  });
  table.add("atleast_1d(Tensor self)",
            [](In in) { return in[0].rank() == 0 ? view_as(in.tensor(0), {1}) : in.tensor(0); });
  table.add("squeeze(Tensor self, ints? dim=None)", squeezed);
  table.add("unsqueeze(Tensor self, int dim)", [](In in) {
    return view_as(in.tensor(0), in[0].shape().with_inserted(in.axis(1, in[0].rank() + 1), 1));
  });
  table.add("permute(Tensor self, int... dims)",
            [](In in) { return permuted_view(in.tensor(0), in.ints(1)); });
  table.add("transpose|swapaxes(Tensor self, int dim0, int dim1)",
            [](In in) { return swapped(in.tensor(0), in.integer(1), in.integer(2)); });
  table.add("t(Tensor self)", [](In in) {
    if (in[0].rank() > 2) fail("t() needs at most 2 axes, but the shape is {}", in[0].shape());
    return reversed_axes(in);
  });
  table.add("T|numpy_T(Tensor self)", reversed_axes);
  table.add("mT(Tensor self)", [](In in) { return swapped(in.tensor(0), -2, -1); });
  table.add("movedim|moveaxis(Tensor self, int source, int destination)", [](In in) {
    const int from = real_axis(in, 1);
    return permuted_view(in.tensor(0),
                         axes_of(in[0].rank()).without(from).with_inserted(real_axis(in, 2), from));
  });
  table.add("expand|broadcast_to(Tensor self, int... size, bool implicit=False)",
            [](In in) { return expanded(in.tensor(0), in.ints(1)); });
  table.add("expand_as(Tensor self, Tensor other)",
            [](In in) { return expanded(in.tensor(0), in[1].shape()); });
  table.add("broadcast_tensors(Tensor[] tensors)", broadcast_all);
  table.add("meshgrid(Tensor[] tensors, str indexing='ij')", grid);
  table.add("detach|data(Tensor self)",
            [](In in) { return view(in.tensor(0), {Kind::kDetach, in[0].shape()}); });

  table.add("select(Tensor self, int dim, int index)",
            [](In in) { return selected(in.tensor(0), real_axis(in, 1), in.dim(2)); });
  table.add("slice(Tensor self, int dim=0, int? start=None, int? end=None, int? step=None)",
            sliced);
  table.add("narrow(Tensor self, int dim, int start, int length)", narrow);
  table.add("split|unsafe_split(Tensor self, int split_size, int dim=0)",
            [](In in) { return parts_of(in, real_axis(in, 2), in.integer(1)); });
  table.add("split|split_with_sizes(Tensor self, int[] split_sizes, int dim=0)",
            [](In in) { return parts_of(in, real_axis(in, 2), in.ints(1)); });
  table.add("chunk|unsafe_chunk(Tensor self, int chunks, int dim=0)", chunks);
  table.add("unbind(Tensor self, int dim=0)", unbound);
  table.mark_row_major("reshape reshape_as flatten contiguous");
}

}  // namespace emmex::torchscript
