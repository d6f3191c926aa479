// MXNet's operators that resize images.

#include "emmex/ops/resizing.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/shape_env.h"
#include "ops/layer_calls.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::BilinearResize;
using op::ImageResize;
using op::ResizeMode;
using op::UpSampling;

using Mode = nn::Resize::Mode;
using Coordinates = nn::Resize::Coordinates;

constexpr std::int64_t kMaxSide = nn::kMaxResizeTaps;

nn::Resize layer_for(int height_axis, const Shape& size, Mode mode, bool aligns_corners = false) {
  if (const CheckingShapes checking; size.dim(0) < 1 || size.dim(1) < 1)
    fail("an image can't be resized to {}", size);
  const Coordinates smooth = aligns_corners ? Coordinates::kAlignCorners : Coordinates::kHalfPixel;
  return {{{height_axis, size.dim(0)}, {height_axis + 1, size.dim(1)}},
          mode,
          mode == Mode::kNearest ? Coordinates::kAsymmetric : smooth};
}

// MXNet scales in float32 and truncates.
std::int64_t scaled(std::int64_t dimension, std::optional<double> scale) {
  if (!scale || !(*scale > 0 && *scale <= kMaxSide))
    fail("scale_height and scale_width must be given and positive");
  return static_cast<std::int64_t>(
      std::min(static_cast<float>(dimension) * static_cast<float>(*scale), 0x1p62F));
}

std::int64_t new_dimension(ResizeMode mode, std::int64_t dimension, std::int64_t requested,
                           std::optional<double> scale) {
  const std::int64_t odd = dimension % 2;
  switch (mode) {
    case ResizeMode::kOddScale:
      return scaled(dimension - odd, scale) + odd;
    case ResizeMode::kToEvenDown:
      return dimension - odd;
    case ResizeMode::kToEvenUp:
      return dimension + odd;
    case ResizeMode::kToOddDown:
      return dimension - 1 + odd;
    case ResizeMode::kToOddUp:
      return dimension + 1 - odd;
    default:
      return scale ? scaled(dimension, scale) : requested;
  }
}

bool takes_like(const BilinearResize& p) { return p.mode == ResizeMode::kLike; }

void infer_bilinear(const BilinearResize& p, Shapes& s) {
  const int last = s.input_count() - 1;
  if (!s[0].has_rank() || !s[last].has_rank()) return;
  Shape size = s.with_rank(last, 4).axes(2, 4);
  for (int i = 0; !takes_like(p) && i < 2; ++i) {
    const std::optional<double> scale = i == 0 ? p.scale_height : p.scale_width;
    const bool is_given = p.mode == ResizeMode::kSize && !scale;
    if (size.dim(i) < 0 && !is_given) continue;
    const std::int64_t given = i == 0 ? p.height : p.width;
    // A power of two scales exactly, and so stays an expression that an export can write.
    if (p.mode == ResizeMode::kSize && size.dim(i).is_symbolic() && scale && *scale >= 1 &&
        *scale <= kMaxSide && *scale == std::exp2(std::ilogb(*scale))) {
      size.set(i, size.dim(i) * static_cast<std::int64_t>(*scale));
      continue;
    }
    size.set(i, function_of(
                    text("resized {} {} {}", static_cast<int>(p.mode), given, scale.value_or(NAN)),
                    {is_given ? 0 : size.dim(i)}, [=, mode = p.mode](auto from) {
                      return new_dimension(mode, from[0], given, scale);
                    }));
  }
  s.unify(s.output(), s.with_rank(0, 4).axes(0, 2).followed_by(size));
}

Value lower_bilinear(const BilinearResize& p, Inputs& in) {
  return nn::resize(in[0],
                    layer_for(2, in.output_shape().axes(2, 4), Mode::kLinear, p.align_corners));
}

void infer_adaptive(const op::AdaptivePooling& p, Shapes& s) {
  if (p.output_size.rank() > 2) fail("output_size is {}, but takes at most 2 items", p.output_size);
  const Shape size = p.output_size.rank() > 0 ? p.output_size : Shape{1};
  if (s[0].has_rank())
    s.unify(s.output(), s.with_rank(0, 4).axes(0, 2).followed_by({size[0], size.back()}));
}

