#include "nn/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "base/shape_env.h"
#include "ir/build.h"
#include "ir/math.h"

namespace emmex::nn {
namespace {

using ir::Value;
using Mode = Resize::Mode;

// The consecutive input positions that one output reads.
struct Taps {
  double first;
  std::vector<double> weights;
};

template <class Real>
Real coordinate_in(const Resize& p, const Resize::Axis& axis, Real from, Real position) {
  using enum Resize::Coordinates;
  const auto to = static_cast<Real>(axis.size.pinned());
  const bool has_step = p.arithmetic == Resize::Arithmetic::kFloat32Step;
  const auto scale = static_cast<Real>(axis.scale.value_or(to / from));
  const auto unscaled = [&](Real x) -> Real {
    if (has_step) return x * (axis.scale ? static_cast<Real>(1 / *axis.scale) : from / to);
    if (p.arithmetic == Resize::Arithmetic::kFloat32Scale) return x / scale;
    return p.mode == Mode::kNearest ? x * (1 / scale) : x * from / to;
  };
  constexpr Real kHalf = 0.5;
  if (p.coordinates == kAsymmetric) return unscaled(position);
  if (p.coordinates == kCenter) return unscaled(position + kHalf);
  if (p.coordinates == kHalfPixelSymmetric)
    return static_cast<Real>((from / 2 * (1 - (to / (scale * from)))) + ((position + 0.5) / scale) -
                             0.5);
  if (p.coordinates == kCrop) {
    return to == 1 ? (axis.start + axis.end) / 2 * (from - 1)
                   : (axis.start * (from - 1)) +
                         (position * (axis.end - axis.start) * (from - 1) / (to - 1));
  }
  if (to == 1 && p.coordinates != kHalfPixel) return 0;
  if (p.coordinates != kAlignCorners) return unscaled(position + kHalf) - kHalf;
  return has_step ? (from - 1) / (to - 1) * position : position * (from - 1) / (to - 1);
}

// Where in the input an output position lies.
double coordinate_of(const Resize& p, const Resize::Axis& axis, double from, double position) {
  if (p.arithmetic == Resize::Arithmetic::kFloat64) return coordinate_in(p, axis, from, position);
  return coordinate_in(p, axis, static_cast<float>(from), static_cast<float>(position));
}

double support_of(const Resize& p) {
  return p.mode == Mode::kLinear ? 1 : (p.mode == Mode::kCubic ? 2 : 4);
}

Taps filter_taps(const Resize& p, const Resize::Axis& axis, double from, double position) {
  const auto to = static_cast<double>(axis.size.pinned());
  const double scale = axis.scale.value_or(to / from);
  const double shrink = p.antialias ? std::min(scale, 1.0) : 1;
  const double radius = std::ceil(support_of(p) / shrink);
  if (p.antialias && 2 * radius * to > kMaxResizeTaps)
    fail(ErrorKind::kNotImplemented, "antialiasing at a scale of {} is not supported", scale);
  const double center = coordinate_of(p, axis, from, position);
  Taps taps = {std::floor(center) - radius + 1, std::vector<double>(2 * std::lround(radius))};
  double total = 0;
  for (double place = taps.first; double& weight : taps.weights) {
    if (!p.excludes_outside || (place >= 0 && place < from))
      total += weight = filter_weight(p, std::abs(place - center) * shrink);
    ++place;
  }
  for (double& weight : taps.weights) weight = total == 0 ? 0 : weight / total;
  return taps;
}

Taps taps_of(const Resize& p, const Resize::Axis& axis, double from, double position) {
  if (p.mode < Mode::kArea) return filter_taps(p, axis, from, position);
  const auto to = static_cast<double>(axis.size.pinned());
  if (p.mode == Mode::kAreaWhenGrowing) {
    const double first = std::floor(position * (1 / (to / from)));
    const auto rest = static_cast<float>(position + 1 - ((first + 1) * (to / from)));
    const double weight = rest <= 0 ? 0 : rest - std::floor(rest);
    return {first, {1 - weight, weight}};
  }
  double begin = position * from / to;
  double end = (position + 1) * from / to;
  if (p.mode == Mode::kAdaptiveAverage)
    std::tie(begin, end) = std::pair(std::floor(begin), std::ceil(end));
  Taps taps = {std::floor(begin), {}};
  for (int i = 0; taps.first + i < end; ++i)
    taps.weights.push_back((std::min(taps.first + i + 1, end) - std::max(taps.first + i, begin)) /
                           (end - begin));
  return taps;
}

// A table of `count` numbers for each output of the axis. `name` tells the function from others.
template <class Function>
Value axis_table(Value x, const Resize& p, const Resize::Axis& to, std::string_view name, int count,
                 DType dtype, Function function) {
  Resize options = p;
  options.axes.clear();
  Resize::Axis plain = to;
  plain.size = 0;
  const std::string key = text(
      "resize {} {} {} {} {} {} {} {} {} {}", name, static_cast<int>(p.mode),
      static_cast<int>(p.coordinates), static_cast<int>(p.arithmetic), p.cubic_a,
      p.excludes_outside, to.scale.value_or(0), static_cast<int>(to.rounding), to.start, to.end);
  return table(x.graph(), key, {x.dim(to.axis), to.size}, to.size * count, dtype,
               [=](std::span<const std::int64_t> sizes) {
                 Resize::Axis own = plain;
                 own.size = sizes[1];
                 return function(options, own, sizes[0]);
               });
}

// A few taps are gathered one by one, and their sum fuses. Many take one gather and one reduction.
Value interpolated(Value x, const Resize& p, const Resize::Axis& to) {
  constexpr int kMostSeparateTaps = 8;
  // Where the sizes decide how many taps there are, they are pinned.
  const bool has_fixed_count = p.mode < Mode::kArea && !p.antialias;
  const int count = has_fixed_count ? static_cast<int>(2 * support_of(p))
                                    : resize_taps(p, to, x.shape()[to.axis]).count;
  const int together = count <= kMostSeparateTaps ? 1 : count;
  const Shape shape = x.shape().with(to.axis, to.size);
  // All positions and then all weights, each tap by tap.
  const Value all =
      axis_table(x, p, to, "taps", 2 * count, DType::kFloat64,
                 [count](const Resize& layer, const Resize::Axis& axis, std::int64_t from) {
                   const ResizeTaps taps = resize_taps(layer, axis, from);
                   std::vector<double> numbers(2 * taps.weights.size());
                   const std::size_t outputs = taps.weights.size() / count;
                   for (std::size_t i = 0; i < taps.weights.size(); ++i) {
                     const std::size_t place = (i % count * outputs) + (i / count);
                     numbers[place] = static_cast<double>(taps.positions[i]);
                     numbers[place + taps.weights.size()] = taps.weights[i];
                   }
                   return numbers;
                 });
  const auto part = [&](int first, DType dtype) {
    return cast(slice_axis(all, 0, first * to.size, (first + together) * to.size), dtype);
  };
  Value total;
  for (int first = 0; first < count; first += together) {
    const Value terms = take(x, part(first, DType::kInt64), to.axis) *
                        along_axis(part(count + first, x.dtype()), to.axis, x.rank());
    if (together > 1)
      return reshape(sum(reshape(terms, shape.with_inserted(to.axis, together)), {to.axis}), shape);
    total = total ? total + terms : terms;
  }
  return total;
}

// Windows of many inputs are faster to reduce than to gather.
Value window_means(Value x, int axis, std::int64_t count) {
  const Dim size = x.dim(axis);
  ir::Values means;
  for (std::int64_t i = 0; i < count; ++i)
    means.push_back(mean(
        slice_axis(x, axis, i * size / count, (((i + 1) * size) + count - 1) / count), {axis}));
  return concatenate(means, axis);
}

Value resized_axis(Value x, const Resize& p, const Resize::Axis& to) {
  const Dim from = x.dim(to.axis);
  if (to.size == from && (to.scale.value_or(1) == 1 || from == 0) && to.start == 0 && to.end == 1)
    return x;
  if (const CheckingShapes checking; from < 1 || to.size < 0 || to.size > kMaxResizeTaps ||
                                     !(to.scale.value_or(1) > 0) ||
                                     (p.mode >= Mode::kArea && from > kMaxResizeTaps))
    fail("an axis of {} can't be resized to {}", from, to.size);
  constexpr std::int64_t kMostWindows = 32;
  if (p.mode == Mode::kAdaptiveAverage && to.size <= kMostWindows && to.size <= from / 4)
    return window_means(x, to.axis, to.size.pinned());
  const Value y =
      p.mode == Mode::kNearest
          ? take(x, axis_table(x, p, to, "positions", 1, DType::kInt64, source_positions), to.axis)
          : interpolated(x, p, to);
  if (p.coordinates != Resize::Coordinates::kCrop) return y;
  std::vector<double> is_outside(to.size.pinned());
  for (double position = 0; double& flag : is_outside) {
    const double place = coordinate_of(p, to, static_cast<double>(from.pinned()), position++);
    flag = place < 0 || place > static_cast<double>(from.pinned() - 1) ? 1 : 0;
  }
  return where(along_axis(table(x.graph(), is_outside, DType::kBool), to.axis, x.rank()),
               p.outside_value, y);
}

}  // namespace

double filter_weight(const Resize& p, double distance) {
  const double d = distance;
  if (p.mode == Mode::kLinear) return std::max(1 - d, 0.0);
  if (p.mode == Mode::kLanczos) {
    const double angle = d * std::numbers::pi;
    return d == 0 ? 1 : 4 * std::sin(angle) * std::sin(angle / 4) / (angle * angle);
  }
  const double a = p.cubic_a;  // Keys's kernel.
  if (d <= 1) return ((((a + 2) * d) - (a + 3)) * d * d) + 1;
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

std::vector<double> source_positions(const Resize& p, const Resize::Axis& to, std::int64_t from) {
  using enum Resize::Rounding;
  // ONNX Runtime takes a coordinate this near to a half for one.
  constexpr double kTie = 1e-6;
  const double shift = to.rounding == kHalfUp || to.rounding == kHalfDown ? 0.5 + kTie : 0;
  std::vector<double> places(to.size.pinned());
  for (double position = 0; double& place : places) {
    place = coordinate_of(p, to, static_cast<double>(from), position++);
    if (p.mode != Mode::kNearest) continue;
    place = to.rounding == kHalfDown || to.rounding == kUp ? std::ceil(place - shift)
                                                           : std::floor(place + shift);
  }
  return places;
}

ResizeTaps resize_taps(const Resize& p, const Resize::Axis& to, std::int64_t from) {
  std::vector<Taps> outputs;
  ResizeTaps all;
  for (double position = 0; const double place : source_positions(p, to, from)) {
    outputs.push_back(p.mode == Mode::kNearest
                          ? Taps{place, {1}}
                          : taps_of(p, to, static_cast<double>(from), position++));
    all.count = std::max(all.count, static_cast<int>(outputs.back().weights.size()));
  }
  for (const auto& [first, weights] : outputs) {
    for (std::size_t tap = 0; std::cmp_less(tap, all.count); ++tap) {
      // A spare tap reads the last one again, so that no NaN comes in from elsewhere.
      const double place = first + static_cast<double>(std::min(tap, weights.size() - 1));
      all.positions.push_back(std::llround(std::clamp(place, 0.0, static_cast<double>(from - 1))));
      all.weights.push_back(tap < weights.size() ? weights[tap] : 0);
    }
  }
  return all;
}

Value resize(Value x, const Resize& p) {
  if (p.mode != Mode::kNearest) x = as_real(x);
  std::vector<Resize::Axis> axes = p.axes;
  // Only a gather along the last axis moves single elements, so it gets the fewer rows. Either
  // order is right.
  if (const CheckingShapes checking;
      axes.size() > 1 && axes[0].axis == x.rank() - 1 && axes[1].size < x.dim(axes[1].axis))
    std::swap(axes[0], axes[1]);
  for (const Resize::Axis& axis : axes) x = resized_axis(x, p, axis);
  return x;
}

}  // namespace emmex::nn
