// Operators that convert, crop, flip and recolour images.

#include "emmex/ops/image.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "backend/cpu/resampler.h"
#include "base/collections.h"
#include "base/element.h"
#include "base/thread_pool.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::ColorJitter;
using op::ImageCrop;
using op::RandomFactor;
// Each channel is a value of its own, so that loops run over the pixels and not over three colours.
using Channels = Values;
using Adjustment = Value (*)(Value pixels, Value amount);

constexpr std::array kGrayShares = {0.299, 0.587, 0.114};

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

// A flip is a resize whose taps run backwards, and that kernel moves whole pixels.
void flip_images(int axis, ir::HostArrays in, ir::HostArrays out) {
  const Shape& shape = in[0].shape();
  if (in.size() > 1 && !in[1].elements<bool>()[0]) {
    std::copy_n(in[0].data, in[0].type->size_bytes(), out[0].data);
    return;
  }
  const std::int64_t pixel = shape.axes(axis + 1, shape.rank()).size();
  ir::Taps backwards = {.positions = std::vector<std::int64_t>(shape[axis])};
  std::iota(backwards.positions.rbegin(), backwards.positions.rend(), 0);
  backend::cpu::make_resampler(
      {in[0].type->dtype, shape.axes(0, axis).size(), 1, shape[axis], pixel}, {.positions = {0}},
      std::move(backwards), true)
      ->run(in[0].data, out[0].data);
}

// Takes the images, and perhaps whether to flip them.
Value flipped(const Values& inputs, int image_axis) {
  const int axis = first_image_axis(inputs[0]) + image_axis;
  return ir::apply(
      ir::Host{text("flip {}", axis),
               {inputs[0].type()},
               [axis](ir::HostArrays in, ir::HostArrays out) { flip_images(axis, in, out); },
               [axis](const Values& in) {
                 const Value y = flip(in[0], axis);
                 return Values{in.size() > 1 ? where(in[1], y, in[0]) : y};
               }},
      inputs);
}

template <int kAxis>
Value lower_flip(Inputs& in) {
  return flipped({in[0]}, kAxis);
}

