// Convolution, pooling and resizing, over one to three axes after the channels.

#include <algorithm>
#include <cmath>

#include "emmex/ops/convolution.h"
#include "emmex/ops/layout.h"
#include "emmex/ops/pooling.h"
#include "emmex/ops/reduction.h"
#include "emmex/ops/resizing.h"
#include "script/operators/containers.h"
#include "script/operators/operator.h"

namespace emmex::script {
namespace {

using Int = std::int64_t;

// One number serves all axes.
Shape per_axis(const Shape& given, int count) {
  if (given.rank() == 1) return Shape::filled(count, given[0]);
  if (given.rank() != count) fail("{} must have 1 or {} items", given, count);
  return given;
}

// The batch axis may be missing.
Term batched(const Term& x, int count) {
  if (count < 1 || count > 3 || (x.rank() != count + 1 && x.rank() != count + 2))
    fail("shape {} is not channels and {} more axes, or a batch of those", x.shape(), count);
  return x.rank() == count + 2 ? x : reshape(x, x.shape().with_inserted(0, 1));
}

Term batched_like(const Term& y, const Term& x) {
  return y.rank() == x.rank() ? y : reshape(y, y.shape().without(0));
}

struct ConvolutionOptions {
  Shape stride;
  Shape padding;
  Shape dilation;
  Int groups;
  /// Only for a transposed one.
  std::optional<Shape> output_padding{};
};

Term convolved(const Term& x, const Term& weight, const Term& bias, const ConvolutionOptions& p) {
  const int count = weight.rank() - 2;
  Terms inputs = {batched(x, count), weight};
  if (bias) inputs.push_back(bias);
  const Shape kernel = weight.shape().axes(2, weight.rank());
  const Shape stride = per_axis(p.stride, count);
  const Shape dilation = per_axis(p.dilation, count);
  const Shape padding = per_axis(p.padding, count);
  if (!p.output_padding) {
    return batched_like(apply(op::convolution, inputs,
                              {.kernel = kernel,
                               .stride = stride,
                               .dilate = dilation,
                               .pad = padding,
                               .num_filter = weight.shape()[0],
                               .num_group = p.groups,
                               .no_bias = !bias}),
                        x);
  }
  return batched_like(apply(op::deconvolution, inputs,
                            {.kernel = kernel,
                             .stride = stride,
                             .dilate = dilation,
                             .pad = padding,
                             .adj = per_axis(*p.output_padding, count),
                             .num_filter = Shape{weight.shape()[1], p.groups}.size(),
                             .num_group = p.groups,
                             .no_bias = !bias}),
                      x);
}

Term general_convolution(In in) {
  return convolved(in[0], in[1], in[2],
                   {in.ints(3), in.ints(4), in.ints(5), in.integer(8),
                    in.flag(6) ? std::optional(in.ints(7)) : std::nullopt});
}

// "same" puts an odd pixel at the end.
Term convolution_by_mode(In in) {
  const int count = std::max(in[1].rank() - 2, 1);
  Term x = batched(in[0], in[1].rank() - 2);
  ConvolutionOptions options = {in.ints(3), Shape::filled(count, 0), in.ints(5), in.integer(6)};
  if (in.string(4) != "valid" &&
      (in.string(4) != "same" || per_axis(in.ints(3), count).size() != 1))
    fail("padding must be numbers, \"valid\", or with a stride of 1 \"same\"");
  for (int i = 0; i < count && in.string(4) == "same"; ++i) {
    const Int total = Shape{per_axis(in.ints(5), count)[i], in[1].shape()[i + 2] - 1}.size();
    options.padding[i] = total / 2;
    if (total % 2 != 0)
      x = concatenate({x, filled(x.shape().with(i + 2, 1), 0.0, x.dtype())}, i + 2);
  }
  return batched_like(convolved(x, in[1], in[2], options), in[0]);
}

// From (self, kernel_size, stride, padding).
Term pooled(In in, int count, op::Pooling options, bool rounds_up) {
  const Term x = batched(in[0], count);
  options.kernel = per_axis(in.ints(1), count);
  options.stride = in.ints(2).rank() == 0 ? options.kernel : per_axis(in.ints(2), count);
  options.pad = per_axis(in.ints(3), count);
  if (rounds_up) options.pooling_convention = op::PoolingConvention::kFull;
  Term y = apply(op::pooling, {x}, options);
  // PyTorch has no window that starts in the padding at the end.
  for (int i = 0; i < count && rounds_up; ++i) {
    const Int extent = y.shape()[i + 2];
    if ((extent - 1) * options.stride[i] >= x.shape()[i + 2] + options.pad[i])
      y = slice(y, i + 2, 0, extent - 1);
  }
  return batched_like(y, in[0]);
}

Term max_pooled(In in, int count) {
  if (in.ints(4).size() != 1) fail(ErrorKind::kNotImplemented, "dilated pooling is not supported");
  return pooled(in, count, {}, in.flag(5));
}

Term average_pooled(In in, int count) {
  if (in.has(6))
    return pooled(in, count, {.pool_type = op::PoolType::kSum}, in.flag(4)) / in.real(6);
  return pooled(in, count, {.pool_type = op::PoolType::kAvg, .count_include_pad = in.flag(5)},
                in.flag(4));
}

Term adaptively_pooled(In in, int count, bool averages) {
  Term x = batched(in[0], count);
  const Shape size = per_axis(in.ints(1), count);
  if (std::ranges::min(size) < 1) fail("output_size {} must be above 0", size);
  if (size.size() == 1) {
    return batched_like(apply(op::pooling, {x},
                              {.kernel = size,
                               .pool_type = averages ? op::PoolType::kAvg : op::PoolType::kMax,
                               .global_pool = true}),
                        in[0]);
  }
  if (averages && count == 2 && x.shape().axes(2, 4) != size)
    return batched_like(apply(op::adaptive_avg_pooling, {x}, {size}), in[0]);
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Int from = x.shape()[axis];
    const Int to = repeated_length(1, size[axis - 2]);
    Terms parts;
    for (Int i = 0; i < to && from != to; ++i) {
      const Term part =
          slice(x, axis, i * from / to, ((i + 1) * from + to - 1) / to - i * from / to);
      parts.push_back(averages ? mean(part, {axis}) : apply(op::max, {part}, {Shape{axis}, true}));
    }
    if (!parts.empty()) x = concatenate(parts, axis);
  }
  return batched_like(x, in[0]);
}

enum class Filter { kNearest, kNearestExact, kLinear, kCubic };

// The weight of a tap at that distance.
double weight_at(Filter filter, double distance) {
  constexpr double kSlope = -0.75;
  if (filter == Filter::kLinear) return 1 - distance;
  if (distance <= 1) return ((kSlope + 2) * distance - (kSlope + 3)) * distance * distance + 1;
  return ((distance - 5) * distance + 8) * distance * kSlope - 4 * kSlope;
}

struct Resizing {
  Filter filter;
  Int extent;
  std::optional<double> scale;
  bool aligns_corners;
};

// In single precision, as PyTorch finds the pixel.
double source_position(const Resizing& r, Int from, Int position) {
  const auto to = static_cast<float>(r.extent);
  const auto place = static_cast<float>(position);
  if (r.aligns_corners) return r.extent > 1 ? static_cast<float>(from - 1) / (to - 1) * place : 0;
  const float step = r.scale ? static_cast<float>(1 / *r.scale) : static_cast<float>(from) / to;
  if (r.filter == Filter::kNearest) return step * place;
  if (r.filter == Filter::kNearestExact) return step * (place + 0.5F);
  const float centre = step * (place + 0.5F) - 0.5F;
  return r.filter == Filter::kLinear ? std::max(centre, 0.0F) : centre;
}

Term resampled(const Term& x, int axis, const Resizing& r) {
  const Int from = x.shape()[axis];
  if (from < 1 || repeated_length(1, r.extent) < 1)
    fail("an axis of {} can't be resized to {}", from, r.extent);
  if (from == r.extent && r.filter != Filter::kCubic) return x;
  if (r.filter == Filter::kNearest && r.extent == 2 * from)
    return apply(op::repeat, {x}, {2, axis});
  const int taps = r.filter == Filter::kCubic ? 4 : r.filter == Filter::kLinear ? 2 : 1;
  Term total;
  for (int tap = 0; tap < taps; ++tap) {
    Values places;
    Values weights;
    for (Int i = 0; i < r.extent; ++i) {
      const double position = source_position(r, from, i);
      const double place = std::floor(position) + tap - (taps == 4 ? 1 : 0);
      places.emplace_back(std::clamp(place, 0.0, static_cast<double>(from - 1)));
      weights.emplace_back(weight_at(r.filter, std::abs(position - place)));
    }
    Term part = take(x, table({r.extent}, places, DType::kInt64), axis);
    if (taps > 1)
      part = part * table(Shape::filled(x.rank(), 1).with(axis, r.extent), weights, x.dtype());
    total = total ? total + part : part;
  }
  return total;
}

// `scales` is empty, or has a number or None for each axis.
Term resized(Term x, Filter filter, const Shape& size, const Values& scales, bool aligns_corners) {
  const int count = x.rank() - 2;
  if (count < 1 || (size.rank() != count && (size.rank() > 0 || std::ssize(scales) != count)))
    fail("the size or the scales must have an item for each axis after the channels of {}",
         x.shape());
  for (int i = count; i-- > 0;) {
    std::optional<double> scale;
    if (i < std::ssize(scales) && (size.rank() == 0 || !scales[i].is_none()))
      scale = scales[i].real();
    if (scale && !(*scale > 0 && *scale < 1e9)) fail("the scale {} is out of range", *scale);
    const Int extent = size.rank() > 0
                           ? size[i]
                           : static_cast<Int>(static_cast<double>(x.shape()[i + 2]) * *scale);
    x = resampled(x, i + 2, {filter, extent, scale, aligns_corners});
  }
  return x;
}

void add_resizing(Table& table, std::string_view names, Filter filter) {
  const bool has_corners = filter >= Filter::kLinear;
  table.add_handler(text("{}(Tensor self, int[]? output_size, {}Any... scales)", names,
                         has_corners ? "bool align_corners, " : ""),
                    [=](In in) -> Value {
                      const Values& rest = in.items(in.size() - 1);
                      const Values& scales =
                          rest.size() == 1 && rest[0].items() != nullptr ? *rest[0].items() : rest;
                      return resized(in[0], filter, in.ints(1), scales, has_corners && in.flag(2));
                    });
}

// torch.nn.functional.interpolate, which saved code calls as an operator.
Term interpolated(In in) {
  const std::string& mode = in.string(3);
  const int count = in[0].rank() - 2;
  if (in.flag(6)) fail(ErrorKind::kNotImplemented, "antialiasing is not supported");
  if (count < 1 || in.has(1) == in.has(2))
    fail("this needs images, and either size or scale_factor");
  Shape size = in.has(1) ? per_axis(in.ints(1), count) : Shape{};
  Values scales = !in.has(2)                ? Values()
                  : in.value(2).is_number() ? Values(count, in.value(2))
                                            : items_of(in.value(2));
  if (in.has(2) && (in.flag(5) || mode == "area")) {
    size = resized(in[0], Filter::kNearest, size, scales, false).shape().axes(2, count + 2);
    scales.clear();
  }
  if (mode == "area")
    return adaptively_pooled(Arguments({in.value(0), list_of(size)}, 0), count, true);
  if (mode == "nearest" || mode == "nearest-exact")
    return resized(in[0], mode == "nearest" ? Filter::kNearest : Filter::kNearestExact, size,
                   scales, false);
  if (mode != "linear" && mode != "bilinear" && mode != "trilinear" && mode != "bicubic")
    fail("there is no mode {}", string_literal(mode));
  return resized(in[0], mode == "bicubic" ? Filter::kCubic : Filter::kLinear, size, scales,
                 in.flag(4));
}

void add_pooling(Table& table, int count) {
  const auto add = [&](std::string_view name, std::string_view parameters,
                       Term (*handler)(In, int)) {
    table.add_handler(text("{}{}d(Tensor self, {})", name, count, parameters),
                      [=](In in) -> Value { return handler(in, count); });
  };
  constexpr std::string_view kWindow = "ints kernel_size, ints stride=[], ints padding=0";
  add("max_pool", text("{}, ints dilation=1, bool ceil_mode=False", kWindow), max_pooled);
  add("avg_pool",
      text("{}, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None",
           kWindow),
      average_pooled);
  add("adaptive_avg_pool", "ints output_size",
      [](In in, int axes) { return adaptively_pooled(in, axes, true); });
}

}  // namespace

