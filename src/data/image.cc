#include "data/image.h"

#include <algorithm>
#include <cmath>

namespace emmex::data {
namespace {

// The two source pixels around a target pixel's centre, and the share of the second.
struct Tap {
  std::int64_t first;
  std::int64_t second;
  float share;
};

std::vector<Tap> taps_for(std::int64_t source_extent, std::int64_t target_extent) {
  const double scale = static_cast<double>(source_extent) / static_cast<double>(target_extent);
  std::vector<Tap> taps;
  taps.reserve(target_extent);
  for (std::int64_t i = 0; i < target_extent; ++i) {
    const double centre = std::max((static_cast<double>(i) + 0.5) * scale - 0.5, 0.0);
    const auto first = static_cast<std::int64_t>(centre);
    taps.push_back({first, std::min(first + 1, source_extent - 1),
                    static_cast<float>(centre - std::floor(centre))});
  }
  return taps;
}

}  // namespace

void check_stated_size(std::int64_t height, std::int64_t width, std::size_t file_bytes,
                       std::int64_t most_pixels_per_byte) {
  if (height * width / most_pixels_per_byte <= static_cast<std::int64_t>(file_bytes)) return;
  fail("the header states {}x{} pixels, which {} bytes cannot hold", height, width, file_bytes);
}

Image blank_image(std::int64_t height, std::int64_t width, std::int64_t channels) {
  if (height < 1 || width < 1 || height > kMaxImagePixels / width) {
    fail("an image may have 1 to {} pixels, but this one is {} wide and {} high", kMaxImagePixels,
         width, height);
  }
  return {height, width, channels, std::vector<std::uint8_t>(height * width * channels)};
}

Image with_channels(Image image, std::int64_t channels) {
  if (channels != 1 && channels != 3) fail("an image has 1 or 3 channels, not {}", channels);
  if (image.channels == channels) return image;
  Image result = blank_image(image.height, image.width, channels);
  for (std::int64_t i = 0; i < image.height * image.width; ++i) {
    if (channels == 3) {
      std::fill_n(&result.pixels[3 * i], 3, image.pixels[i]);
    } else {  // The luma of ITU-R BT.601.
      const std::uint8_t* rgb = &image.pixels[3 * i];
      result.pixels[i] = (299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2] + 500) / 1000;
    }
  }
  return result;
}

Image resized(const Image& image, std::int64_t height, std::int64_t width) {
  if (height == image.height && width == image.width) return image;
  Image result = blank_image(height, width, image.channels);
  const std::vector<Tap> columns = taps_for(image.width, width);
  std::uint8_t* out = result.pixels.data();
  for (const Tap& row : taps_for(image.height, height)) {
    for (const Tap& column : columns) {
      for (std::int64_t channel = 0; channel < image.channels; ++channel) {
        const auto along = [&](std::int64_t y) {
          const float left = image.pixels[image.offset_of(y, column.first) + channel];
          const float right = image.pixels[image.offset_of(y, column.second) + channel];
          return std::lerp(left, right, column.share);
        };
        *out++ = std::lround(std::lerp(along(row.first), along(row.second), row.share));
      }
    }
  }
  return result;
}

}  // namespace emmex::data
