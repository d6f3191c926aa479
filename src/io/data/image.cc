#include "io/data/image.h"

#include <algorithm>

namespace emmex::data {

void check_stated_size(std::int64_t height, std::int64_t width, std::size_t file_bytes,
                       std::int64_t most_pixels_per_byte) {
  if (height * width / most_pixels_per_byte <= static_cast<std::int64_t>(file_bytes)) return;
  fail("the header states {}x{} pixels, which {} bytes cannot hold", height, width, file_bytes);
}

void check_pixel_count(std::int64_t height, std::int64_t width) {
  if (height < 1 || width < 1 || height > kMaxImagePixels / width) {
    fail("an image may have 1 to {} pixels, but this one is {} wide and {} high", kMaxImagePixels,
         width, height);
  }
}

Image blank_image(std::int64_t height, std::int64_t width, std::int64_t channels) {
  check_pixel_count(height, width);
  return {height, width, channels, std::vector<std::uint8_t>(height * width * channels)};
}

Image with_channels(Image image, std::int64_t channels) {
  if (channels != 1 && channels != 3 && channels != 4) {
    fail("an image has 1, 3 or 4 channels, not {}", channels);
  }
  if (image.channels == channels) return image;
  Image result = blank_image(image.height, image.width, channels);
  for (std::int64_t i = 0; i < image.height * image.width; ++i) {
    const std::uint8_t* in = &image.pixels[i * image.channels];
    std::uint8_t* out = &result.pixels[i * channels];
    if (channels == 1) {  // The luma of ITU-R BT.601, in OpenCV's fixed point.
      *out = (4899 * in[0] + 9617 * in[1] + 1868 * in[2] + 8192) >> 14;
      continue;
    }
    for (int c = 0; c < 3; ++c) out[c] = in[image.channels == 1 ? 0 : c];
    if (channels == 4) out[3] = 255;
  }
  return result;
}

Image cropped(const Image& image, const Rect& rect, std::uint8_t fill) {
  Image result = blank_image(rect.height, rect.width, image.channels);
  if (fill != 0) std::ranges::fill(result.pixels, fill);
  const std::int64_t left = std::max<std::int64_t>(rect.left, 0);
  const std::int64_t width = std::min(rect.left + rect.width, image.width) - left;
  const std::int64_t bottom = std::min(rect.top + rect.height, image.height);
  for (std::int64_t y = std::max<std::int64_t>(rect.top, 0); y < bottom && width > 0; ++y) {
    std::copy_n(&image.pixels[image.offset_of(y, left)], width * image.channels,
                &result.pixels[result.offset_of(y - rect.top, left - rect.left)]);
  }
  return result;
}

void mirror(Image& image) {
  for (std::int64_t y = 0; y < image.height; ++y) {
    for (std::int64_t x = 0; x < image.width / 2; ++x) {
      std::uint8_t* const pixel = &image.pixels[image.offset_of(y, x)];
      std::swap_ranges(pixel, pixel + image.channels,
                       &image.pixels[image.offset_of(y, image.width - 1 - x)]);
    }
  }
}

NDArray array_of(const Image& image) {
  return NDArray::from({image.height, image.width, image.channels}, image.pixels);
}

}  // namespace emmex::data
