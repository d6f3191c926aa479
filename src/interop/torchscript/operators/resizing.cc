// Resizing of the axes after the channels.

#include <cmath>

#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/formulas.h"

namespace emmex::torchscript {
namespace {

// A height plus a width.
constexpr Int kSmallImage = 128;

// The smooth ones antialias: they widen as the image shrinks.
enum class Filter { kNearest, kNearestExact, kLinear, kCubic, kSmoothLinear, kSmoothCubic };

// `scales` is empty, or has a number or None for each axis.
Shape resized_shape(const Proxy& x, const Shape& size, const IValues& scales) {
  const int count = x.rank() - 2;
  if (count < 1 || (size.rank() != count && (size.rank() > 0 || std::ssize(scales) != count)))
    fail("the size or the scales must have an item for each axis after the channels of {}",
         x.shape());
  Shape result = size;
  for (int i = 0; i < count; ++i) {
    const bool has_scale = i < std::ssize(scales) && (size.rank() == 0 || !scales[i].is_none());
    const double scale = has_scale ? scales[i].real() : 1;
    if (!(scale > 0 && scale < 1e9)) fail("the scale {} is out of range", scale);
    const Dim from = x.shape().dim(i + 2);
    if (size.rank() == 0) {
      const bool is_whole = from.is_symbolic() && scale == std::trunc(scale);
      result.push_back(is_whole ? from * static_cast<Int>(scale)
                                : static_cast<Int>(static_cast<double>(from.pinned()) * scale));
    }
    if (from.hint() < 1 || repeated_length(1, result.dim(i).hint()) < 1)
      fail("an axis of {} can't be resized to {}", from, result.dim(i));
  }
  return result;
}

Proxy resized(const Proxy& x, Filter filter, const Shape& given, const IValues& scales,
              bool aligns_corners) {
  using enum nn::Resize::Mode;
  using enum nn::Resize::Coordinates;
  const Shape size = resized_shape(x, given, scales);
  const bool is_nearest = filter < Filter::kLinear;
  const bool is_smooth = filter >= Filter::kSmoothLinear;
  const bool is_cubic = filter == Filter::kCubic || filter == Filter::kSmoothCubic;
  if (!is_nearest && !is_floating(x.dtype()))
    fail(ErrorKind::kNotImplemented, "only floats can be interpolated, not {}", x.dtype());
  nn::Resize layer = {.mode = is_nearest ? kNearest : (is_cubic ? kCubic : kLinear),
                      .arithmetic = nn::Resize::Arithmetic::kFloat32Step,
                      .cubic_a = is_smooth ? -0.5 : -0.75,
                      .antialias = is_smooth,
                      .excludes_outside = is_smooth};
  if (is_nearest) layer.coordinates = filter == Filter::kNearest ? kAsymmetric : kCenter;
  if (aligns_corners && !is_smooth) layer.coordinates = kAlignCorners;
  // PyTorch's kernel for small images passes over the scale of an axis that stays or doubles.
  const auto ignores_scale = [&](int i, const Dim& from) {
    const bool is_exact =
        surely_equal(size.dim(i), from) ? scales[i].real() == 1 : scales[i].real() == 2;
    return filter == Filter::kNearest && size.rank() == 2 &&
           (size.dim(i) == from || size.dim(i) == 2 * from) &&
           (is_exact || size.dim(0) <= kSmallImage - size.dim(1));
  };
  for (int i = size.rank(); i-- > 0;) {
    const Dim from = x.shape().dim(i + 2);
    nn::Resize::Axis axis = {i + 2, size.dim(i)};
    if (i < std::ssize(scales) && !scales[i].is_none() && !aligns_corners &&
        !ignores_scale(i, from))
      axis.scale = scales[i].real();
    // With antialiasing, aligned corners change only the scale.
    if (aligns_corners && is_smooth)
      axis.scale = size[i] > 1 && from.pinned() > 1
                       ? static_cast<double>(size[i] - 1) / static_cast<double>(from.pinned() - 1)
                       : INFINITY;
    if (size.dim(i) != from || is_nearest || filter == Filter::kCubic) layer.axes.push_back(axis);
  }
  return cast(apply(nn::resize, x, layer), x.dtype());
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
    size = resized_shape(in[0], size, scales);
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
