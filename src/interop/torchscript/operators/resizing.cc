// Resizing of the axes after the channels.

#include "emmex/ops/resizing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/operators/operator.h"

namespace emmex::torchscript {
namespace {

using Int = std::int64_t;

// A height plus a width.
constexpr Int kSmallImage = 128;

// The smooth ones antialias: they widen as the image shrinks.
enum class Filter { kNearest, kNearestExact, kLinear, kCubic, kSmoothLinear, kSmoothCubic };

// The weight of a tap at that distance.
double weight_at(Filter filter, double distance) {
  if (filter == Filter::kLinear || filter == Filter::kSmoothLinear)
    return std::max(1 - distance, 0.0);
  const double slope = filter == Filter::kCubic ? -0.75 : -0.5;
  if (distance <= 1) return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1;
  return distance < 2 ? ((distance - 5) * distance + 8) * distance * slope - 4 * slope : 0;
}

struct Resizing {
  Filter filter;
  Int dimension;
  std::optional<double> scale;
  bool aligns_corners;
};

// In single precision, as PyTorch finds the pixel.
float step_of(const Resizing& r, Int from) {
  const auto to = static_cast<float>(r.dimension);
  if (r.aligns_corners) return r.dimension > 1 ? static_cast<float>(from - 1) / (to - 1) : 0;
  return r.scale ? static_cast<float>(1 / *r.scale) : static_cast<float>(from) / to;
}

double source_position(const Resizing& r, Int from, Int position) {
  const auto place = static_cast<float>(position);
  const float step = step_of(r, from);
  if (r.aligns_corners) return step * place;
  if (r.filter == Filter::kNearest) return step * place;
  if (r.filter == Filter::kNearestExact) return step * (place + 0.5F);
  const float centre = step * (place + 0.5F) - 0.5F;
  return r.filter == Filter::kLinear ? std::max(centre, 0.0F) : centre;
}

// As a product with a matrix, since a pixel may have any number of taps.
Proxy smoothed(const Proxy& x, int axis, const Resizing& r) {
  const Int from = x.shape()[axis];
  const double step = step_of(r, from);
  IValues weights;
  weights.reserve(repeated_length(from, r.dimension));
  std::vector<double> row(from);
  for (Int i = 0; i < r.dimension; ++i) {
    const double centre = (step * (static_cast<double>(i) + 0.5)) - 0.5;
    for (Int tap = 0; tap < from; ++tap)
      row[tap] =
          weight_at(r.filter, std::abs(static_cast<double>(tap) - centre) / std::max(step, 1.0));
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    for (const double weight : row) weights.emplace_back(total == 0 ? 0 : weight / total);
  }
  const int last = x.rank() - 1;
  return swap_axes(
      linear(swap_axes(x, axis, last), table({r.dimension, from}, weights, x.dtype()), {}), axis,
      last);
}

Proxy resampled(const Proxy& x, int axis, const Resizing& r) {
  const Int from = x.shape()[axis];
  if (from < 1 || repeated_length(1, r.dimension) < 1)
    fail("an axis of {} can't be resized to {}", from, r.dimension);
  const bool follows_scale = r.scale.value_or(1) != 1 && r.filter < Filter::kLinear;
  if (from == r.dimension && r.filter != Filter::kCubic && !follows_scale) return x;
  if (r.filter >= Filter::kLinear && !is_floating(x.dtype()))
    fail(ErrorKind::kNotImplemented, "only floats can be interpolated, not {}", x.dtype());
  if (r.filter >= Filter::kSmoothLinear) return smoothed(x, axis, r);
  const int taps = r.filter == Filter::kCubic ? 4 : r.filter == Filter::kLinear ? 2 : 1;
  Proxy total;
  for (int tap = 0; tap < taps; ++tap) {
    IValues places;
    IValues weights;
    for (Int i = 0; i < r.dimension; ++i) {
      const double position = source_position(r, from, i);
      const double place = std::floor(position) + tap - (taps == 4 ? 1 : 0);
      places.emplace_back(std::clamp(place, 0.0, static_cast<double>(from - 1)));
      weights.emplace_back(weight_at(r.filter, std::abs(position - place)));
    }
    Proxy part = take(x, table({r.dimension}, places, DType::kInt64), axis);
    if (taps > 1)
      part = part * table(Shape::filled(x.rank(), 1).with(axis, r.dimension), weights, x.dtype());
    total = total ? total + part : part;
  }
  return total;
}

// Where MXNet has an operator for it, which an export to ONNX keeps as Resize; else none.
Proxy by_one_operator(const Proxy& x, const std::vector<Resizing>& axes) {
  if (x.rank() != 4 || !is_floating(x.dtype()) || x.shape().size() == 0) return {};
  const Int factor = axes[0].dimension / x.shape()[2];
  bool repeats = axes[0].filter == Filter::kNearest;
  for (int axis = 2; const Resizing& r : axes) {
    const Int from = x.shape()[axis++];
    const bool follows_dimensions =
        !r.scale || r.aligns_corners ||
        *r.scale * static_cast<double>(from) == static_cast<double>(r.dimension);
    if (!follows_dimensions || repeated_length(1, r.dimension) < 1) return {};
    repeats = repeats && r.dimension == factor * from;
    for (Int i = 0; repeats && i < r.dimension; ++i)
      repeats = static_cast<Int>(source_position(r, from, i)) == i / factor;
  }
  if (repeats) return apply(op::up_sampling, {x}, {.scale = factor});
  if (axes[0].filter != Filter::kLinear) return {};
  return apply(op::bilinear_resize, {x},
               {.height = axes[0].dimension,
                .width = axes[1].dimension,
                .align_corners = axes[0].aligns_corners});
}

// `scales` is empty, or has a number or None for each axis.
Proxy resized(const Proxy& x, Filter filter, const Shape& size, const IValues& scales,
              bool aligns_corners) {
  const int count = x.rank() - 2;
  if (count < 1 || (size.rank() != count && (size.rank() > 0 || std::ssize(scales) != count)))
    fail("the size or the scales must have an item for each axis after the channels of {}",
         x.shape());
  std::vector<Resizing> axes;
  for (int i = 0; i < count; ++i) {
    std::optional<double> scale;
    if (i < std::ssize(scales) && (size.rank() == 0 || !scales[i].is_none()))
      scale = scales[i].real();
    if (scale && !(*scale > 0 && *scale < 1e9)) fail("the scale {} is out of range", *scale);
    const Int dimension = size.rank() > 0
                              ? size[i]
                              : static_cast<Int>(static_cast<double>(x.shape()[i + 2]) * *scale);
    axes.push_back({filter, dimension, scale, aligns_corners});
  }
  // PyTorch's kernel for small images passes over the scale of an axis that stays or doubles.
  if (filter == Filter::kNearest && count == 2 &&
      axes[0].dimension <= kSmallImage - axes[1].dimension) {
    for (int axis = 2; Resizing& r : axes) {
      const Int from = x.shape()[axis++];
      if (r.dimension == from || r.dimension == 2 * from) r.scale.reset();
    }
  }
  if (const Proxy whole = by_one_operator(x, axes)) return whole;
  Proxy y = filter >= Filter::kLinear ? widened(x) : x;
  for (int i = count; i-- > 0;) y = resampled(y, i + 2, axes[i]);
  return cast(y, x.dtype());
}

void add_resizing(Table& table, std::string_view names, Filter filter) {
  const bool has_corners = filter >= Filter::kLinear;
  table.add_handler(text("{}(Tensor self, int[]? output_size, {}Any... scales)", names,
                         has_corners ? "bool align_corners, " : ""),
                    [=](In in) -> IValue {
                      const IValues& rest = in.items(in.size() - 1);
                      const IValues& scales =
                          rest.size() == 1 && rest[0].items() != nullptr ? *rest[0].items() : rest;
                      return resized(in[0], filter, in.ints(1), scales, has_corners && in.flag(2));
                    });
}

// torch.nn.functional.interpolate, which saved code calls as an operator.
Proxy interpolated(In in) {
  const std::string& mode = in.string(3);
  const int count = in[0].rank() - 2;
  if (in.flag(6) && mode != "bilinear" && mode != "bicubic")
    fail("the mode {} has no antialiasing", string_literal(mode));
  if (count < 1 || count > 3 || in.has(1) == in.has(2))
    fail("this needs images, and either size or scale_factor");
  Shape size = in.value(1).is_number() ? Shape::filled(count, in.integer(1)) : in.ints(1);
  IValues scales = !in.has(2)                ? IValues()
                   : in.value(2).is_number() ? IValues(count, in.value(2))
                                             : items_of(in.value(2));
  if (in.has(2) && (in.flag(5) || mode == "area")) {
    size = resized(in[0], Filter::kNearest, size, scales, false).shape().axes(2, count + 2);
    scales.clear();
  }
  if (mode == "area")
    return proxy_of(
        call_operator(text("adaptive_avg_pool{}d", count), {in.value(0), list_of(size)}));
  if (mode == "nearest" || mode == "nearest-exact")
    return resized(in[0], mode == "nearest" ? Filter::kNearest : Filter::kNearestExact, size,
                   scales, false);
  if (mode != "linear" && mode != "bilinear" && mode != "trilinear" && mode != "bicubic")
    fail("there is no mode {}", string_literal(mode));
  const Filter filter = mode == "bicubic" ? (in.flag(6) ? Filter::kSmoothCubic : Filter::kCubic)
                                          : (in.flag(6) ? Filter::kSmoothLinear : Filter::kLinear);
  return resized(in[0], filter, size, scales, in.flag(4));
}

}  // namespace

void add_resizing_operators(Table& table) {
  add_resizing(table, "_upsample_bilinear2d_aa", Filter::kSmoothLinear);
  add_resizing(table, "_upsample_bicubic2d_aa", Filter::kSmoothCubic);
  add_resizing(table, "upsample_nearest1d|upsample_nearest2d|upsample_nearest3d", Filter::kNearest);
  add_resizing(table,
               "_upsample_nearest_exact1d|_upsample_nearest_exact2d|_upsample_nearest_exact3d",
               Filter::kNearestExact);
  add_resizing(table, "upsample_linear1d|upsample_bilinear2d|upsample_trilinear3d",
               Filter::kLinear);
  add_resizing(table, "upsample_bicubic2d", Filter::kCubic);
  table.add(
      "__interpolate(Tensor self, ints? size=None, Any scale_factor=None, str mode='nearest', "
      "bool? align_corners=None, bool? recompute_scale_factor=None, bool antialias=False)",
      interpolated);
}

}  // namespace emmex::torchscript
