#include "backend/layout.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "ir/build.h"

namespace emmex::backend {

Layout Layout::dense(ir::Type type, const ir::Axes& order) {
  Shape strides = type.shape;
  std::int64_t stride = 1;
  for (const int axis : std::views::reverse(order)) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(type.shape[axis], 1);
  }
  return {std::move(type), std::move(strides)};
}

Layout Layout::row_major(ir::Type type) {
  const ir::Axes order = ir::all_axes(type.shape.rank());
  return dense(std::move(type), order);
}

ir::Axes Layout::order() const {
  ir::Axes axes = ir::all_axes(rank());
  std::ranges::stable_sort(axes, std::greater(), [&](int axis) { return std::abs(strides[axis]); });
  return axes;
}

bool Layout::is_dense_in(const ir::Axes& order) const { return matches(dense(type, order)); }

bool Layout::is_row_major() const { return matches(row_major(type)); }

bool Layout::is_broadcast() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape()[axis] > 1 && strides[axis] == 0) return true;
  }
  return false;
}

bool Layout::matches(const Layout& other) const {
  if (shape() != other.shape() || size_of(dtype()) != size_of(other.dtype())) return false;
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape()[axis] > 1 && strides[axis] != other.strides[axis]) return shape().size() == 0;
  }
  return true;
}

std::optional<Layout> Layout::reshaped(const Shape& new_shape) const {
  Layout result = row_major({dtype(), new_shape});
  if (new_shape.size() == 0) return result;
  // From the innermost axis on, new axes divide up runs of old ones that are evenly spaced.
  int old_axis = rank() - 1;
  std::int64_t run = 1;
  std::int64_t stride = 1;
  for (int axis = new_shape.rank() - 1; axis >= 0; --axis) {
    for (; run % new_shape[axis] != 0; --old_axis) {
      if (shape()[old_axis] == 1) continue;
      if (run == 1) stride = strides[old_axis];
      if (strides[old_axis] != stride * run) return std::nullopt;
      run *= shape()[old_axis];
    }
    result.strides[axis] = stride;
    stride *= new_shape[axis];
    run /= new_shape[axis];
  }
  return result;
}

Layout Layout::stepped(const Shape& step, const Shape& part) const {
  Layout result = {{dtype(), part}, strides};
  for (int axis = 0; axis < rank(); ++axis) {
    if (part[axis] > 1) result.strides[axis] *= step[axis];
  }
  return result;
}

std::int64_t Layout::offset_bytes(const Shape& position) const {
  std::int64_t offset = 0;
  for (int axis = 0; axis < rank(); ++axis) offset += position[axis] * strides[axis];
  return offset * static_cast<std::int64_t>(size_of(dtype()));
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