void add_image_operators(Table& table) {
  // The flags after `groups` only tune cuDNN.
  table.add(
      "convolution|_convolution(Tensor self, Tensor weight, Tensor? bias, ints stride, ints "
      "padding, "
      "ints dilation, bool transposed, ints output_padding, int groups, bool benchmark=False, "
      "bool deterministic=False, bool cudnn_enabled=True, bool allow_tf32=True)",
      general_convolution);
  table.add(
      "conv1d|conv2d|conv3d(Tensor self, Tensor weight, Tensor? bias=None, ints stride=1, "
      "ints padding=0, ints dilation=1, int groups=1)",
      [](In in) {
        return convolved(in[0], in[1], in[2], {in.ints(3), in.ints(4), in.ints(5), in.integer(6)});
      });
  table.add(
      "conv1d|conv2d|conv3d|_convolution_mode(Tensor self, Tensor weight, Tensor? bias=None, "
      "ints stride=1, str padding='valid', ints dilation=1, int groups=1)",
      convolution_by_mode);
  table.add(
      "conv_transpose1d|conv_transpose2d|conv_transpose3d(Tensor self, Tensor weight, Tensor? "
      "bias=None, "
      "ints stride=1, ints padding=0, ints output_padding=0, int groups=1, ints dilation=1)",
      [](In in) {
        return convolved(in[0], in[1], in[2],
                         {in.ints(3), in.ints(4), in.ints(7), in.integer(6), in.ints(5)});
      });
  for (const int count : {1, 2, 3}) add_pooling(table, count);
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

}  // namespace emmex::script