Value lower_adaptive(Inputs& in) {
  const Shape size = in.output_shape().axes(2, 4);
  return size.size() == 1 ? mean(in[0], {2, 3})
                          : nn::resize(in[0], layer_for(2, size, Mode::kAdaptiveAverage));
}

int height_axis(Value images) {
  if (images.rank() != 3 && images.rank() != 4)
    fail("data is {}, but must have 3 or 4 axes", images.shape());
  return images.rank() - 3;
}

Value resized_images(Value images, std::int64_t height, std::int64_t width, std::int64_t method) {
  const int axis = height_axis(images);
  const bool grows = method == 3 && (height > images.dim(axis) || width > images.dim(axis + 1));
  const std::array modes = {Mode::kNearest, Mode::kLinear, Mode::kCubic,
                            grows ? Mode::kAreaWhenGrowing : Mode::kArea, Mode::kLanczos};
  return nn::resize_pixels(images, layer_for(axis, {height, width}, modes[method]));
}

Value lower_image_resize(const ImageResize& p, Inputs& in) {
  if (p.size.rank() != 1 && p.size.rank() != 2)
    fail("size is {}, but must be one side, or a width and a height", p.size);
  if (p.size.rank() == 2 || !p.keep_ratio)
    return resized_images(in[0], p.size.back(), p.size[0], p.interp);
  const int axis = height_axis(in[0]);
  const Shape sides = in[0].shape().axes(axis, axis + 2);
  const std::int64_t shorter = std::max<std::int64_t>(std::ranges::min(sides), 1);
  return resized_images(in[0], sides.with(1, p.size[0]).size() / shorter,
                        sides.with(0, p.size[0]).size() / shorter, p.interp);
}

bool is_bilinear(const UpSampling& p) { return p.sample_type == op::UpSamplingType::kBilinear; }
std::int64_t kernel_side(const UpSampling& p) { return 2 * p.scale - p.scale % 2; }

std::vector<Input> up_sampling_inputs(const UpSampling& p) {
  if (!is_bilinear(p)) return numbered_inputs("arg", p.num_args);
  return {{"data"}, weight("weight", R"(["bilinear", {}])")};
}

// Every input grows to `scale` times the first one's size.
void infer_up_sampling(const UpSampling& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const Shape data = s.with_rank(0, 4);
  if (is_bilinear(p)) s.unify(1, {data.dim(1), 1, kernel_side(p), kernel_side(p)});
  const bool joins = !is_bilinear(p) && p.multi_input_mode == op::MultiInputMode::kConcat;
  Dim channels = data.dim(1);
  for (int port = 1; joins && port < s.input_count(); ++port) {
    const std::int64_t more = s.with_rank(port, 4)[1];
    channels = min(channels, more) < 0 ? kUnknownDimension : channels + more;
  }
  s.unify(s.output(), {data.dim(0), channels, Shape{data.dim(2), p.scale}.count(),
                       Shape{data.dim(3), p.scale}.count()});
}

Value lower_up_sampling(const UpSampling& p, Inputs& in) {
  for (const Value x : in.values()) check_rank(x, 4, "each input");
  const Shape& result = in.output_shape();
  if (is_bilinear(p)) {
    const Shape padding = Shape::filled(2, p.scale / 2);
    const ir::Window window = {
        Shape::filled(2, kernel_side(p)), Shape::filled(2, p.scale), {1, 1}, padding, padding};
    return ir::apply(ir::Conv{ir::Conv::Role::kDataGradient, window, result[1], result},
                     in.values());
  }
  Values parts;
  for (const Value x : in.values()) {
    for (const int axis : {2, 3}) {
      if (x.dim(axis) == 0 || result.dim(axis) % x.dim(axis) != 0)
        fail("no whole factor takes {} to {}", x.shape(), result);
    }
    parts.push_back(nn::repeat_pixels(x, 2, x.shape().axes(0, 2).followed_by(result.axes(2, 4))));
  }
  if (p.multi_input_mode == op::MultiInputMode::kConcat) return concatenate(parts, 1);
  return reshape(sum(stack(parts, 0), {0}), result);
}

