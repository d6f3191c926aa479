#include "nn/padding.h"

#include <algorithm>

#include "base/error.h"
#include "base/shape_env.h"
#include "ir/build.h"
#include "ir/math.h"

namespace emmex::nn {
namespace {

using ir::Value;

Dim cut_by(const Dim& width) { return max(-width, 0); }
Dim added_by(const Dim& width) { return max(width, 0); }

Value cut(Value x, const Pad& p, int axis) {
  if (surely_equal(cut_by(p.before.dim(axis)) + cut_by(p.after.dim(axis)), 0)) return x;
  return slice_axis(x, axis, cut_by(p.before.dim(axis)), x.dim(axis) - cut_by(p.after.dim(axis)));
}

// What goes before the axis, or after it. The axis must be longer than that.
Value border(Value x, int axis, std::int64_t width, bool is_after, Pad::Mode mode) {
  using enum Pad::Mode;
  const Dim size = x.dim(axis);
  const auto part = [&](bool is_last, std::int64_t skipped, std::int64_t count) {
    const Dim begin = is_last ? size - skipped - count : skipped;
    return slice_axis(x, axis, begin, begin + count);
  };
  if (mode == kWrap) return part(!is_after, 0, width);
  if (mode == kReflect || mode == kSymmetric)
    return flip(part(is_after, mode == kReflect ? 1 : 0, width), axis);
  const ir::Reduction extreme = mode == kMaximum ? ir::Reduction::kMax : ir::Reduction::kMin;
  return broadcast_to(mode == kEdge ? part(is_after, 0, 1) : reduce(extreme, x, {axis}),
                      x.shape().with(axis, width));
}

Value extended(Value x, int axis, std::int64_t before, std::int64_t after, Pad::Mode mode) {
  using enum Pad::Mode;
  if (before == 0 && after == 0) return x;
  if (const CheckingShapes checking; mode < kReflect || std::max(before, after) < x.dim(axis)) {
    ir::Values parts = {x};
    if (before > 0) parts.insert(parts.begin(), border(x, axis, before, false, mode));
    if (after > 0) parts.push_back(border(x, axis, after, true, mode));
    return concatenate(parts, axis);
  }
  // A border that repeats the axis is gathered, which is several times slower.
  const auto size = static_cast<double>(x.shape()[axis]);
  const Value place =
      iota(x.graph(), before + x.shape()[axis] + after) - static_cast<double>(before);
  if (mode == kWrap) return take(x, modulo(place, size), axis);
  // A mirror stands on the last element, or just past it.
  const double period = mode == kReflect ? (2 * size) - 2 : 2 * size;
  const Value phase = modulo(place, period);
  return take(x, minimum(phase, period - (mode == kReflect ? 0 : 1) - phase), axis);
}

}  // namespace

Shape padded_shape(const Shape& data, const Pad& p) {
  constexpr std::int64_t kMaxWidth = std::int64_t{1} << 40;
  Shape shape = data;
  for (int axis = 0; axis < data.rank(); ++axis) {
    const Dim size = data.dim(axis);
    const Dim before = p.before.dim(axis);
    const Dim after = p.after.dim(axis);
    if (size < 0) continue;
    const CheckingShapes checking;
    if (min(before, after) < -size || max(before, after) > kMaxWidth ||
        cut_by(before) + cut_by(after) > size || size + before + after < 0)
      fail("padding of {} and {} is out of range for shape {}", p.before, p.after, data);
    shape.set(axis, size + before + after);
  }
  return shape;
}

Value pad_with(Value x, const Pad& p, Value filler) {
  const Shape shape = padded_shape(x.shape(), p);
  ir::SliceUpdate place = {p.before, Shape::filled(x.rank(), 1)};
  for (int axis = 0; axis < x.rank(); ++axis) {
    x = cut(x, p, axis);
    place.begin.set(axis, added_by(p.before.dim(axis)));
  }
  return surely_equal(shape, x.shape()) ? x : ir::apply(place, {broadcast_to(filler, shape), x});
}

Value pad(Value x, const Pad& p) {
  const Shape shape = padded_shape(x.shape(), p);
  if (p.mode == Pad::Mode::kConstant)
    return pad_with(x, p, constant(x.graph(), {x.dtype(), shape}, p.value));
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (p.cuts_first) x = cut(x, p, axis);
    x = extended(x, axis, added_by(p.before[axis]).pinned(), added_by(p.after[axis]).pinned(),
                 p.mode);
    if (!p.cuts_first) x = cut(x, p, axis);
  }
  return x;
}

}  // namespace emmex::nn
