#include "backend/layout.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "base/shape_env.h"
#include "ir/build.h"

namespace emmex::backend {

Layout Layout::dense(ir::Type type, const ir::Axes& order) {
  Shape strides = type.shape;
  Dim stride = 1;
  for (const int axis : std::views::reverse(order)) {
    strides.set(axis, stride);
    if (type.shape.dim(axis) != 0) stride *= type.shape.dim(axis);
  }
  return {std::move(type), std::move(strides)};
}

Layout Layout::row_major(ir::Type type) {
  const ir::Axes order = ir::all_axes(type.shape.rank());
  return dense(std::move(type), order);
}

ir::Axes Layout::order() const {
  ir::Axes axes = ir::all_axes(rank());
  // Any order is right, so it needs no guard.
  std::ranges::stable_sort(axes, std::greater(),
                           [&](int axis) { return std::abs(strides.dim(axis).hint()); });
  return axes;
}

bool Layout::is_dense_in(const ir::Axes& order) const { return matches(dense(type, order)); }

bool Layout::is_row_major() const { return matches(row_major(type)); }

bool Layout::is_broadcast() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (strides.dim(axis) == 0 && shape().dim(axis) > 1) return true;
  }
  return false;
}

bool Layout::matches(const Layout& other) const {
  if (shape() != other.shape() || size_of(dtype()) != size_of(other.dtype())) return false;
  for (int axis = 0; axis < rank(); ++axis) {
    if (!surely_equal(strides.dim(axis), other.strides.dim(axis)) && shape().dim(axis) > 1 &&
        strides.dim(axis) != other.strides.dim(axis))
      return shape().is_empty();
  }
  return true;
}

std::optional<Layout> Layout::reshaped(const Shape& new_shape) const {
  Layout result = row_major({dtype(), new_shape});
  if (new_shape.is_empty()) return result;
  // From the innermost axis on, new axes divide up runs of old ones that are evenly spaced.
  int old_axis = rank() - 1;
  Dim run = 1;
  Dim stride = 1;
  for (int axis = new_shape.rank() - 1; axis >= 0; --axis) {
    const Dim size = new_shape.dim(axis);
    // A size that divides the run only by chance gains nothing but a guard.
    for (; !surely_equal(run % size, 0); --old_axis) {
      if (old_axis < 0) return std::nullopt;
      if (shape().dim(old_axis) == 1) continue;
      if (surely_equal(run, 1)) stride = strides.dim(old_axis);
      if (!surely_equal(strides.dim(old_axis), stride * run)) return std::nullopt;
      run *= shape().dim(old_axis);
    }
    result.strides.set(axis, stride);
    stride *= size;
    run = run / size;
  }
  return result;
}

Layout Layout::stepped(const Shape& step, const Shape& part) const {
  Layout result = {{dtype(), part}, strides};
  for (int axis = 0; axis < rank(); ++axis) {
    if (!surely_equal(step.dim(axis), 1) && part.dim(axis) > 1)
      result.strides.set(axis, strides.dim(axis) * step.dim(axis));
  }
  return result;
}

Dim Layout::offset_bytes(const Shape& position) const {
  Dim offset;
  for (int axis = 0; axis < rank(); ++axis) offset += position.dim(axis) * strides.dim(axis);
  return offset * size_of(dtype());
}

Layout Layout::with_sizes(const Sizes& sizes) const {
  return {{dtype(), sizes(shape())}, sizes(strides)};
}

ir::Axes channels_last(int rank) {
  ir::Axes order = ir::other_axes(rank, {1});
  order.push_back(1);
  return order;
}

ir::Axes common_order(std::span<const Layout> inputs, int rank) {
  for (const Layout& input : inputs) {
    if (!input.is_broadcast() && !input.is_row_major()) return input.order();
  }
  return ir::all_axes(rank);
}

}  // namespace emmex::backend
