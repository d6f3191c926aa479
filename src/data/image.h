#pragma once

#include <cstdint>
#include <vector>

#include "base/file.h"

namespace emmex::data {

/// The most pixels that an image may have: 16384 by 8192.
inline constexpr std::int64_t kMaxImagePixels = std::int64_t{1} << 27;

/// 8-bit pixels, row by row: one channel of grey, or red, green and blue side by side.
struct Image {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t channels = 0;
  std::vector<std::uint8_t> pixels{};

  std::int64_t offset_of(std::int64_t y, std::int64_t x) const {
    return (y * width + x) * channels;
  }
};

/// Throws for an empty image or one past kMaxImagePixels.
void check_image_size(std::int64_t height, std::int64_t width);
/// A black image, of a size that passed that check.
Image blank_image(std::int64_t height, std::int64_t width, std::int64_t channels);

/// The image as grey (1 channel) or as colour (3).
Image with_channels(Image image, std::int64_t channels);
/// Bilinear between pixel centres and without smoothing, as MXNet's `imresize`.
Image resized(const Image& image, std::int64_t height, std::int64_t width);

}  // namespace emmex::data
