#include "nn/pooling.h"

#include <algorithm>

#include "base/shape_env.h"
#include "ir/build.h"
#include "ir/math.h"

namespace emmex::nn {
namespace {

using ir::Reduction;
using ir::Value;
using ir::Window;

// The padding at the end that a window needs which starts after that many strides.
Dim overhang(const Window& window, int axis, const Dim& strides, const Dim& size) {
  return max((strides * window.stride[axis]) + window.span(axis) - size, 0);
}

Value window_sums(Value x, const Window& window) {
  return ir::apply(ir::Pool{Reduction::kSum, window}, {x});
}

// What an average divides each window's sum by.
Value window_sizes(const Pool& p, Window window, Value x) {
  Shape counted = x.shape().with(0, 1).with(1, 1);
  for (int axis = 0; p.counts_padding && axis < window.rank(); ++axis) {
    const Dim end = min(p.window.pad_end.dim(axis), window.pad_end.dim(axis));
    counted.set(axis + 2, counted.dim(axis + 2) + window.pad_begin.dim(axis) + end);
    window.pad_begin.set(axis, 0);
    window.pad_end.set(axis, window.pad_end.dim(axis) - end);
  }
  const Shape none = Shape::filled(window.rank(), 0);
  if (surely_equal(window.pad_begin, none) && surely_equal(window.pad_end, none))
    return constant(x.graph(), {x.dtype(), {}}, static_cast<double>(window.size.size()));
  return maximum(window_sums(constant(x.graph(), {x.dtype(), counted}, 1), window), 1);
}

Value global_pool(Value x, const Pool& p) {
  const ir::Axes axes = ir::axis_range(2, x.rank());
  if (p.kind == Pool::Kind::kLp) return lp_norm(x, axes, p.lp);
  if (p.kind != Pool::Kind::kMax) {
    const Value total = sum(as_real(x), axes);
    const Dim count = ir::count_along(x.shape(), axes);
    return p.kind == Pool::Kind::kSum ? total : total / count;
  }
  if (x.rank() < 3 || x.rank() > 5) return reduce(Reduction::kMax, x, axes);
  // Unlike a reduction's, this gradient goes to the first of equal maxima alone.
  const Shape ones = Shape::filled(x.rank() - 2, 1);
  const Shape none = Shape::filled(x.rank() - 2, 0);
  return pool(x, {.window = {x.shape().axes(2, x.rank()), ones, ones, none, none}});
}

}  // namespace

Window padded_window(const Pool& p, const Shape& data) {
  Window window = p.window;
  for (int axis = 0; p.last_window != Pool::LastWindow::kDrop && axis < window.rank(); ++axis) {
    if (data.dim(axis + 2) < 0) continue;
    const std::int64_t stride = window.stride[axis];
    const Dim size = data.dim(axis + 2) + window.pad_begin.dim(axis);
    const Dim slack = size + window.pad_end.dim(axis) - window.span(axis);
    Dim strides = (slack + stride - 1) / stride;
    if (p.last_window == Pool::LastWindow::kEveryStride) {
      strides = (size - 1) / stride;
    } else if (const CheckingShapes checking; slack <= -stride) {
      continue;  // No window fits.
    }
    // Unless the padding is as large as the rest of a window, none can start past the data.
    const bool may_start_outside = window.pad_end.dim(axis) + stride > window.span(axis);
    if (p.last_window == Pool::LastWindow::kKeepIfInside && may_start_outside &&
        strides * stride >= size) {
      if (slack % stride == 0) window.pad_end.set(axis, 0);  // Even whole windows start there.
      strides += -1;
    }
    window.pad_end.set(axis, max(window.pad_end.dim(axis), overhang(window, axis, strides, size)));
  }
  return window;
}

Value pool(Value x, const Pool& p) {
  if (p.window.rank() == 0) return cast(global_pool(x, p), x.dtype());
  const Window window = padded_window(p, x.shape());
  if (p.kind == Pool::Kind::kMax) return ir::apply(ir::Pool{Reduction::kMax, window}, {x});
  if (p.kind == Pool::Kind::kLp) return cast(lp_pool(x, window, p.lp), x.dtype());
  const Value total = window_sums(as_real(x), window);
  return cast(p.kind == Pool::Kind::kSum ? total : total / window_sizes(p, window, as_real(x)),
              x.dtype());
}

Value max_pool_argument(Value x, Value payload, const Pool& p) {
  const ir::Pool maxima = {Reduction::kMax, padded_window(p, x.shape())};
  return cast(ir::apply(maxima, {cast(x, DType::kFloat64), cast(payload, DType::kFloat64)}),
              DType::kInt64);
}

// With the last axis first, the first of equal maxima wins.
ir::Values adaptive_max_pool(Value x, const Shape& grid) {
  const Shape plane = x.shape().axes(2, x.rank());
  Value places = broadcast_to(reshape(iota(x.graph(), plane.size()), plane), x.shape());
  for (int axis = x.rank() - 1; axis >= 2; --axis) {
    const std::int64_t size = x.shape()[axis];
    const std::int64_t count = grid[axis - 2];
    ir::Values maxima;
    ir::Values chosen;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto window_of = [&](Value y) {
        return slice_axis(y, axis, i * size / count, (((i + 1) * size) + count - 1) / count);
      };
      const Value best = argmax(window_of(x), axis);
      maxima.push_back(gather(window_of(x), best, axis));
      chosen.push_back(gather(window_of(places), best, axis));
    }
    x = concatenate(maxima, axis);
    places = concatenate(chosen, axis);
  }
  return {x, places};
}

void share_padding(Window& window, int axis, const Dim& total, bool has_more_at_end) {
  window.pad_begin.set(axis, has_more_at_end ? total / 2 : total - (total / 2));
  window.pad_end.set(axis, total - window.pad_begin.dim(axis));
}

Window with_same_padding(Window window, const Shape& data, bool has_more_at_end) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    const Dim size = data.dim(axis + 2);
    share_padding(window, axis, overhang(window, axis, (size - 1) / window.stride[axis], size),
                  has_more_at_end);
  }
  return window;
}

Value pad_for(const Window& window, Value x, double value) {
  return ir::pad(x, Shape{0, 0}.followed_by(window.pad_begin),
                 Shape{0, 0}.followed_by(window.pad_end), value);
}

}  // namespace emmex::nn