template <int kAxis>
Value lower_random_flip(const op::RandomFlip& p, Inputs& in) {
  return flipped({in[0], in.uniform({}, DType::kFloat32) < p.p}, kAxis);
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

Channels channels_of(Value pixels) {
  Channels all;
  for (std::int64_t i = 0; i < pixels.shape().back(); ++i)
    all.push_back(index_axis(pixels, pixels.rank() - 1, i));
  return all;
}

Value image_of(const Channels& colours, DType dtype) {
  return stack(map_to_vector(colours, [&](Value x) { return cast(saturated(x, dtype), dtype); }),
               colours[0].rank());
}

Value gray(const Channels& colours) {
  return colours.size() == 1 ? colours[0]
                             : colours[0] * kGrayShares[0] + colours[1] * kGrayShares[1] +
                                   colours[2] * kGrayShares[2];
}

Channels blended(const Channels& colours, Value factor, Value other) {
  return map_to_vector(colours,
                       [&, rest = other * (1 - factor)](Value x) { return x * factor + rest; });
}

Value black(const Channels& colours) {
  return constant(colours[0].graph(), {colours[0].dtype(), {}}, 0);
}
Value mean_gray(const Channels& colours) {
  return mean(gray(colours), {colours[0].rank() - 2, colours[0].rank() - 1});
}

// The pixels with each row as one axis, and a number for each channel repeated along such a row.
std::pair<Value, Value> rows_with(Value pixels, Value numbers) {
  const Shape rows = pixels.shape()
                         .without(pixels.rank() - 1)
                         .with(pixels.rank() - 2, pixels.dim(-2) * pixels.dim(-1));
  return {reshape(pixels, rows), tile(flat(numbers), 0, pixels.dim(-2))};
}

Value brightness(Value pixels, Value factor) { return pixels * factor; }

Value contrast(Value pixels, Value factor) {
  const bool is_gray = pixels.shape().back() == 1;
  const auto [rows, shares] = rows_with(
      pixels, table(pixels.graph(), is_gray ? std::vector{1.0} : map_to_vector(kGrayShares),
                    pixels.dtype()));
  const Value level = mean(rows * shares, {rows.rank() - 2, rows.rank() - 1}) * (is_gray ? 1 : 3);
  return reshape(rows * factor + level * (1 - factor), pixels.shape());
}

template <class T>
void saturate(ir::HostArrays in, ir::HostArrays out) {
  parallel_ranges(in[0].shape().size() / 3, 1 << 14, [&](std::int64_t begin, std::int64_t end) {
    const T factor = in[1].elements<T>()[0];
    const T* pixel = in[0].elements<T>().data() + (3 * begin);
    T* result = out[0].elements<T>().data() + (3 * begin);
    for (; begin < end; ++begin, pixel += 3) {
      const std::array colours = {pixel[0], pixel[1], pixel[2]};
      const T rest = ((colours[0] * T{kGrayShares[0]}) + (colours[1] * T{kGrayShares[1]}) +
                      (colours[2] * T{kGrayShares[2]})) *
                     (1 - factor);
#pragma GCC unroll 3
      for (const T x : colours) *result++ = (x * factor) + rest;
    }
  });
}

// So little arithmetic doesn't pay for taking the channels apart.
Value saturation(Value pixels, Value factor) {
  if (pixels.shape().back() == 1) return pixels;
  const auto by_channel = [](const Values& in) {
    const Channels colours = channels_of(in[0]);
    return Values{stack(blended(colours, in[1], gray(colours)), in[0].rank() - 1)};
  };
  return ir::apply(ir::Host{"saturation",
                            {pixels.type()},
                            pixels.dtype() == DType::kFloat64 ? saturate<double> : saturate<float>,
                            by_channel},
                   {pixels, factor});
}

// Turning the hue keeps each pixel's largest and smallest channel. It is counted in sixths here.
Channels turned(const Channels& colours, Value turns) {
  if (colours.size() == 1) return colours;
  const Value red = colours[0];
  const Value green = colours[1];
  const Value blue = colours[2];
  const Value top = maximum(red, maximum(green, blue));
  const Value range = top - minimum(red, minimum(green, blue));
  const Value is_red = ir::equal(top, red);
  const Value is_green = ir::equal(top, green);
  const Value angle = where(is_red, green - blue,
                            where(is_green, blue - red + 2 * range, red - green + 4 * range)) /
                          where(range > 0, range, 1) +
                      turns * 6;
  return map_to_vector(std::array{5.0, 3.0, 1.0}, [&](double offset) {
    const Value phase = angle + offset - floor((angle + offset) * (1.0 / 6)) * 6;
    return top - range * clamp(minimum(phase, 4 - phase), 0, 1);
  });
}

Value drawn(Inputs& in, Value like, double low, double high) {
  return low + in.uniform({}, like.dtype()) * (high - low);
}

Value hue(Value pixels, Value turns) {
  return stack(turned(channels_of(pixels), turns), pixels.rank() - 1);
}

template <Adjustment kAdjust>
Value lower_random(const RandomFactor& p, Inputs& in) {
  const Value pixels = pixels_of(in[0]);
  return saturated(kAdjust(pixels, drawn(in, pixels, p.min_factor, p.max_factor)), in[0].dtype());
}

// Brightness, contrast and saturation each blend the colours with something.
struct Blend {
  Value (*other)(const Channels& colours);
  Value factor;
};

// The blend of that number, or none unless it `applies`.
Channels chosen_blend(const Channels& colours, const std::vector<Blend>& blends, Value number,
                      Value applies) {
  Value factor = full_like(blends[0].factor, 1);
  Value other = blends[0].other(colours);
  for (int i = 0; i < std::ssize(blends); ++i) {
    factor = where(ir::equal(number, i) & applies, blends[i].factor, factor);
    if (i > 0) other = where(ir::equal(number, i), blends[i].other(colours), other);
  }
  return blended(colours, factor, other);
}

// The order is drawn at run time. The hue is the costly step, so it is computed once, and each
// blend has a turn both before and after it.
Value lower_jitter(const ColorJitter& p, Inputs& in) {
  const Value pixels = pixels_of(in[0]);
  Channels colours = channels_of(pixels);
  std::vector<Blend> blends;
  const auto add = [&](auto other, double amount) {
    if (amount > 0) blends.push_back({other, drawn(in, pixels, -amount, amount) + 1});
  };
  add(black, p.brightness);
  add(mean_gray, p.contrast);
  if (colours.size() > 1) add(gray, p.saturation);
  const Value times = in.uniform({std::ssize(blends)}, DType::kFloat32);
  const Value order = sort_order(times, 0);
  const auto take_turns = [&](Value applies) {
    for (std::int64_t turn = 0; turn < std::ssize(blends); ++turn) {
      const Value number = index_axis(order, 0, turn);
      colours = chosen_blend(colours, blends, number, take(applies, number, 0));
      for (Value& x : colours) x = saturated(x, in[0].dtype());
    }
  };
  const bool turns_hue = p.hue > 0 && colours.size() > 1;
  const Value is_later = times >= (turns_hue ? in.uniform({}, DType::kFloat32) : zeros_like(times));
  if (turns_hue) {
    take_turns(ir::equal(is_later, 0));
    colours = turned(colours, drawn(in, pixels, -p.hue, p.hue));
  }
  take_turns(is_later);
  return image_of(colours, in[0].dtype());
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
  const auto [rows, shifts] = rows_with(pixels, shift);
  return reshape(cast(saturated(rows + shifts, images.dtype()), images.dtype()), images.shape());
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
