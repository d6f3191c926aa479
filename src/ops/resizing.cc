#include "emmex/ops/resizing.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/element.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::BilinearResize;
using op::ImageResize;
using op::ResizeMode;
using op::UpSampling;

constexpr std::int64_t kMaxSide = 1 << 24;

// The consecutive input positions that one output position reads. Those past an edge read the edge.
struct ResizingTaps {
  double first;
  std::vector<double> weights;
};

// From an output position and both dimensions.
using Filter = ResizingTaps (*)(double position, double from, double to);

Value resampled(Value x, int axis, std::int64_t dimension, Filter filter) {
  if (std::min(dimension, x.shape()[axis]) < 1 || std::max(dimension, x.shape()[axis]) > kMaxSide)
    fail("an axis of {} can't be resized to {}", x.shape()[axis], dimension);
  if (dimension == x.shape()[axis]) return x;
  std::vector<ResizingTaps> rows;
  std::size_t width = 0;
  for (std::int64_t i = 0; i < dimension; ++i) {
    rows.push_back(filter(static_cast<double>(i), static_cast<double>(x.shape()[axis]),
                          static_cast<double>(dimension)));
    width = std::max(width, rows.back().weights.size());
  }
  std::vector<double> places;
  std::vector<double> weights;
  for (std::size_t tap = 0; tap < width; ++tap) {
    for (const ResizingTaps& row : rows) {
      places.push_back(row.first + static_cast<double>(std::min(tap, row.weights.size() - 1)));
      weights.push_back(tap < row.weights.size() ? row.weights[tap] : 0);
    }
  }
  const Value terms = take(x, table(x.graph(), places, DType::kInt64), axis) *
                      along_axis(table(x.graph(), weights, x.dtype()), axis, x.rank());
  const Shape shape = x.shape().with(axis, dimension);
  return reshape(
      sum(reshape(terms, shape.with_inserted(axis, static_cast<std::int64_t>(width))), {axis}),
      shape);
}

Value resized(Value x, int height_axis, std::int64_t height, std::int64_t width, Filter filter) {
  return resampled(resampled(as_real(x), height_axis + 1, width, filter), height_axis, height,
                   filter);
}

double centre(double position, double from, double to) {
  return (position + 0.5) * from / to - 0.5;
}
ResizingTaps between(double place) {
  return {std::floor(place), {1 - (place - std::floor(place)), place - std::floor(place)}};
}

ResizingTaps nearest(double position, double from, double to) {
  // OpenCV inverts the scale, whose rounding decides where a position falls on an edge.
  return {std::floor(position * (1 / (to / from))), {1}};
}
ResizingTaps linear(double position, double from, double to) {
  return between(centre(position, from, to));
}
ResizingTaps corner_aligned(double position, double from, double to) {
  return between(position * (from - 1) / std::max(to - 1, 1.0));
}

ResizingTaps windowed(double place, int radius, double (*kernel)(double distance)) {
  ResizingTaps taps = {std::floor(place) - radius + 1, {}};
  double total = 0;
  for (int i = 0; i < 2 * radius; ++i)
    total += taps.weights.emplace_back(kernel(std::abs(taps.first + i - place)));
  for (double& weight : taps.weights) weight /= total;
  return taps;
}

// Keys's kernel, with a = -0.75.
ResizingTaps cubic(double position, double from, double to) {
  return windowed(centre(position, from, to), 2, [](double d) {
    return d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : -0.75 * (d - 1) * (d - 2) * (d - 2);
  });
}

ResizingTaps lanczos(double position, double from, double to) {
  return windowed(centre(position, from, to), 4, [](double d) {
    const double angle = d * std::numbers::pi;
    return d == 0 ? 1 : 4 * std::sin(angle) * std::sin(angle / 4) / (angle * angle);
  });
}

