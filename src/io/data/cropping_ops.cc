// Crops whose rectangle is drawn at each call, which would need a Plan for each.

#include <cmath>

#include "emmex/ops/image.h"
#include "emmex/ops/resizing.h"
#include "emmex/random.h"
#include "io/data/families.h"
#include "io/data/image.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using data::Rect;
using op::RandomCrop;
using op::RandomResizedCrop;

int height_axis(const Shape& images) {
  if (images.rank() != 3 && images.rank() != 4)
    fail("data is {}, but must have 3 or 4 axes", images);
  return images.rank() - 3;
}

template <class P>
void infer_crop(const P& p, Shapes& s) {
  if (s[0].has_rank())
    s.unify(s.output(),
            s[0].with(height_axis(s[0]), p.height).with(height_axis(s[0]) + 1, p.width));
}

Rect whole_of(const NDArray& images) {
  const int axis = height_axis(images.shape());
  data::check_pixel_count(images.shape()[axis], images.shape()[axis + 1]);
  return {0, 0, images.shape()[axis], images.shape()[axis + 1]};
}

std::vector<double> draws(std::int64_t count) {
  return random::uniform({count}, 0, 1, DType::kFloat64).to_vector<double>();
}

double within(const Reals& range, const char* name, double draw) {
  if (range.size() != 2 || !(range[0] >= 0 && range[0] <= range[1]))
    fail("{} must be two ascending numbers from 0 up", name);
  return std::lerp(range[0], range[1], draw);
}

// At that fraction of the free space; the last position is as likely as the others.
Rect placed(Rect rect, const Rect& whole, double across, double down) {
  const auto offset = [](double share, std::int64_t slack) {
    return static_cast<std::int64_t>(
        std::min(share * static_cast<double>(slack + 1), static_cast<double>(slack)));
  };
  rect.left = offset(across, whole.width - rect.width);
  rect.top = offset(down, whole.height - rect.height);
  return rect;
}

// Keeps its proportions.
Rect shrunk_to_fit(Rect rect, const Rect& whole) {
  if (rect.height > whole.height)
    rect = {0, 0, whole.height, std::max<std::int64_t>(rect.width * whole.height / rect.height, 1)};
  if (rect.width > whole.width)
    rect = {0, 0, std::max<std::int64_t>(rect.height * whole.width / rect.width, 1), whole.width};
  return rect;
}

template <class P>
OpaqueResult cut_out(const P& p, const NDArray& images, const Rect& rect) {
  const Shape& shape = images.shape();
  if (images.dtype() != DType::kUint8 || shape.rank() != 3 || (shape[2] != 1 && shape[2] != 3)) {
    const NDArray part = op::image_crop(images, {rect.left, rect.top, rect.width, rect.height});
    return {{op::image_resize(part, {.size = {p.width, p.height}, .interp = p.interp})}};
  }
  const data::Image image = {shape[0], shape[1], shape[2], images.to_vector<std::uint8_t>()};
  const data::Image result = data::resized(data::cropped(image, rect), p.height, p.width,
                                           static_cast<data::Filter>(p.interp));
  return {{data::array_of(result).to(images.context())}};
}

OpaqueResult run_crop(const RandomCrop& p, OpaqueInputs& in) {
  const Rect whole = whole_of(in.arrays[0]);
  const Rect size = shrunk_to_fit({0, 0, p.height, p.width}, whole);
  const std::vector<double> drawn = draws(2);
  Rect rect = placed(size, whole, within(p.xrange, "xrange", drawn[0]),
                     within(p.yrange, "yrange", drawn[1]));
  // A fixed place, such as the centre, rounds down.
  if (p.xrange[0] == p.xrange[1])
    rect.left = static_cast<std::int64_t>(std::min(p.xrange[0], 1.0) *
                                          static_cast<double>(whole.width - size.width));
  if (p.yrange[0] == p.yrange[1])
    rect.top = static_cast<std::int64_t>(std::min(p.yrange[0], 1.0) *
                                         static_cast<double>(whole.height - size.height));
  return cut_out(p, in.arrays[0], rect);
}

OpaqueResult run_resized_crop(const RandomResizedCrop& p, OpaqueInputs& in) {
  const Rect whole = whole_of(in.arrays[0]);
  if (!(within(p.ratio, "ratio", 0) > 0)) fail("ratio must be positive");
  const std::vector<double> drawn = draws(4 * p.max_trial);
  for (std::size_t i = 0; i < drawn.size(); i += 4) {
    const double area =
        within(p.area, "area", drawn[i]) * static_cast<double>(whole.height * whole.width);
    const double ratio = p.ratio[0] * std::pow(p.ratio[1] / p.ratio[0], drawn[i + 1]);
    const double width = std::round(std::sqrt(area * ratio));
    const double height = std::round(std::sqrt(area / ratio));
    if (width >= 1 && height >= 1 && width <= static_cast<double>(whole.width) &&
        height <= static_cast<double>(whole.height)) {
      const Rect size = {0, 0, static_cast<std::int64_t>(height), static_cast<std::int64_t>(width)};
      return cut_out(p, in.arrays[0], placed(size, whole, drawn[i + 2], drawn[i + 3]));
    }
  }
  return run_crop({{0.5, 0.5}, {0.5, 0.5}, p.width, p.height, p.interp}, in);
}

template <class P>
Params size_params() {
  constexpr double kLongestSide = 1 << 14;
  return {required(&P::width, "width", "The result's width.").at_least(1).at_most(kLongestSide),
          required(&P::height, "height", "Its height.").at_least(1).at_most(kLongestSide)};
}

template <class P>
Param method_param() {
  return param(&P::interp, "interp", "0 is nearest, 1 linear, 2 cubic, 3 area and 4 Lanczos.")
      .at_least(0)
      .at_most(4);
}

}  // namespace

void add_cropping_ops(Registry& ops) {
  ops.add(
      op::image_random_crop,
      {.aliases = {"_npx__image_random_crop"},
       .doc =
           "Cuts a rectangle at a random place; from a smaller image, as much as fits is enlarged.",
       .outputs = [] { return ops::Outputs{{"output0"}}; },
       .params =
           Params{
               param(&RandomCrop::xrange, "xrange", "Where it may lie, from 0 at the left to 1."),
               param(&RandomCrop::yrange, "yrange", "Where it may lie, from 0 at the top to 1.")} +
           size_params<RandomCrop>() + Params{method_param<RandomCrop>()},
       .infer = infer_crop<RandomCrop>,
       .run = run_crop});
  using Resized = RandomResizedCrop;
  ops.add(
      op::image_random_resized_crop,
      {.aliases = {"_npx__image_random_resized_crop"},
       .doc = "Cuts a rectangle of random size and proportions, and resizes it.",
       .params =
           size_params<Resized>() +
           Params{param(&Resized::area, "area", "The range of its share of the image."),
                  param(&Resized::ratio, "ratio", "The range of its width over its height."),
                  method_param<Resized>(),
                  param(&Resized::max_trial, "max_trial", "The tries before it takes the centre.")
                      .at_least(0)
                      .at_most(1000)},
       .infer = infer_crop<Resized>,
       .run = run_resized_crop});
}

}  // namespace emmex::ops
