#include "nn/indexing.h"

#include <algorithm>

#include "base/error.h"
#include "ir/build.h"
#include "ir/math.h"

namespace emmex::nn {
namespace {

using ir::Value;
using ir::Values;

// Advanced indexing as indexing of one axis, into which the indexed ones are merged.
struct MergedIndex {
  /// The order of the data's axes in which the indexed ones are neighbours.
  ir::Axes order;
  /// (the axes before them, the merged axis, the axes after them).
  Shape merged;
  int axis;
  Value positions;

  Shape result_shape() const {
    return merged.axes(0, axis)
        .followed_by(positions.shape())
        .followed_by(merged.axes(axis + 1, merged.rank()));
  }
};

MergedIndex merged_index(Value x, const Values& indices) {
  if (std::ssize(indices) > x.rank())
    fail(ErrorKind::kIndex, "too many indices for shape {}", x.shape());
  ir::Axes indexed;
  Value positions;
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    if (!indices[axis]) continue;
    const Value next = cast(indices[axis], DType::kInt64);
    positions = positions ? positions * x.dim(axis) + next : next;
    indexed.push_back(axis);
  }
  if (!positions) positions = constant(x.graph(), {DType::kInt64, {}}, 0);
  const bool are_neighbours = !indexed.empty() && indexed.back() - indexed[0] < std::ssize(indexed);
  const int axis = are_neighbours ? indexed[0] : 0;
  ir::Axes order = ir::other_axes(x.rank(), indexed);
  const Shape merged =
      ir::permuted(x.shape(), order).with_inserted(axis, ir::count_along(x.shape(), indexed));
  order.insert(order.begin() + axis, indexed.begin(), indexed.end());
  return {order, merged, axis, positions};
}

// For the reductions that no primitive has.
Value scatter_on_host(Value base, Value indices, Value updates, int axis, Scatter how) {
  if (!is_floating(base.dtype()) && size_of(base.dtype()) == 8)
    fail(ErrorKind::kNotImplemented, "this reduction of 64-bit integers is not supported");
  const Value places = gather(reshape(iota(base.graph(), base.shape().size()), base.shape()),
                              broadcast_to(indices, updates.shape()), axis);
  if (places.shape() != updates.shape())
    fail("updates {} don't fit data {}", updates.shape(), base.shape());
  const auto kernel = [how](ir::HostArrays in, ir::HostArrays out) {
    const std::span<double> result = out[0].elements<double>();
    std::ranges::copy(in[0].elements<double>(), result.begin());
    for (std::size_t i = 0; const std::int64_t place : in[1].elements<std::int64_t>()) {
      const double update = in[2].elements<double>()[i++];
      double& element = result[place];
      if (how == Scatter::kMultiply) element *= update;
      if (how == Scatter::kMax) element = std::max(element, update);
      if (how == Scatter::kMin) element = std::min(element, update);
    }
  };
  const Value real = cast(base, DType::kFloat64);
  return cast(ir::host(text("scatter {}", static_cast<int>(how)),
                       {real, places, cast(updates, DType::kFloat64)}, {real.type()}, kernel)[0],
              base.dtype());
}

Value scatter(Value base, Value indices, Value updates, int axis, Scatter how) {
  if (how == Scatter::kReplace) return scatter_set(base, indices, updates, axis);
  if (how != Scatter::kAdd) return scatter_on_host(base, indices, updates, axis, how);
  return cast(scatter_add(widened(base), indices, widened(updates), axis), base.dtype());
}

ir::Slice covered_part(Value x, Value indices, int axis) {
  const auto fits = [&](int other) { return indices.dim(other) <= x.dim(other); };
  if (indices.rank() != x.rank() || !std::ranges::all_of(ir::other_axes(x.rank(), {axis}), fits))
    fail("indices {} must have the rank of data {}, and be no larger except on axis {}",
         indices.shape(), x.shape(), axis);
  return {Shape::filled(x.rank(), 0), Shape::filled(x.rank(), 1),
          indices.shape().with(axis, x.dim(axis))};
}

}  // namespace

Value checked_indices(Value indices, const Dim& size, IndexCheck check) {
  Value counted = cast(indices, DType::kInt64);
  if (check.allows_negative) counted = where(counted < 0, counted + size, counted);
  return provided((counted >= 0) & (counted < size), counted,
                  "an index is out of range for an axis of size ", check.error, size);
}

Values checked_tuples(Value tuples, int axis, const Shape& indexed) {
  if (tuples.rank() < 1 || tuples.shape()[axis] > indexed.rank())
    fail("indices {} don't fit the axes {}", tuples.shape(), indexed);
  Values indices;
  for (int i = 0; i < tuples.shape()[axis]; ++i)
    indices.push_back(checked_indices(index_axis(tuples, axis, i), indexed.dim(i)));
  if (indices.empty()) fail("indices {} name no axis", tuples.shape());
  return indices;
}

Value index(Value x, const Values& indices) {
  const MergedIndex where = merged_index(x, indices);
  return take(reshape(transpose(x, where.order), where.merged), where.positions, where.axis);
}

Value index_put(Value x, const Values& indices, Value updates, Scatter how) {
  const MergedIndex where = merged_index(x, indices);
  const Shape shape = where.result_shape();
  while (updates.rank() > shape.rank() && updates.dim(0) == 1) updates = index_axis(updates, 0, 0);
  if (updates.rank() > shape.rank() || ir::broadcast_shapes(updates.shape(), shape) != shape)
    fail("the values are {}, but the indices select {} of {}", updates.shape(), shape, x.shape());
  const Value base = transpose(x, where.order);
  const Value slices = reshape(broadcast_to(cast(updates, x.dtype()), shape),
                               where.merged.with(where.axis, where.positions.shape().count()));
  const Value y =
      scatter(reshape(base, where.merged), along_axis(where.positions, where.axis, slices.rank()),
              slices, where.axis, how);
  return transpose(reshape(y, base.shape()), ir::inverse_of(where.order));
}

Value gather_elements(Value x, Value indices, int axis) {
  const ir::Slice part = covered_part(x, indices, axis);
  return gather(part.shape == x.shape() ? x : ir::apply(part, {x}), indices, axis);
}

Value scatter_elements(Value x, Value indices, Value updates, int axis, Scatter how) {
  const ir::Slice part = covered_part(x, indices, axis);
  if (part.shape == x.shape()) return scatter(x, indices, updates, axis, how);
  return ir::apply(ir::SliceUpdate{part.begin, part.step},
                   {x, scatter(ir::apply(part, {x}), indices, updates, axis, how)});
}

// float32 has the faster kernels, as far as it holds every position.
Value one_hot(Value indices, const Dim& depth, int axis) {
  const DType dtype = depth < (1 << 24) ? DType::kFloat32 : DType::kInt64;
  return ir::equal(with_axis(cast(cast(indices, DType::kInt64), dtype), axis),
                   along_axis(iota(indices.graph(), depth, dtype), axis, indices.rank() + 1));
}

}  // namespace emmex::nn
