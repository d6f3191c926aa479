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

/// Throws if a file of `file_bytes` is too short for its stated size, however well it is packed.
void check_stated_size(std::int64_t height, std::int64_t width, std::size_t file_bytes,
                       std::int64_t most_pixels_per_byte);
/// A black image; throws for an empty one or one past kMaxImagePixels.
Image blank_image(std::int64_t height, std::int64_t width, std::int64_t channels);

/// The image as grey (1 channel) or as colour (3).
Image with_channels(Image image, std::int64_t channels);
/// Bilinear between pixel centres and without smoothing, as MXNet's `imresize`.
Image resized(const Image& image, std::int64_t height, std::int64_t width);

}  // namespace emmex::data
