#include "nn/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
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
  const auto to = static_cast<Real>(axis.size);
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

Taps filter_taps(const Resize& p, const Resize::Axis& axis, double from, double position) {
  const auto to = static_cast<double>(axis.size);
  const double scale = axis.scale.value_or(to / from);
  const double shrink = p.antialias ? std::min(scale, 1.0) : 1;
  const double support = p.mode == Mode::kLinear ? 1 : (p.mode == Mode::kCubic ? 2 : 4);
  const double radius = std::ceil(support / shrink);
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
  const auto to = static_cast<double>(axis.size);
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

// A few taps are gathered one by one, and their sum fuses. Many take one gather and one reduction.
Value interpolated(Value x, const Resize& p, const Resize::Axis& to) {
  constexpr int kMostSeparateTaps = 8;
  const ResizeTaps taps = resize_taps(p, to, x.shape()[to.axis]);
  const int together = taps.count <= kMostSeparateTaps ? 1 : taps.count;
  const Shape shape = x.shape().with(to.axis, to.size);
  Value total;
  for (int first = 0; first < taps.count; first += together) {
    std::vector<double> places;
    std::vector<double> weights;
    for (int tap = first; tap < first + together; ++tap) {
      for (std::size_t i = tap; i < taps.weights.size(); i += taps.count) {
        places.push_back(static_cast<double>(taps.positions[i]));
        weights.push_back(taps.weights[i]);
      }
    }
    const Value terms = take(x, table(x.graph(), places, DType::kInt64), to.axis) *
                        along_axis(table(x.graph(), weights, x.dtype()), to.axis, x.rank());
    if (together > 1)
      return reshape(sum(reshape(terms, shape.with_inserted(to.axis, together)), {to.axis}), shape);
    total = total ? total + terms : terms;
  }
  return total;
}

// Windows of many inputs are faster to reduce than to gather.
Value window_means(Value x, int axis, std::int64_t count) {
  const std::int64_t size = x.shape()[axis];
  ir::Values means;
  for (std::int64_t i = 0; i < count; ++i)
    means.push_back(mean(
        slice_axis(x, axis, i * size / count, (((i + 1) * size) + count - 1) / count), {axis}));
  return concatenate(means, axis);
}

Value resized_axis(Value x, const Resize& p, const Resize::Axis& to) {
  const std::int64_t from = x.shape()[to.axis];
  if (to.size == from && (to.scale.value_or(1) == 1 || from == 0) && to.start == 0 && to.end == 1)
    return x;
  if (from < 1 || to.size < 0 || to.size > kMaxResizeTaps || !(to.scale.value_or(1) > 0) ||
      (p.mode >= Mode::kArea && from > kMaxResizeTaps))
    fail("an axis of {} can't be resized to {}", from, to.size);
  constexpr std::int64_t kMostWindows = 32;
  if (p.mode == Mode::kAdaptiveAverage && to.size <= std::min(kMostWindows, from / 4))
    return window_means(x, to.axis, to.size);
  const Value y =
      p.mode == Mode::kNearest
          ? take(x, table(x.graph(), source_positions(p, to, from), DType::kInt64), to.axis)
          : interpolated(x, p, to);
  if (p.coordinates != Resize::Coordinates::kCrop) return y;
  std::vector<double> is_outside(to.size);
  for (double position = 0; double& flag : is_outside) {
    const double place = coordinate_of(p, to, static_cast<double>(from), position++);
    flag = place < 0 || place > static_cast<double>(from - 1) ? 1 : 0;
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
  std::vector<double> places(to.size);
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
  // Only a gather along the last axis moves single elements, so it gets the fewer rows.
  if (axes.size() > 1 && axes[0].axis == x.rank() - 1 && axes[1].size < x.shape()[axes[1].axis])
    std::swap(axes[0], axes[1]);
  for (const Resize::Axis& axis : axes) x = resized_axis(x, p, axis);
  return x;
}

}  // namespace emmex::nn
