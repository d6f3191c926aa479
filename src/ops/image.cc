// Operators that convert, crop, flip and recolour images.

#include "emmex/ops/image.h"

#include <array>

#include "base/element.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::ColorJitter;
using op::ImageCrop;
using op::RandomFactor;
using Adjustment = Value (*)(Value pixels, Value amount);

int first_image_axis(Value images) {
  if (images.rank() != 3 && images.rank() != 4)
    fail("data is {}, but must have 3 or 4 axes", images.shape());
  return images.rank() - 3;
}

Value lower_to_tensor(Inputs& in) {
  const int first = first_image_axis(in[0]);
  return move_axis(cast(in[0], DType::kFloat32), first + 2, first) / 255;
}

Value lower_normalize(const op::ImageNormalize& p, Inputs& in) {
  const int axis = first_image_axis(in[0]);
  const std::int64_t channels = in[0].shape()[axis];
  if (channels != 1 && channels != 3)
    fail("data is {}, but must have 1 or 3 channels in front of its height", in[0].shape());
  const Value x = as_real(in[0]);
  const auto for_channels = [&](std::vector<double> numbers, const std::vector<double>& fallback) {
    if (numbers == fallback) numbers.resize(1);
    if (numbers.size() != 1 && std::ssize(numbers) != channels)
      fail("mean and std need one number, or one for each of the {} channels", channels);
    return along_axis(table(in.graph(), numbers, x.dtype()), axis, x.rank());
  };
  return (x - for_channels(p.mean, op::ImageNormalize{}.mean)) /
         for_channels(p.std, op::ImageNormalize{}.std);
}

Value lower_image_crop(const ImageCrop& p, Inputs& in) {
  const int first = first_image_axis(in[0]);
  const Shape& shape = in[0].shape();
  if (p.height > shape[first] - p.y || p.width > shape[first + 1] - p.x)
    fail("{} by {} pixels at ({}, {}) leave data {}", p.width, p.height, p.x, p.y, shape);
  return slice_axis(slice_axis(in[0], first, p.y, p.y + p.height), first + 1, p.x, p.x + p.width);
}

template <int kAxis>
Value lower_flip(Inputs& in) {
  return flip(in[0], first_image_axis(in[0]) + kAxis);
}

template <int kAxis>
Value lower_random_flip(const op::RandomFlip& p, Inputs& in) {
  return where(in.uniform({}, DType::kFloat32) < p.p, lower_flip<kAxis>(in), in[0]);
}

Value pixels_of(Value images) {
  const std::int64_t channels = images.shape()[first_image_axis(images) + 2];
  if (channels != 1 && channels != 3)
    fail("data is {}, but must have 1 or 3 channels", images.shape());
  return images.dtype() == DType::kFloat64 ? images : cast(images, DType::kFloat32);
}

Value saturated(Value pixels, DType dtype) {
  return is_floating(dtype) ? pixels : clamp(pixels, lowest_of(dtype), highest_of(dtype));
}

Value gray(Value pixels) {
  if (pixels.shape().back() == 1) return pixels;
  return sum(pixels * table(pixels.graph(), {0.299, 0.587, 0.114}, pixels.dtype()),
             {pixels.rank() - 1});
}

Value brightness(Value pixels, Value factor) { return pixels * factor; }
Value saturation(Value pixels, Value factor) {
  return pixels.shape().back() == 1 ? pixels : pixels * factor + gray(pixels) * (1 - factor);
}
Value contrast(Value pixels, Value factor) {
  return pixels * factor +
         mean(gray(pixels), {pixels.rank() - 3, pixels.rank() - 2}) * (1 - factor);
}

// Turning the hue keeps each pixel's largest and smallest channel. It is counted in sixths here.
Value hue(Value pixels, Value turns) {
  if (pixels.shape().back() == 1) return pixels;
  const int last = pixels.rank() - 1;
  const Value red = slice_axis(pixels, last, 0, 1);
  const Value green = slice_axis(pixels, last, 1, 2);
  const Value blue = slice_axis(pixels, last, 2, 3);
  const Value top = maximum(red, maximum(green, blue));
  const Value range = top - minimum(red, minimum(green, blue));
  const Value divisor = where(range > 0, range, 1);
  const Value angle =
      where(ir::equal(top, red), (green - blue) / divisor,
            where(ir::equal(top, green), (blue - red) / divisor + 2, (red - green) / divisor + 4));
  const Value turned = angle + turns * 6 + table(pixels.graph(), {5, 3, 1}, pixels.dtype());
  const Value phase = turned - floor(turned / 6) * 6;
  return top - range * clamp(minimum(phase, 4 - phase), 0, 1);
}

Value drawn(Inputs& in, Value like, double low, double high) {
  return low + in.uniform({}, like.dtype()) * (high - low);
}

template <Adjustment kAdjust>
Value lower_random(const RandomFactor& p, Inputs& in) {
  const Value pixels = pixels_of(in[0]);
  return saturated(kAdjust(pixels, drawn(in, pixels, p.min_factor, p.max_factor)), in[0].dtype());
}