template <class P>
Param method_param() {
  return param(&P::interp, "interp",
               "0 is nearest, 1 bilinear, 2 bicubic, 3 by area and 4 Lanczos.")
      .at_least(0)
      .at_most(4);
}

// Whether an axis just has each of its elements that many times.
bool repeats(const nn::Resize& layer, const nn::Resize::Axis& axis, std::int64_t from,
             std::int64_t times) {
  if (axis.size != from * times) return false;
  for (std::int64_t i = 0; const double place : nn::source_positions(layer, axis, from)) {
    if (std::clamp<std::int64_t>(std::llround(place), 0, from - 1) != i++ / times) return false;
  }
  return true;
}

// Only an enlargement by a whole factor is known to be alike for all sizes.
std::optional<Call> call_for_open_sizes(const nn::Resize& layer, const Shape& from,
                                        const Shape& to) {
  const std::int64_t times = to.dim(2).hint() / from.dim(2).hint();
  if (times < 1 || times > kMaxSide ||
      !surely_equal(to.axes(2, 4), Shape{from.dim(2) * times, from.dim(3) * times}))
    return std::nullopt;
  const auto is_repeated = [&](nn::Resize::Axis axis) {
    axis.size = axis.size.hint();
    return axis.scale.value_or(times) == static_cast<double>(times) &&
           repeats(layer, axis, from.dim(axis.axis).hint(), times);
  };
  if (layer.mode == Mode::kNearest && layer.coordinates != Coordinates::kAlignCorners &&
      std::ranges::all_of(layer.axes, is_repeated))
    return call_of(op::up_sampling, {.scale = times});
  const bool aligns = layer.coordinates == Coordinates::kAlignCorners;
  const auto has_own_scale = [&](const nn::Resize::Axis& axis) {
    return axis.scale.value_or(times) != static_cast<double>(times);
  };
  // ONNX Runtime's float32 coordinates are exact only for some factors.
  const bool may_stray = layer.arithmetic == nn::Resize::Arithmetic::kFloat32Scale &&
                         (aligns || !std::has_single_bit(static_cast<std::uint64_t>(times)));
  if (layer.mode != Mode::kLinear || (!aligns && layer.coordinates != Coordinates::kHalfPixel) ||
      may_stray || std::ranges::any_of(layer.axes, has_own_scale))
    return std::nullopt;
  const auto factor = static_cast<float>(times);
  return call_of(op::bilinear_resize,
                 {.scale_height = factor, .scale_width = factor, .align_corners = aligns});
}

}  // namespace

std::optional<Call> call_for(const nn::Resize& layer, const ir::Type& data) {
  const Shape& from = data.shape;
  if (from.rank() != 4 || from.is_empty() || !is_floating(data.dtype) || layer.antialias ||
      layer.excludes_outside || layer.coordinates == Coordinates::kCrop)
    return std::nullopt;
  Shape to = from;
  for (const auto& axis : layer.axes) {
    if (axis.axis < 2) return std::nullopt;
    to.set(axis.axis, axis.size);
  }
  if (from.axes(2, 4).is_symbolic() || to.axes(2, 4).is_symbolic())
    return call_for_open_sizes(layer, from, to);
  if (std::ranges::min(to.axes(2, 4)) < 1 || std::ranges::max(to.axes(2, 4)) > kMaxSide)
    return std::nullopt;
  const std::int64_t times = to[2] / from[2];
  const auto is_repeated = [&](const auto& axis) {
    return repeats(layer, axis, from[axis.axis], times);
  };
  if (layer.mode == Mode::kNearest && to[3] == from[3] * times &&
      std::ranges::all_of(layer.axes, is_repeated))
    return call_of(op::up_sampling, {.scale = times});
  if (layer.mode == Mode::kAdaptiveAverage)
    return call_of(op::adaptive_avg_pooling, {to.axes(2, 4)});
  const bool aligns = layer.coordinates == Coordinates::kAlignCorners;
  const nn::Resize own = {{}, Mode::kLinear, aligns ? layer.coordinates : Coordinates::kHalfPixel};
  // An ONNX model must match ONNX Runtime, whose float32 coordinates stray on a long axis.
  const double slack = layer.arithmetic == nn::Resize::Arithmetic::kFloat32Scale
                           ? 1e-5
                           : 0x1p-21 * static_cast<double>(std::max(from[2], from[3]));
  const auto agrees = [&](const auto& axis) {
    return std::ranges::equal(nn::source_positions(layer, axis, from[axis.axis]),
                              nn::source_positions(own, {axis.axis, axis.size}, from[axis.axis]),
                              [&](double a, double b) { return std::abs(a - b) <= slack; });
  };
  if (layer.mode != Mode::kLinear || !std::ranges::all_of(layer.axes, agrees)) return std::nullopt;
  return call_of(op::bilinear_resize, {.height = to[2], .width = to[3], .align_corners = aligns});
}

