#include "io/data/augment.h"

#include <algorithm>

#include "io/data/colour.h"
#include "io/data/decode.h"

namespace emmex::data {
namespace {

constexpr std::int64_t kByDirection = 9;
constexpr std::int64_t kAtRandom = 10;

Filter filter_for(const Image& image, std::int64_t height, std::int64_t width, std::int64_t method,
                  Draws& draws) {
  if (method == kAtRandom) return static_cast<Filter>(draws.integer(0, 4));
  if (method != kByDirection) return static_cast<Filter>(method);
  if (height > image.height && width > image.width) return Filter::kCubic;
  return height < image.height && width < image.width ? Filter::kArea : Filter::kLinear;
}

std::pair<double, double> aspect_range(const Augmentations& a) {
  if (a.min_aspect_ratio) return {*a.min_aspect_ratio, a.max_aspect_ratio};
  return {1 - a.max_aspect_ratio, 1 + a.max_aspect_ratio};
}

bool varies_aspect(const Augmentations& a) { return aspect_range(a) != std::pair(1.0, 1.0); }
bool has_crop_sizes(const Augmentations& a) {
  return a.min_crop_size != -1 || a.max_crop_size != -1;
}
bool varies_scale(const Augmentations& a) {
  return a.min_random_scale != 1 || a.max_random_scale != 1;
}

bool warps(const Augmentations& a) {
  const Augmentations none;
  return a.max_rotate_angle > 0 || a.rotate > 0 || !a.rotate_list.empty() ||
         a.max_shear_ratio > 0 || varies_scale(a) || (varies_aspect(a) && !a.random_resized_crop) ||
         a.min_img_size != none.min_img_size || a.max_img_size != none.max_img_size;
}

// Rotates, shears, scales and stretches about the centre.
Image randomly_warped(const Image& image, const Augmentations& a, std::int64_t method,
                      Draws& draws) {
  auto degrees = static_cast<double>(
      a.rotate > 0 ? a.rotate : draws.integer(-a.max_rotate_angle, a.max_rotate_angle));
  if (!a.rotate_list.empty())
    degrees = a.rotate_list[draws.integer(0, std::ssize(a.rotate_list) - 1)];
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  const double shear = draws.within(a.max_shear_ratio);
  const double scale = draws.uniform(a.min_random_scale, a.max_random_scale);
  const auto [least_aspect, most_aspect] = aspect_range(a);
  const double aspect = a.random_resized_crop ? 1 : draws.uniform(least_aspect, most_aspect);
  const double across = 2 * scale / (1 + aspect);
  const double down = across * aspect;

  Affine map{.yx = -sine * down, .yy = cosine * down};
  map.xx = cosine * across + shear * map.yx;
  map.xy = sine * across + shear * map.yy;
  const auto height = static_cast<double>(image.height);
  const auto width = static_cast<double>(image.width);
  const auto bounded = [&](double side) {
    return std::min<double>(std::clamp(side * scale, a.min_img_size, a.max_img_size),
                            kMaxImagePixels + 1);
  };
  map.x0 = (bounded(width) - map.xx * width - map.xy * height) / 2;
  map.y0 = (bounded(height) - map.yx * width - map.yy * height) / 2;
  const auto rows = static_cast<std::int64_t>(bounded(height));
  const auto columns = static_cast<std::int64_t>(bounded(width));
  return warped(image, map, rows, columns, filter_for(image, rows, columns, method, draws),
                a.fill_value);
}

// A rectangle of that size inside `bounds`, in the middle or anywhere.
Rect placed(std::int64_t height, std::int64_t width, const Rect& bounds, bool at_random,
            Draws& draws) {
  const auto start = [&](std::int64_t slack) {
    return at_random ? draws.integer(0, slack) : slack / 2;
  };
  return {start(bounds.height - height), start(bounds.width - width), height, width};
}

// A part of random area and aspect, unless none of ten fits.
std::optional<Rect> random_part(const Rect& bounds, const Augmentations& a, Draws& draws) {
  if (!a.random_resized_crop ||
      (a.min_random_area == 1 && a.max_random_area == 1 && !varies_aspect(a)))
    return {};
  const auto [least_aspect, most_aspect] = aspect_range(a);
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = static_cast<double>(bounds.height * bounds.width) *
                        draws.uniform(a.min_random_area, a.max_random_area);
    const double aspect = draws.uniform(least_aspect, most_aspect);
    std::int64_t height = std::llround(std::sqrt(area / aspect));
    std::int64_t width = std::llround(std::sqrt(area * aspect));
    if (draws.chance(0.5)) std::swap(height, width);
    if (std::min(height, width) > 0 && height <= bounds.height && width <= bounds.width) {
      return placed(height, width, bounds, true, draws);
    }
  }
  return {};
}

Rect bounds_of(const Image& image) { return {0, 0, image.height, image.width}; }

// A window of `data_shape`, from an image that is first enlarged if it is too small.
Image window_of(Image image, const RecordOptions& options, bool at_random, Draws& draws) {
  const std::int64_t height = options.data_shape[1];
  const std::int64_t width = options.data_shape[2];
  // MXNet scales in float32 and truncates.
  const auto scaled = [](std::int64_t side, std::int64_t to, std::int64_t from) {
    return static_cast<std::int64_t>(static_cast<float>(to) / static_cast<float>(from) *
                                     static_cast<float>(side));
  };
  if (image.height < height)
    image = rescaled(image, height, scaled(image.width, height, image.height), options, draws);
  if (image.width < width)
    image = rescaled(image, scaled(image.height, width, image.width), width, options, draws);
  return cropped(image, placed(height, width, bounds_of(image), at_random, draws));
}

Image framed(ByteView file, const RecordOptions& options, const Augmentations& a, Draws& draws) {
  const Shape& shape = options.data_shape;
  std::optional<Rect> part;
  Image image;
  if (options.resize == -1 && !warps(a) && a.pad == 0) {
    // Nothing comes before the crop, so only its pixels need decoding.
    image = decode_excerpt(file, shape[0], [&](std::int64_t height, std::int64_t width) {
      part = random_part({0, 0, height, width}, a, draws);
      return part ? Excerpt{*part, shape[1], shape[2]} : all_of(height, width);
    });
  } else {
    image = decoded(file, options, draws);
    if (warps(a)) image = randomly_warped(image, a, options.inter_method, draws);
    if (a.pad > 0) {
      image = cropped(image, {-a.pad, -a.pad, image.height + 2 * a.pad, image.width + 2 * a.pad},
                      a.fill_value);
    }
    part = random_part(bounds_of(image), a, draws);
    if (part) image = cropped(image, *part);
  }
  if (has_crop_sizes(a)) {
    if (std::min(image.height, image.width) < a.max_crop_size) {
      fail("the image is {}x{}, smaller than max_crop_size, {}", image.height, image.width,
           a.max_crop_size);
    }
    const std::int64_t side = draws.integer(a.min_crop_size, a.max_crop_size);
    part = placed(side, side, bounds_of(image), a.rand_crop, draws);
    image = cropped(image, *part);
  }
  if (part) return rescaled(std::move(image), shape[1], shape[2], options, draws);
  return window_of(std::move(image), options, a.rand_crop, draws);
}

// Light along the principal components of ImageNet's colours (Krizhevsky and others, 2012).
std::array<double, 3> lighting(double deviation, Draws& draws) {
  constexpr std::array kEigenvalues = {55.46, 4.794, 1.148};
  constexpr std::array<std::array<double, 3>, 3> kEigenvectors = {
      {{-0.5675, -0.5808, -0.5836}, {0.7192, -0.0045, -0.6948}, {0.4009, -0.8140, 0.4203}}};
  std::array<double, 3> offsets{};
  for (int component = 0; component < 3; ++component) {
    const double amount = draws.normal() * deviation * kEigenvalues[component];
    for (int c = 0; c < 3; ++c) offsets[c] += amount * kEigenvectors[component][c];
  }
  return offsets;
}

void jitter_colours(Image& image, const Augmentations& a, Draws& draws) {
  for (const std::int64_t step : draws.order(3)) {
    if (step == 0 && a.brightness > 0) adjust_levels(image, 1 + draws.within(a.brightness));
    if (step == 1 && a.contrast > 0) scale_contrast(image, 1 + draws.within(a.contrast));
    if (step == 2 && a.saturation > 0) scale_saturation(image, 1 + draws.within(a.saturation));
  }
  if (a.random_h != 0 || a.random_s != 0 || a.random_l != 0) {
    // MXNet mixes two draws, which makes the extremes rare.
    const auto shift = [&](std::int64_t most) {
      const double small = draws.within(0.2);
      return static_cast<double>(most) * (small + draws.within(0.8));
    };
    const std::array shifts = {shift(a.random_h), shift(a.random_s), shift(a.random_l)};
    shift_hsl(image, shifts[0], shifts[1], shifts[2]);
  }
  if (a.pca_noise > 0) adjust_levels(image, 1, lighting(a.pca_noise, draws));
}

}  // namespace

