#include "io/data/colour.h"

#include <algorithm>
#include <cmath>
#include <functional>

namespace emmex::data {
namespace {

std::uint8_t to_byte(double value) {
  return static_cast<std::uint8_t>(std::clamp(value + 0.5, 0.0, 255.0));
}

// Of ITU-R BT.601.
constexpr std::array kLumaShares = {0.299F, 0.587F, 0.114F};

// A gain and an offset for each value of a row, so that the loop over it needs no channels.
class RowMap {
 public:
  RowMap(const Image& image, double gain, const std::array<double, 3>& offsets) {
    for (std::int64_t i = 0; i < image.width * image.channels; ++i) {
      const std::int64_t channel = image.channels == 1 ? 1 : i % image.channels;
      gains_.push_back(channel < 3 ? static_cast<float>(gain) : 1);
      offsets_.push_back(channel < 3 ? static_cast<float>(offsets[channel]) : 0);
    }
  }

  float* offsets() { return offsets_.data(); }

  void apply(std::uint8_t* __restrict row) const {
    const float* __restrict const gains = gains_.data();
    const float* __restrict const offsets = offsets_.data();
    for (std::size_t i = 0, count = gains_.size(); i < count; ++i) {
      const float level = static_cast<float>(row[i]) * gains[i] + offsets[i] + 0.5F;
      // The options' bounds keep it inside an int, and only negative levels truncate upwards.
      row[i] = std::min(std::max(static_cast<int>(level), 0), 255);
    }
  }

 private:
  std::vector<float> gains_;
  std::vector<float> offsets_;
};

}  // namespace

void adjust_levels(Image& image, double gain, const std::array<double, 3>& offsets) {
  const RowMap map(image, gain, offsets);
  for (std::int64_t y = 0; y < image.height; ++y) map.apply(&image.pixels[image.offset_of(y, 0)]);
}

void scale_contrast(Image& image, double factor) {
  std::vector<std::uint32_t> columns(image.width * image.channels);
  for (std::int64_t y = 0; y < image.height; ++y) {
    std::transform(columns.begin(), columns.end(), &image.pixels[image.offset_of(y, 0)],
                   columns.begin(), std::plus());
  }
  double sum = 0;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::size_t channel = i % image.channels;
    if (channel < 3)
      sum += static_cast<double>(columns[i]) * (image.channels == 1 ? 1 : kLumaShares[channel]);
  }
  const double offset = (1 - factor) * sum / static_cast<double>(image.height * image.width);
  adjust_levels(image, factor, {offset, offset, offset});
}

void scale_saturation(Image& image, double factor) {
  if (image.channels == 1) return;
  std::array<std::array<float, 256>, 3> shares{};
  for (int c = 0; c < 3; ++c) {
    for (int level = 0; level < 256; ++level)
      shares[c][level] = static_cast<float>((1 - factor) * level) * kLumaShares[c];
  }
  RowMap map(image, factor, {});
  for (std::int64_t y = 0; y < image.height; ++y) {
    std::uint8_t* const row = &image.pixels[image.offset_of(y, 0)];
    for (std::int64_t i = 0; i < image.width * image.channels; i += image.channels) {
      std::fill_n(map.offsets() + i, 3,
                  shares[0][row[i]] + shares[1][row[i + 1]] + shares[2][row[i + 2]]);
    }
    map.apply(row);
  }
}

void shift_hsl(Image& image, double hue, double saturation, double lightness) {
  if (image.channels == 1) return adjust_levels(image, 1, {0, lightness, 0});
  for (std::size_t i = 0; i < image.pixels.size(); i += image.channels) {
    std::uint8_t* const rgb = &image.pixels[i];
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
  }
}

}  // namespace emmex::data
