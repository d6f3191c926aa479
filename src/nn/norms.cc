#include "nn/norms.h"

#include <cmath>

#include "ir/build.h"
#include "ir/numerics.h"
#include "nn/pooling.h"

namespace emmex::nn {
namespace {

using ir::Axes;
using ir::Reduction;
using ir::Value;
using ir::Values;

// Relative to the element with the largest power, no power overflows and not all underflow.
Value relative_root(Value x, const Axes& axes, LpOptions options) {
  const Value unit = unit_of(x, axes, options.p > 0 ? Reduction::kMax : Reduction::kMin);
  const Value powers = ir::pow(abs(x) / unit, options.p);
  if (!options.is_signed) return ir::pow(sum(powers, axes), 1 / options.p) * unit;
  const Value total = sum(sign(x) * powers, axes);
  return sign(total) * ir::pow(abs(total), 1 / options.p) * unit;
}

}  // namespace

Value l2_norm(Value x, const Axes& axes, L2Options options) {
  const Value real = as_real(x);
  const bool squares_fit = !is_floating(x.dtype()) || x.dtype() == DType::kFloat16;
  const Value norm = squares_fit ? sqrt(sum(square(real), axes) / options.divisor + options.epsilon)
                                 : ir::root_of_squares(
                                       real, [&](Value terms) { return sum(terms, axes); },
                                       options.divisor, options.epsilon);
  return with_gradient(norm, {real}, [options](const Values& in, Value result, Value grad) {
    return Values{divided_by_norm(in[0], result) * (grad / options.divisor)};
  });
}

Value unit_of(Value x, const Axes& axes, Reduction extreme) {
  if (x.shape().is_empty())
    return constant(x.graph(), {x.dtype(), ir::reduced(x.shape(), axes)}, 1);
  const Value magnitude = reduce(extreme, abs(stop_gradient(x)), axes);
  return where(is_finite(magnitude) & (magnitude > 0), magnitude, 1);
}

Value lp_norm(Value x, const Axes& axes, LpOptions options) {
  const double p = options.p;
  if (p == 2 && !options.is_signed) return l2_norm(x, axes);
  x = as_real(x);
  if (p == 0) return sum(cast(not_equal(x, 0), x.dtype()), axes);
  if (std::isinf(p)) return reduce(p > 0 ? Reduction::kMax : Reduction::kMin, abs(x), axes);
  if (p == 1 || x.shape().is_empty()) return sum(options.is_signed ? x : abs(x), axes);
  const auto rule = [options](const Values& in, Value norm, Value grad) {
    const Value share = abs(divided_by_norm(in[0], norm));
    const Value is_flat = equal(share, 0);
    const Value slope = where(is_flat, 0, ir::pow(where(is_flat, 1, share), options.p - 1));
    return Values{(options.is_signed ? slope : sign(in[0]) * slope) * grad};
  };
  return with_gradient(relative_root(x, axes, options), {x}, rule);
}

Value lp_pool(Value x, const ir::Window& window, LpOptions options) {
  if (options.p == 2 && !options.is_signed) return ir::apply(ir::WindowNorm{window}, {as_real(x)});
  // Each window needs a scale of its own, so its taps are gathered into axes of their own.
  window.check();
  Shape result = x.shape();
  Value taps = pad_for(window, x);
  Axes tap_axes;
  for (int axis = 0; axis < window.rank(); ++axis) {
    result[axis + 2] = window.positions(axis, x.shape()[axis + 2]).pinned();
    const Value starts =
        iota(x.graph(), result[axis + 2]) * static_cast<double>(window.stride[axis]);
    const Value offsets =
        iota(x.graph(), window.size[axis]) * static_cast<double>(window.dilation[axis]);
    tap_axes.push_back(2 + (2 * axis));
    taps = take(taps, with_axis(offsets, 1) + starts, tap_axes.back());
  }
  return reshape(lp_norm(taps, tap_axes, options), result);
}

// Positions and channels change roles, so that pooling runs over the channels.
Value local_response_norm(Value x, LocalResponseOptions options) {
  const auto [size, alpha, beta, bias] = options;
  const Shape& shape = x.shape();
  const Value lines = swap_last_axes(
      reshape(as_real(x), {shape.dim(0), shape.dim(1), shape.axes(2, x.rank()).count()}));
  const ir::Window window = {{size}, {1}, {1}, {(size - 1) / 2}, {size / 2}};
  const Value norm =
      ir::apply(ir::WindowNorm{window, static_cast<double>(size) / alpha, bias}, {lines});
  // The usual exponent needs only a root, which is much faster than a power.
  const Value y =
      beta == 0.75 ? lines / norm / sqrt(norm) : lines / norm * ir::pow(norm, 1 - (2 * beta));
  return reshape(swap_last_axes(y), shape);
}

}  // namespace emmex::nn