void check(const Augmentations& a) {
  const auto require_ordered = [](std::string_view name, auto least, auto most) {
    if (least > most) fail("min_{0} is {1}, more than max_{0}, {2}", name, least, most);
  };
  require_ordered("random_area", a.min_random_area, a.max_random_area);
  require_ordered("img_size", a.min_img_size, a.max_img_size);
  require_ordered("crop_size", a.min_crop_size, a.max_crop_size);
  if (has_crop_sizes(a) && a.min_crop_size < 1)
    fail("max_crop_size needs a positive min_crop_size");
  if (!a.random_resized_crop) return;
  require_ordered("aspect_ratio", aspect_range(a).first, aspect_range(a).second);
  if (aspect_range(a).first <= 0) {
    fail(
        "without min_aspect_ratio, max_aspect_ratio is a distance from 1; the least ratio is then "
        "{}, but must be positive",
        aspect_range(a).first);
  }
  if (varies_scale(a) || has_crop_sizes(a) || a.rand_crop) {
    fail(
        "random_resized_crop picks its own crop, so it cannot go with rand_crop, crop sizes or "
        "random scales");
  }
}

Image rescaled(Image image, std::int64_t height, std::int64_t width, const RecordOptions& options,
               Draws& draws) {
  if (height == image.height && width == image.width) return image;
  return resized(image, height, width,
                 filter_for(image, height, width, options.inter_method, draws));
}

Image decoded(ByteView file, const RecordOptions& options, Draws& draws) {
  Excerpt wanted;
  Image image =
      decode_excerpt(file, options.data_shape[0], [&](std::int64_t height, std::int64_t width) {
        wanted = all_of(height, width);
        if (options.resize != -1) {
          wanted.least_height = options.resize * height / std::min(height, width);
          wanted.least_width = options.resize * width / std::min(height, width);
        }
        return options.fast_decode ? wanted : all_of(height, width);
      });
  return rescaled(std::move(image), wanted.least_height, wanted.least_width, options, draws);
}

Image augmented(ByteView file, const RecordOptions& options, const Augmentations& augment,
                Draws& draws) {
  Image image = framed(file, options, augment, draws);
  jitter_colours(image, augment, draws);
  return image;
}

}  // namespace emmex::data
