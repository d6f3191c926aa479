#include "ops/window.h"

namespace emmex::ops {

ChannelOrder::ChannelOrder(std::optional<op::Layout> layout, int spatial_rank)
    : to_first_(ir::all_axes(spatial_rank + 2)) {
  if (!layout) return;
  // The enum lists three, two and one spatial axes, with the channels first and then last.
  const int code = static_cast<int>(*layout);
  if (3 - (code % 3) != spatial_rank) {
    fail("the layout has {} spatial axes, but {} are needed", 3 - (code % 3), spatial_rank);
  }
  if (*layout < op::Layout::kNDHWC) return;
  to_first_.insert(to_first_.begin() + 1, to_first_.back());
  to_first_.pop_back();
}

Shape ChannelOrder::shape_at(Shapes& s, int port) const {
  const int rank = static_cast<int>(to_first_.size());
  if (s[port].has_rank() && s[port].rank() != rank) {
    fail("{} is {}, but a kernel of {} axes needs {} axes there", s.name_of(port), s[port],
         rank - 2, rank);
  }
  s.unify(port, Shape::filled(rank, kUnknownDimension));
  return ir::permuted(s[port], to_first_);
}

void ChannelOrder::unify(Shapes& s, int port, const Shape& shape) const {
  s.unify(port, ir::permuted(shape, ir::inverse_of(to_first_)));
}

Shape per_axis(const Shape& given, const Shape& kernel, std::int64_t fallback,
               std::string_view name) {
  if (given.rank() == 0) return Shape::filled(kernel.rank(), fallback);
  if (given.rank() != kernel.rank()) {
    fail("{} is {}, but needs an item for each axis of kernel {}", name, given, kernel);
  }
  return given;
}

ir::Window window_of(const Shape& kernel, const Shape& stride, const Shape& dilate,
                     const Shape& pad) {
  if (kernel.rank() < 1 || kernel.rank() > 3)
    fail("kernel is {}, but must have 1, 2 or 3 axes", kernel);
  const Shape padding =
      per_axis(pad == Shape::filled(pad.rank(), 0) ? Shape() : pad, kernel, 0, "pad");
  ir::Window window = {kernel, per_axis(stride, kernel, 1, "stride"),
                       per_axis(dilate, kernel, 1, "dilate"), padding, padding};
  window.check();
  return window;
}

Shape positions_over(const ir::Window& window, const Shape& data) {
  Shape positions;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Dim dimension = data.dim(axis + 2);
    positions.push_back(dimension < 0 ? kUnknownDimension : window.positions(axis, dimension));
  }
  return positions;
}

}  // namespace emmex::ops