// The order is drawn at run time, so each turn computes every adjustment and keeps one.
Value lower_jitter(const ColorJitter& p, Inputs& in) {
  std::vector<std::pair<Adjustment, Value>> steps;
  Value pixels = pixels_of(in[0]);
  for (const auto& [adjust, amount] :
       std::array<std::pair<Adjustment, double>, 4>{{{brightness, p.brightness},
                                                     {contrast, p.contrast},
                                                     {saturation, p.saturation},
                                                     {hue, p.hue}}}) {
    if (amount > 0)
      steps.emplace_back(adjust, drawn(in, pixels, -amount, amount) + (adjust == hue ? 0 : 1));
  }
  const Value order = sort_order(in.seeds({std::ssize(steps)}), 0);
  for (std::int64_t turn = 0; turn < std::ssize(steps); ++turn) {
    const Value before = pixels;
    for (int i = 0; const auto& [adjust, amount] : steps)
      pixels = where(ir::equal(index_axis(order, 0, turn), i++), adjust(before, amount), pixels);
    pixels = saturated(pixels, in[0].dtype());
  }
  return pixels;
}

// Along the principal components of ImageNet's colours (Krizhevsky and others, 2012).
Value lit(Value images, Value amounts) {
  const Value pixels = pixels_of(images);
  if (amounts.shape() != Shape{3}) fail("alpha needs 3 items");
  if (pixels.shape().back() == 1) return pixels;
  const auto numbers = [&](const std::vector<double>& items) {
    return table(images.graph(), items, pixels.dtype());
  };
  const Value directions = reshape(
      numbers({-0.5675, 0.7192, 0.4009, -0.5808, -0.0045, -0.8140, -0.5836, -0.6948, 0.4203}),
      {3, 3});
  const Value shift =
      sum(directions * numbers({55.46, 4.794, 1.148}) * cast(amounts, pixels.dtype()), {1});
  return saturated(pixels + flat(shift), images.dtype());
}

template <class P>
void add_image(Registry& ops, op::Function<P> name, std::string_view doc, const Params& params,
               std::type_identity_t<Hook<P, Values, Inputs&>> lower,
               void (*types)(Types&) = same_types) {
  ops.add(name, {.aliases = {text("_npx_{}", name.op())},
                 .doc = doc,
                 .params = params,
                 .types = types,
                 .lower = lower});
}

}  // namespace

void add_image_ops(Registry& ops) {
  const Params range = {required(&RandomFactor::min_factor, "min_factor", "The least amount."),
                        required(&RandomFactor::max_factor, "max_factor", "The greatest amount.")};
  const Params chance = {
      param(&op::RandomFlip::p, "p", "The probability.").at_least(0).at_most(1).new_in_2()};
  add_image(ops, op::image_to_tensor,
            "Moves the channels in front of the height, and divides by 255.", {}, lower_to_tensor,
            fixed_type<DType::kFloat32>);
  add_image(ops, op::image_normalize,
            "Standardises each channel of images that have the channels in front of the height.",
            {param(&op::ImageNormalize::mean, "mean", "What to subtract."),
             param(&op::ImageNormalize::std, "std", "What to divide by then.")},
            lower_normalize);
  add_image(ops, op::image_crop, "Cuts a rectangle out of images with the channels last.",
            {required(&ImageCrop::x, "x", "Its left column.").at_least(0),
             required(&ImageCrop::y, "y", "Its top row.").at_least(0),
             required(&ImageCrop::width, "width", "Its width.").at_least(1),
             required(&ImageCrop::height, "height", "Its height.").at_least(1)},
            lower_image_crop);
  add_image(ops, op::image_flip_left_right, "Mirrors left and right.", {}, lower_flip<1>);
  add_image(ops, op::image_flip_top_bottom, "Mirrors top and bottom.", {}, lower_flip<0>);
  add_image(ops, op::image_random_flip_left_right, "Mirrors left and right, at random.", chance,
            lower_random_flip<1>);
  add_image(ops, op::image_random_flip_top_bottom, "Mirrors top and bottom, at random.", chance,
            lower_random_flip<0>);
  add_image(ops, op::image_random_brightness, "Scales the pixels by a random factor.", range,
            lower_random<brightness>);
  add_image(ops, op::image_random_contrast,
            "Scales the distance from the mean gray by a random factor.", range,
            lower_random<contrast>);
  add_image(ops, op::image_random_saturation,
            "Scales each pixel's distance from its gray by a random factor.", range,
            lower_random<saturation>);
  add_image(ops, op::image_random_hue, "Turns the hue by a random share of the circle.", range,
            lower_random<hue>);
  add_image(ops, op::image_random_color_jitter,
            "Changes brightness, contrast, saturation and hue at random, in a random order.",
            {required(&ColorJitter::brightness, "brightness", "How far its factor may be from 1."),
             required(&ColorJitter::contrast, "contrast", "How far its factor may be from 1."),
             required(&ColorJitter::saturation, "saturation", "How far its factor may be from 1."),
             required(&ColorJitter::hue, "hue", "The greatest share of the circle to turn by.")},
            lower_jitter);
  add_image(ops, op::image_adjust_lighting,
            "Shifts the colours along the principal components of ImageNet's.",
            {required(&op::Lighting::alpha, "alpha", "The amount of each of the three.")},
            [](const op::Lighting& p, Inputs& in) {
              return lit(in[0], table(in.graph(), p.alpha, DType::kFloat64));
            });
  add_image(ops, op::image_random_lighting,
            "Shifts the colours at random along the principal components of ImageNet's.",
            {param(&op::RandomLighting::alpha_std, "alpha_std",
                   "The standard deviation of each amount.")},
            [](const op::RandomLighting& p, Inputs& in) {
              return lit(in[0], in.normal({3}, DType::kFloat32) * p.alpha_std);
            });
}

}  // namespace emmex::ops
