// Resize and Upsample, one axis after the other. Sizes and positions are found in float32, as ONNX
// Runtime finds them: 10 times the float nearest to 0.7 is 7 there, but less in float64.

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "interop/onnx/import/step.h"
#include "interop/onnx/import/translation.h"

namespace emmex::onnx {
namespace {

constexpr std::int64_t kMaxTaps = 1 << 24;

enum class Mode { kNearest, kLinear, kCubic };
enum class Coordinates { kHalfPixel, kSymmetric, kPytorch, kCorners, kAsymmetric, kCrop };
enum class Rounding { kHalfDown, kHalfUp, kDown, kUp, kBeforeOpset11 };

struct Method {
  Mode mode;
  Coordinates coordinates;
  Rounding rounding;
  double cubic_a;
  bool antialias;
  bool excludes_outside;
  double outside_value;
};

struct Scaling {
  int axis;
  std::int64_t size;
  float scale;
  // The region that is cropped, in fractions of the axis.
  float start = 0;
  float end = 1;
};

// Where in the input a position of the output lies.
float source_of(const Method& method, const Scaling& to, float dimension, float position) {
  const float stretched = to.scale * dimension;
  const auto size = static_cast<float>(to.size);
  const float centered = ((position + 0.5F) / to.scale) - 0.5F;
  switch (method.coordinates) {
    case Coordinates::kHalfPixel:
      return centered;
    case Coordinates::kSymmetric:
      return static_cast<float>((dimension / 2 * (1 - (size / stretched))) +
                                ((position + 0.5) / to.scale) - 0.5);
    case Coordinates::kPytorch:
      return to.size == 1 ? 0 : centered;
    case Coordinates::kCorners:
      return to.size == 1 ? 0 : position * (dimension - 1) / (size - 1);
    case Coordinates::kAsymmetric:
      return position / to.scale;
    default:
      return to.size == 1 ? (to.start + to.end) / 2 * (dimension - 1)
                          : (to.start * (dimension - 1)) +
                                (position * (to.end - to.start) * (dimension - 1) / (size - 1));
  }
}

double nearest(Rounding rounding, float scale, double place) {
  // ONNX Runtime takes a place this near to a half for one.
  constexpr double kTie = 1e-6;
  if (rounding == Rounding::kBeforeOpset11) return scale < 1 ? std::ceil(place) : std::floor(place);
  if (rounding == Rounding::kHalfDown) return std::ceil(place - 0.5 - kTie);
  if (rounding == Rounding::kHalfUp) return std::floor(place + 0.5 + kTie);
  return rounding == Rounding::kDown ? std::floor(place) : std::ceil(place);
}

double weight_at(const Method& method, double d) {
  if (method.mode == Mode::kLinear) return std::max(1 - d, 0.0);
  const double a = method.cubic_a;
  if (d <= 1) return ((((a + 2) * d) - (a + 3)) * d * d) + 1;
  return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

// The sum of the neighbours of each place, by their weights.
Value interpolated(Step& s, const Method& method, Value x, const Scaling& to,
                   const std::vector<double>& places) {
  const auto dimension = static_cast<double>(x.shape()[to.axis]);
  const double shrink = method.antialias ? std::min(to.scale, 1.0F) : 1;
  const double radius = std::ceil((method.mode == Mode::kLinear ? 1 : 2) / shrink);
  if (2 * radius * std::max(static_cast<double>(to.size), 1.0) > kMaxTaps)
    unsupported(text("a scale of {}", to.scale));
  const auto taps = static_cast<std::int64_t>(2 * radius);
  s.translation().spend_items(taps * to.size);
  std::vector<double> neighbours(taps * to.size);
  std::vector<double> weights(neighbours.size());
  for (std::int64_t i = 0; i < to.size; ++i) {
    double total = 0;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const double neighbour = std::floor(places[i]) - radius + 1 + static_cast<double>(tap);
      const bool counts = !method.excludes_outside || (neighbour >= 0 && neighbour < dimension);
      neighbours[(tap * to.size) + i] = neighbour;
      total += weights[(tap * to.size) + i] =
          counts ? weight_at(method, std::abs(neighbour - places[i]) * shrink) : 0;
    }
    for (std::int64_t tap = 0; tap < taps; ++tap) weights[(tap * to.size) + i] /= total;
  }
  const Value terms = take(x, table(x.graph(), neighbours, DType::kInt64), to.axis) *
                      along_axis(table(x.graph(), weights, x.dtype()), to.axis, x.rank());
  const Shape shape = x.shape().with(to.axis, to.size);
  return reshape(sum(reshape(terms, shape.with_inserted(to.axis, taps)), {to.axis}), shape);
}

Value resized(Step& s, const Method& method, Value x, const Scaling& to) {
  const auto dimension = static_cast<float>(x.shape()[to.axis]);
  if (to.size == x.shape()[to.axis] && (to.scale == 1 || to.size == 0) && to.start == 0 &&
      to.end == 1)
    return x;
  if (to.size > kMaxTaps || !(to.scale > 0) || !std::isfinite(to.scale))
    fail("an axis of {} can't be resized to {}", dimension, to.size);
  s.translation().spend_items(to.size);
  std::vector<double> places(to.size);
  std::vector<double> is_outside(to.size);
  for (std::int64_t i = 0; i < to.size; ++i) {
    const double place = source_of(method, to, dimension, static_cast<float>(i));
    is_outside[i] = place < 0 || place > dimension - 1 ? 1 : 0;
    places[i] = method.mode == Mode::kNearest ? nearest(method.rounding, to.scale, place) : place;
  }
  const Value y = method.mode == Mode::kNearest
                      ? take(x, table(x.graph(), places, DType::kInt64), to.axis)
                      : interpolated(s, method, x, to, places);
  if (method.coordinates != Coordinates::kCrop) return y;
  return where(along_axis(table(x.graph(), is_outside, DType::kBool), to.axis, x.rank()),
               method.outside_value, y);
}

std::int64_t whole(double size) {
  if (!(size >= 0 && size < 0x1p48)) fail("no axis can have the size {}", size);
  return static_cast<std::int64_t>(size);
}

// From the scales, or else from the sizes.
std::vector<Scaling> scalings_of(Step& s, const ir::Axes& axes, const std::vector<double>& scales) {
  const Shape dimensions = ir::permuted(s[0].shape(), axes);
  const int policy = s.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Shape sizes = s.optional(3) ? checked_shape(s.known_integers(s[3])) : Shape();
  if (scales.size() + sizes.rank() != axes.size() || (!scales.empty() && sizes.rank() > 0))
    fail("it needs either a scale or a size for each of {} axes", axes.size());
  std::vector<float> ratios(scales.begin(), scales.end());
  for (int i = 0; i < sizes.rank(); ++i)
    ratios.push_back(static_cast<float>(sizes[i]) / static_cast<float>(dimensions[i]));
  if (policy != 0 && sizes.rank() > 0)
    std::ranges::fill(ratios, policy == 1 ? std::ranges::min(ratios) : std::ranges::max(ratios));
  std::vector<Scaling> scalings;
  for (int i = 0; i < dimensions.rank(); ++i) {
    const double stretched = ratios[i] * static_cast<float>(dimensions[i]);
    const std::int64_t size = scales.empty() && policy == 0
                                  ? sizes[i]
                                  : whole(scales.empty() ? stretched + 0.5 : stretched);
    scalings.push_back({axes[i], size, ratios[i]});
  }
  return scalings;
}

Value resize(Step& s) {
  const bool is_early = s.opset() < 11;
  const Method method = {
      static_cast<Mode>(s.choice("mode", {"nearest", "linear", "cubic"})),
      is_early ? Coordinates::kAsymmetric
               : static_cast<Coordinates>(
                     s.choice("coordinate_transformation_mode",
                              {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                               "align_corners", "asymmetric", "tf_crop_and_resize"})),
      is_early ? Rounding::kBeforeOpset11
               : static_cast<Rounding>(s.choice(
                     "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      s.real("cubic_coeff_a", -0.75),
      s.flag("antialias"),
      s.flag("exclude_outside"),
      s.real("extrapolation_value", 0)};
  const DType dtype = s[0].dtype();
  Value x = method.mode == Mode::kNearest ? s[0] : as_real(s[0]);
  const ir::Axes axes =
      s.has("axes") ? ops::distinct_axes(s.integers("axes"), x.shape()) : ir::all_axes(x.rank());
  std::vector<double> scales;
  if (s.has("scales")) scales = s.attribute("scales", Attribute::Kind::kReals).reals;
  if (const Value given = s.optional(is_early ? 1 : 2)) scales = s.known_reals(given);
  std::vector<Scaling> scalings = scalings_of(s, axes, scales);
  if (s.optional(1) && method.coordinates == Coordinates::kCrop) {
    const std::vector<double> region = s.known_reals(reshape(s[1], {2, std::ssize(axes)}));
    for (std::size_t i = 0; i < axes.size(); ++i) {
      scalings[i].start = static_cast<float>(region[i]);
      scalings[i].end = static_cast<float>(region[axes.size() + i]);
    }
  }
  const auto keeps_size = [&](const Scaling& to) { return to.size == x.shape()[to.axis]; };
  // Scales that change no size are passed over.
  if (method.coordinates != Coordinates::kCrop && std::ranges::all_of(scalings, keeps_size))
    return s[0];
  for (const Scaling& scaling : scalings) x = resized(s, method, x, scaling);
  if (x.dtype() == dtype || is_floating(dtype)) return cast(x, dtype);
  return cast(clamp(round_half_even(x), lowest_of(dtype), highest_of(dtype)), dtype);
}

}  // namespace

void add_resizing(Lowerings& table) { table.insert({{"Resize", resize}, {"Upsample", resize}}); }

}  // namespace emmex::onnx
