#include "nn/resize.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/element.h"
#include "base/error.h"
#include "base/shape_env.h"
#include "ir/build.h"
#include "ir/math.h"

namespace emmex::nn {
namespace {

using ir::Value;
using Mode = Resize::Mode;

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

// How far the filter reaches to each side, and by what it scales distances.
std::pair<double, double> reach_of(const Resize& p, const Resize::Axis& axis, double from) {
  const auto to = static_cast<double>(axis.size.pinned());
  const double scale = axis.scale.value_or(to / from);
  const double shrink = p.antialias ? std::min(scale, 1.0) : 1;
  const double radius = std::ceil(support_of(p) / shrink);
  if (p.antialias && 2 * radius * to > kMaxResizeTaps)
    fail(ErrorKind::kNotImplemented, "antialiasing at a scale of {} is not supported", scale);
  return {radius, shrink};
}

// These append the weights of consecutive inputs for one output, and return the first position.

double add_filter_weights(const Resize& p, const Resize::Axis& axis, double from, double center,
                          std::vector<double>& all) {
  const auto [radius, shrink] = reach_of(p, axis, from);
  const double first = std::floor(center) - radius + 1;
  const std::size_t count = 2 * static_cast<std::size_t>(radius);
  all.resize(all.size() + count);
  const std::span weights = std::span(all).last(count);
  double total = 0;
  for (double place = first; double& weight : weights) {
    if (!p.excludes_outside || (place >= 0 && place < from))
      total += weight = filter_weight(p, std::abs(place - center) * shrink);
    ++place;
  }
  for (double& weight : weights) weight = total == 0 ? 0 : weight / total;
  return first;
}

double add_area_weights(Mode mode, double from, double to, double position,
                        std::vector<double>& all) {
  if (mode == Mode::kAreaWhenGrowing) {
    const double first = std::floor(position * (1 / (to / from)));
    const auto rest = static_cast<float>(position + 1 - ((first + 1) * (to / from)));
    const double weight = rest <= 0 ? 0 : rest - std::floor(rest);
    all.insert(all.end(), {1 - weight, weight});
    return first;
  }
  double begin = position * from / to;
  double end = (position + 1) * from / to;
  if (mode == Mode::kAdaptiveAverage)
    std::tie(begin, end) = std::pair(std::floor(begin), std::ceil(end));
  const double first = std::floor(begin);
  for (int i = 0; first + i < end; ++i)
    all.push_back((std::min(first + i + 1, end) - std::max(first + i, begin)) / (end - begin));
  return first;
}

int most_taps(const ir::Taps& taps) {
  std::int64_t most = 1;
  for (std::size_t i = 1; i < taps.starts.size(); ++i)
    most = std::max(most, taps.starts[i] - taps.starts[i - 1]);
  return static_cast<int>(most);
}

// All positions and then all weights, each tap by tap. A spare tap reads the last one again, so
// that no NaN comes in from elsewhere.
std::vector<double> tap_by_tap(const ir::Taps& taps, int count) {
  const std::int64_t outputs = std::ssize(taps.starts) - 1;
  std::vector<double> numbers(2 * count * outputs);
  for (std::int64_t i = 0; i < count * outputs; ++i) {
    const std::int64_t tap = taps.starts[i % outputs] + (i / outputs);
    const std::int64_t last = taps.starts[(i % outputs) + 1] - 1;
    numbers[i] = static_cast<double>(taps.positions[std::min(tap, last)]);
    numbers[i + (count * outputs)] = tap <= last ? taps.weights[tap] : 0;
  }
  return numbers;
}

// All that decides an axis's taps, but its two sizes.
std::string name_of(const Resize& p, const Resize::Axis& to) {
  return text("{} {} {} {} {} {} {} {} {} {}", static_cast<int>(p.mode),
              static_cast<int>(p.coordinates), static_cast<int>(p.arithmetic), p.cubic_a,
              p.antialias, p.excludes_outside, to.scale.value_or(0), static_cast<int>(to.rounding),
              to.start, to.end);
}

Resize::Axis with_size(Resize::Axis axis, const Dim& size) {
  axis.size = size;
  return axis;
}

// A table of `count` numbers for each output of the axis. `name` tells the function from others.
template <class Function>
Value axis_table(Value x, const Resize& p, const Resize::Axis& to, std::string_view name, int count,
                 DType dtype, Function function) {
  Resize options = p;
  options.axes.clear();
  return table(x.graph(), text("resize {} {}", name, name_of(p, to)), {x.dim(to.axis), to.size},
               to.size * count, dtype,
               [=, plain = with_size(to, 0)](std::span<const std::int64_t> sizes) {
                 return function(options, with_size(plain, sizes[1]), sizes[0]);
               });
}

// A few taps are gathered one by one, and their sum fuses. Many take one gather and one reduction.
Value interpolated(Value x, const Resize& p, const Resize::Axis& to) {
  constexpr int kMostSeparateTaps = 8;
  // Where the sizes decide how many taps there are, they are pinned.
  const bool has_fixed_count = p.mode < Mode::kArea && !p.antialias;
  const int count = has_fixed_count ? static_cast<int>(2 * support_of(p))
                                    : most_taps(resize_taps(p, to, x.shape()[to.axis]));
  const int together = count <= kMostSeparateTaps ? 1 : count;
  const Shape shape = x.shape().with(to.axis, to.size);
  const Value all =
      axis_table(x, p, to, "taps", 2 * count, DType::kFloat64,
                 [count](const Resize& layer, const Resize::Axis& axis, std::int64_t from) {
                   return tap_by_tap(resize_taps(layer, axis, from), count);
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
  constexpr std::int64_t kMostWindows = 32;
  if (p.mode == Mode::kAdaptiveAverage && to.size <= kMostWindows && to.size <= x.dim(to.axis) / 4)
    return window_means(x, to.axis, to.size.pinned());
  return p.mode == Mode::kNearest
             ? take(x, axis_table(x, p, to, "positions", 1, DType::kInt64, source_positions),
                    to.axis)
             : interpolated(x, p, to);
}

Value rounded_pixels(Value y, DType dtype) {
  return y.dtype() == dtype ? y
                            : cast(clamp(ir::round(y), lowest_of(dtype), highest_of(dtype)), dtype);
}

// The decomposition of ir::Resample.
Value axis_by_axis(Value x, Resize p, const Shape& shape) {
  const DType dtype = x.dtype();
  if (dtype == DType::kUint8 && p.mode != Mode::kNearest) x = cast(x, DType::kFloat32);
  // Only a gather along the last axis moves single elements, so it gets the fewer rows. Either
  // order is right.
  if (const CheckingShapes checking;
      p.axes.size() > 1 && shape.dim(p.axes[0].axis) >= x.dim(p.axes[0].axis))
    std::swap(p.axes[0], p.axes[1]);
  for (const Resize::Axis& to : p.axes) x = resized_axis(x, p, with_size(to, shape.dim(to.axis)));
  return rounded_pixels(x, dtype);
}

// For one axis, or two neighbouring ones in ascending order.
ir::Resample resample_for(Resize p, std::span<const Resize::Axis> axes, const Shape& data) {
  ir::Resample resample = {.shape = data, .copies = p.mode == Mode::kNearest};
  p.axes.clear();
  for (const Resize::Axis& axis : axes) {
    resample.name += text("axis {} {};", axis.axis, name_of(p, axis));
    resample.shape.set(axis.axis, axis.size);
    p.axes.push_back(with_size(axis, 0));
    resample.axes.push_back({axis.axis, [p](std::int64_t from, std::int64_t to) {
                               return resize_taps(p, with_size(p.axes.back(), to), from);
                             }});
  }
  resample.decomposition = [p](Value x, const Shape& shape) { return axis_by_axis(x, p, shape); };
  return resample;
}

// In ascending order.
std::vector<Resize::Axis> changing_axes(Value x, const Resize& p) {
  std::vector<Resize::Axis> axes;
  for (const Resize::Axis& to : p.axes) {
    const Dim from = x.dim(to.axis);
    if (to.size == from && (to.scale.value_or(1) == 1 || from == 0) && to.start == 0 && to.end == 1)
      continue;
    if (const CheckingShapes checking; from < 1 || to.size < 0 || to.size > kMaxResizeTaps ||
                                       !(to.scale.value_or(1) > 0) ||
                                       (p.mode >= Mode::kArea && from > kMaxResizeTaps))
      fail("an axis of {} can't be resized to {}", from, to.size);
    if (p.antialias && p.mode > Mode::kNearest && p.mode < Mode::kArea && to.size > 0)
      reach_of(p, to, static_cast<double>(from.pinned()));
    axes.push_back(to);
  }
  std::ranges::stable_sort(axes, {}, &Resize::Axis::axis);
  return axes;
}

Value with_outside_value(Value y, const Resize& p, const Resize::Axis& to, std::int64_t from) {
  std::vector<double> is_outside(to.size.pinned());
  for (double position = 0; double& flag : is_outside) {
    const double place = coordinate_of(p, to, static_cast<double>(from), position++);
    flag = place < 0 || place > static_cast<double>(from - 1) ? 1 : 0;
  }
  return where(along_axis(table(y.graph(), is_outside, DType::kBool), to.axis, y.rank()),
               p.outside_value, y);
}

// Keeps the dtype.
Value resampled(Value x, const Resize& p) {
  const std::vector<Resize::Axis> axes = changing_axes(x, p);
  Value y = x;
  for (std::span rest = axes; !rest.empty();) {
    const std::size_t count =
        rest.size() > 1 && rest.back().axis == rest.end()[-2].axis + 1 ? 2 : 1;
    y = ir::apply(resample_for(p, rest.last(count), y.shape()), {y});
    rest = rest.first(rest.size() - count);
  }
  if (p.coordinates != Resize::Coordinates::kCrop) return y;
  for (const Resize::Axis& to : axes) y = with_outside_value(y, p, to, x.shape()[to.axis]);
  return y;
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

ir::Taps resize_taps(const Resize& p, const Resize::Axis& to, std::int64_t from) {
  const auto length = static_cast<double>(from);
  const auto size = static_cast<double>(to.size.pinned());
  ir::Taps taps;
  for (double position = 0; double place : source_positions(p, to, from)) {
    if (p.mode == Mode::kNearest) {
      taps.weights.push_back(1);
    } else {
      place = p.mode < Mode::kArea
                  ? add_filter_weights(p, to, length, place, taps.weights)
                  : add_area_weights(p.mode, length, size, position++, taps.weights);
    }
    // A NaN reads the first input.
    for (; taps.positions.size() < taps.weights.size(); ++place)
      taps.positions.push_back(place > 0 ? static_cast<std::int64_t>(std::min(place, length - 1))
                                         : 0);
    taps.starts.push_back(std::ssize(taps.weights));
  }
  return taps;
}

Value resize(Value x, const Resize& p) {
  return resampled(p.mode == Mode::kNearest ? x : as_real(x), p);
}

Value resize_pixels(Value x, const Resize& p) {
  if (x.dtype() == DType::kUint8) return resampled(x, p);
  if (is_floating(x.dtype())) return resize(x, p);
  const bool fits_float32 = size_of(x.dtype()) == 1 && p.mode != Mode::kNearest;
  return rounded_pixels(resize(fits_float32 ? cast(x, DType::kFloat32) : x, p), x.dtype());
}

Value repeat_pixels(Value x, int axis, const Shape& shape) {
  const auto taps = [](std::int64_t from, std::int64_t to) {
    ir::Taps all = {.weights = std::vector<double>(to, 1)};
    for (std::int64_t i = 0; i < to; ++i) {
      all.positions.push_back(i / (to / from));
      all.starts.push_back(i + 1);
    }
    return all;
  };
  const auto repeats = [axis](Value y, const Shape& result) {
    for (const int own : {axis, axis + 1}) y = repeat(y, own, result.dim(own) / y.dim(own));
    return y;
  };
  return ir::apply(
      ir::Resample{
          text("repeats {}", axis), {{axis, taps}, {axis + 1, taps}}, shape, repeats, true},
      {x});
}

}  // namespace emmex::nn
