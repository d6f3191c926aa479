// Resize and Upsample. Sizes and coordinates are found in float32, as ONNX Runtime finds them: 10
// times the float nearest to 0.7 is 7 there, but less in float64.

#include <algorithm>
#include <cmath>

#include "base/element.h"
#include "base/shape_env.h"
#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

using nn::Resize;

Dim stretched(const Dim& size, float ratio, double addend) {
  constexpr float kLargestExact = 1 << 24;
  if (ratio >= 1 && ratio <= kLargestExact && std::trunc(ratio) == ratio) {
    const Dim product = size * static_cast<std::int64_t>(ratio);
    if (const CheckingShapes checking;
        size <= INT32_MAX && product <= static_cast<std::int64_t>(kLargestExact))
      return product;
  }
  // A size that is out of range is refused later.
  return function_of(
      text("stretched {} {}", ratio, addend), {size}, [=](std::span<const std::int64_t> from) {
        const double product = (ratio * static_cast<float>(from[0])) + addend;
        return product >= 0 && product < 0x1p48 ? static_cast<std::int64_t>(product) : -1;
      });
}

// From the scales, or else from the sizes.
std::vector<Resize::Axis> scalings_of(NodeCall& s, const ir::Axes& axes,
                                      const std::vector<double>& scales) {
  const Shape dimensions = ir::permuted(s[0].shape(), axes);
  const int policy = s.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Shape sizes = s.optional(3) ? checked_shape(s.known_integers(s[3])) : Shape();
  if (scales.size() + sizes.rank() != axes.size() || (!scales.empty() && sizes.rank() > 0))
    fail("it needs either a scale or a size for each of {} axes", axes.size());
  std::vector<Resize::Axis> scalings;
  // The default scale is the ratio of the sizes.
  if (scales.empty() && policy == 0 && !s.flag("antialias")) {
    for (int i = 0; i < sizes.rank(); ++i) scalings.push_back({axes[i], sizes.dim(i)});
    return scalings;
  }
  std::vector<float> ratios(scales.begin(), scales.end());
  for (int i = 0; i < sizes.rank(); ++i)
    ratios.push_back(static_cast<float>(sizes[i]) / static_cast<float>(dimensions[i]));
  if (policy != 0 && sizes.rank() > 0)
    std::ranges::fill(ratios, policy == 1 ? std::ranges::min(ratios) : std::ranges::max(ratios));
  for (int i = 0; i < dimensions.rank(); ++i) {
    const Dim size = scales.empty() && policy == 0
                         ? sizes.dim(i)
                         : stretched(dimensions.dim(i), ratios[i], scales.empty() ? 0.5 : 0);
    scalings.push_back({axes[i], size, ratios[i]});
  }
  return scalings;
}

Value resize(NodeCall& s) {
  const Value x = s[0];
  const bool is_early = s.opset() < 11;
  const ir::Axes axes =
      s.has("axes") ? ops::distinct_axes(s.integers("axes"), x.shape()) : ir::all_axes(x.rank());
  std::vector<double> scales;
  if (s.has("scales")) scales = s.attribute("scales", Attribute::Kind::kReals).reals;
  if (const Value given = s.optional(is_early ? 1 : 2)) scales = s.known_reals(given);
  Resize layer = {
      scalings_of(s, axes, scales),
      static_cast<Resize::Mode>(s.choice("mode", {"nearest", "linear", "cubic"})),
      is_early ? Resize::Coordinates::kAsymmetric
               : static_cast<Resize::Coordinates>(s.choice(
                     "coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_crop_and_resize", "tf_half_pixel_for_nn"})),
      Resize::Arithmetic::kFloat32Scale,
      s.real("cubic_coeff_a", -0.75),
      s.flag("antialias"),
      s.flag("exclude_outside"),
      s.real("extrapolation_value", 0)};
  const auto rounding = static_cast<Resize::Rounding>(
      s.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  const bool crops = layer.coordinates == Resize::Coordinates::kCrop;
  const std::vector<double> region = s.optional(1) && crops
                                         ? s.known_reals(reshape(s[1], {2, std::ssize(axes)}))
                                         : std::vector<double>();
  for (std::size_t i = 0; Resize::Axis& to : layer.axes) {
    to.rounding =
        !is_early ? rounding : (to.scale < 1 ? Resize::Rounding::kUp : Resize::Rounding::kDown);
    if (region.empty()) continue;
    to.start = static_cast<float>(region[i]);
    to.end = static_cast<float>(region[axes.size() + i++]);
  }
  const auto keeps_size = [&](const Resize::Axis& to) { return to.size == x.dim(to.axis); };
  // Scales that change no size are passed over.
  if (!crops && std::ranges::all_of(layer.axes, keeps_size)) return x;
  std::erase_if(layer.axes, [&](const auto& to) {
    return !crops && to.scale.value_or(1) == 1 && keeps_size(to);
  });
  for (const Resize::Axis& to : layer.axes)
    s.interpreter().spend_items(
        4 * std::clamp<std::int64_t>(to.size.hint(), layer.antialias ? x.shape()[to.axis] : 0,
                                     INT64_MAX / 4));
  // MXNet's operator would round its coordinates in another way, and for fixed sizes only.
  const bool is_exact =
      layer.mode == Resize::Mode::kNearest || s.interpreter().mode() == Interpreter::Mode::kExport;
  const Value y = is_exact ? s.apply(nn::resize, x, layer) : nn::resize(x, layer);
  if (y.dtype() == x.dtype() || is_floating(x.dtype())) return cast(y, x.dtype());
  return cast(clamp(round_half_even(y), lowest_of(x.dtype()), highest_of(x.dtype())), x.dtype());
}

}  // namespace

void add_resizing(Lowerings& table) { table.insert({{"Resize", resize}, {"Upsample", resize}}); }

}  // namespace emmex::onnx
