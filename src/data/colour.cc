#include "data/colour.h"

#include <algorithm>
#include <cmath>

namespace emmex::data {
namespace {

std::uint8_t to_byte(double value) {
  return static_cast<std::uint8_t>(std::clamp(value, 0.0, 255.0) + 0.5);
}

// The luma of ITU-R BT.601, times 256.
int luma_of(const std::uint8_t* rgb) { return 77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2]; }

template <class Change>
void for_each_colour(Image& image, const Change& change) {
  const std::int64_t step = image.channels;
  std::uint8_t* const end = image.pixels.data() + image.pixels.size();
  for (std::uint8_t* rgb = image.pixels.data(); rgb != end; rgb += step) change(rgb);
}

}  // namespace

void adjust_levels(Image& image, double gain, const std::array<double, 3>& offsets) {
  std::array<std::array<std::uint8_t, 256>, 3> tables{};
  for (int c = 0; c < 3; ++c) {
    for (int level = 0; level < 256; ++level) tables[c][level] = to_byte(level * gain + offsets[c]);
  }
  if (image.channels == 1) {
    return for_each_colour(image, [&](std::uint8_t* grey) { *grey = tables[1][*grey]; });
  }
  for_each_colour(image, [&](std::uint8_t* rgb) {
    for (int c = 0; c < 3; ++c) rgb[c] = tables[c][rgb[c]];
  });
}

void scale_contrast(Image& image, double factor) {
  std::int64_t sum = 0;
  for_each_colour(image, [&sum, is_grey = image.channels == 1](const std::uint8_t* pixel) {
    sum += is_grey ? 256 * *pixel : luma_of(pixel);
  });
  const double mean =
      static_cast<double>(sum) / static_cast<double>(256 * image.height * image.width);
  const double offset = (1 - factor) * mean;
  adjust_levels(image, factor, {offset, offset, offset});
}

void scale_saturation(Image& image, double factor) {
  if (image.channels == 1) return;
  // By a colour's distance from its grey, and then by the sum: two lookups for each value.
  std::array<std::int16_t, 511> scaled{};
  for (int i = 0; i < 511; ++i) {
    scaled[i] =
        static_cast<std::int16_t>(std::lround(std::clamp((i - 255) * factor, -255., 255.)) + 255);
  }
  std::array<std::uint8_t, 766> clipped{};
  for (int i = 0; i < 766; ++i) clipped[i] = std::clamp(i - 255, 0, 255);
  for_each_colour(image, [&](std::uint8_t* rgb) {
    const int grey = (luma_of(rgb) + 128) >> 8;
    for (int c = 0; c < 3; ++c) rgb[c] = clipped[grey + scaled[rgb[c] - grey + 255]];
  });
}

void shift_hsl(Image& image, double hue, double saturation, double lightness) {
  if (image.channels == 1) return adjust_levels(image, 1, {0, lightness, 0});
  for_each_colour(image, [=](std::uint8_t* rgb) {
    const auto [low, high] = std::minmax({rgb[0], rgb[1], rgb[2]});
    const double range = high - low;
    const int top = high == rgb[0] ? 0 : high == rgb[1] ? 1 : 2;
    double h = range == 0 ? 0 : 60 * top + 30 * (rgb[(top + 1) % 3] - rgb[(top + 2) % 3]) / range;
    double l = (high + low) / 2.0;
    double s = range == 0 ? 0 : 255 * range / (255 - std::abs(2 * l - 255));
    // MXNet stops the hue at red, and doesn't go round.
    h = std::clamp((h < 0 ? h + 180 : h) + hue, 0.0, 180.0);
    l = std::clamp(l + lightness, 0.0, 255.0);
    s = std::clamp(s + saturation, 0.0, 255.0);
    const double half_range = s / 255 * std::min(l, 255 - l);
    for (int c = 0; c < 3; ++c) {
      const double apart = std::abs(h - 60 * c);
      const double away = std::min(apart, 180 - apart);
      rgb[c] = to_byte(l + half_range * std::clamp((45 - away) / 15, -1.0, 1.0));
    }
  });
}

}  // namespace emmex::data