// Each input counts by the share of the output's area that it covers.
ResizingTaps area(double position, double from, double to) {
  const double begin = position * from / to;
  const double end = (position + 1) * from / to;
  ResizingTaps taps = {std::floor(begin), {}};
  for (int i = 0; taps.first + i < end; ++i)
    taps.weights.push_back((std::min(taps.first + i + 1, end) - std::max(taps.first + i, begin)) /
                           (end - begin));
  return taps;
}

// OpenCV's area filter along both axes if either grows. Its rounding decides at an edge.
ResizingTaps area_of_two(double position, double from, double to) {
  const double first = nearest(position, from, to).first;
  const auto rest = static_cast<float>(position + 1 - (first + 1) * (to / from));
  const double weight = rest <= 0 ? 0 : rest - std::floor(rest);
  return {first, {1 - weight, weight}};
}

ResizingTaps touched(double position, double from, double to) {
  const double first = std::floor(position * from / to);
  const double count = std::ceil((position + 1) * from / to) - first;
  return {first, std::vector(static_cast<std::size_t>(count), 1 / count)};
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
    if (size[i] >= 0 || (p.mode == ResizeMode::kSize && !scale))
      size[i] = new_dimension(p.mode, size[i], i == 0 ? p.height : p.width, scale);
  }
  s.unify(s.output(), s.with_rank(0, 4).axes(0, 2).followed_by(size));
}

Value lower_bilinear(const BilinearResize& p, Inputs& in) {
  const Shape& result = in.output_shape();
  return resized(in[0], 2, result[2], result[3], p.align_corners ? corner_aligned : linear);
}

void infer_adaptive(const op::AdaptivePooling& p, Shapes& s) {
  if (p.output_size.rank() > 2) fail("output_size is {}, but takes at most 2 items", p.output_size);
  const Shape size = p.output_size.rank() > 0 ? p.output_size : Shape{1};
  if (s[0].has_rank())
    s.unify(s.output(), s.with_rank(0, 4).axes(0, 2).followed_by({size[0], size.back()}));
}

Value lower_adaptive(Inputs& in) {
  const Shape size = in.output_shape().axes(2, 4);
  return size.size() == 1 ? mean(in[0], {2, 3}) : resized(in[0], 2, size[0], size[1], touched);
}

int height_axis(Value images) {
  if (images.rank() != 3 && images.rank() != 4)
    fail("data is {}, but must have 3 or 4 axes", images.shape());
  return images.rank() - 3;
}

Value resized_images(Value images, std::int64_t height, std::int64_t width, std::int64_t method) {
  const int axis = height_axis(images);
  const bool grows = height > images.shape()[axis] || width > images.shape()[axis + 1];
  const std::array<Filter, 5> filters = {nearest, linear, cubic, grows ? area_of_two : area,
                                         lanczos};
  const DType dtype = images.dtype();
  const Value y = resized(size_of(dtype) == 1 ? cast(images, DType::kFloat32) : images, axis,
                          height, width, filters[method]);
  return is_floating(dtype) ? y : clamp(ir::round(y), lowest_of(dtype), highest_of(dtype));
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
  if (is_bilinear(p)) s.unify(1, {data[1], 1, kernel_side(p), kernel_side(p)});
  const bool joins = !is_bilinear(p) && p.multi_input_mode == op::MultiInputMode::kConcat;
  std::int64_t channels = data[1];
  for (int port = 1; joins && port < s.input_count(); ++port) {
    const std::int64_t more = s.with_rank(port, 4)[1];
    channels = std::min(channels, more) < 0 ? kUnknownDimension : channels + more;
  }
  s.unify(s.output(),
          {data[0], channels, Shape{data[2], p.scale}.size(), Shape{data[3], p.scale}.size()});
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
  for (Value x : in.values()) {
    for (const int axis : {2, 3}) {
      if (x.shape()[axis] == 0 || result[axis] % x.shape()[axis] != 0)
        fail("no whole factor takes {} to {}", x.shape(), result);
      x = repeat(x, axis, result[axis] / x.shape()[axis]);
    }
    parts.push_back(x);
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

}  // namespace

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