void add_resizing_ops(Registry& ops) {
  constexpr std::string_view kImageDoc =
      "Resizes an image, or a batch of them, with the channels last.";
  ops.add(
      op::up_sampling,
      {.doc = "Enlarges images by a whole factor.",
       .count_param = "num_args",
       .list_inputs = up_sampling_inputs,
       .params =
           {required(&UpSampling::scale, "scale", "The factor.").at_least(1).at_most(kMaxSide),
            param(&UpSampling::num_filter, "num_filter", "The channels, which the data tells too."),
            required(&UpSampling::sample_type, "sample_type",
                     "Filter with a weight, or repeat each pixel.")
                .one_of({"bilinear", "nearest"}),
            param(&UpSampling::multi_input_mode, "multi_input_mode",
                  "How several inputs are combined.")
                .one_of({"concat", "sum"}),
            required(&UpSampling::num_args, "num_args", kCountDoc),
            param(&UpSampling::workspace, "workspace", kNoEffect)},
       .infer = infer_up_sampling,
       .lower = lower_up_sampling});
  ops.add(op::bilinear_resize,
          {.doc = "Resizes the last two axes by bilinear interpolation.",
           .inputs = {"data", when(takes_like, "like")},
           .params = {param(&BilinearResize::height, "height", "The new height.").at_least(1),
                      param(&BilinearResize::width, "width", "The new width.").at_least(1),
                      param(&BilinearResize::scale_height, "scale_height",
                            "A factor, in place of height."),
                      param(&BilinearResize::scale_width, "scale_width",
                            "A factor, in place of width."),
                      param(&BilinearResize::mode, "mode",
                            "What decides the size: a second input, a scale that keeps odd sides "
                            "odd, the other parameters, or rounding.")
                          .one_of({"like", "odd_scale", "size", "to_even_down", "to_even_up",
                                   "to_odd_down", "to_odd_up"}),
                      param(&BilinearResize::align_corners, "align_corners",
                            "Keep the centres of the corner pixels in place, not their edges.")},
           .infer = infer_bilinear,
           .types = type_of_data,
           .lower = lower_bilinear});
  ops.add(op::adaptive_avg_pooling,
          {.doc = "Averages over a grid of windows that cover each image.",
           .params = {param(&op::AdaptivePooling::output_size, "output_size",
                            "The grid's rows and columns, or one number for both.")
                          .at_least(1)},
           .infer = infer_adaptive,
           .lower = lower_adaptive});
  ops.add(op::image_resize,
          {.aliases = {"_npx__image_resize"},
           .doc = kImageDoc,
           .params = {param(&ImageResize::size, "size", "The width and the height, or one side.")
                          .at_least(1)
                          .at_most(kMaxSide),
                      param(&ImageResize::keep_ratio, "keep_ratio",
                            "Take one side as the shorter one."),
                      method_param<ImageResize>()},
           .lower = lower_image_resize});
  ops.add(op::imresize, {.aliases = {"_npi_cvimresize"},
                         .doc = kImageDoc,
                         .inputs = {"src"},
                         .params = {required(&op::ImageSize::w, "w", "The new width."),
                                    required(&op::ImageSize::h, "h", "The new height."),
                                    method_param<op::ImageSize>()},
                         .lower = [](const op::ImageSize& p, Inputs& in) {
                           return resized_images(in[0], p.h, p.w, p.interp);
                         }});
}

}  // namespace emmex::ops
