#pragma once

// 8-bit images, with cropping, resizing and warping.

#include <cstdint>
#include <vector>

#include "base/file.h"
#include "emmex/ndarray.h"

namespace emmex::data {

/// The most pixels that an image may have: 16384 by 8192.
inline constexpr std::int64_t kMaxImagePixels = std::int64_t{1} << 27;

/// 8-bit pixels, row by row: one channel of grey, or red, green and blue side by side,
/// with alpha as a fourth channel on request.
struct Image {
  std::int64_t height = 0;
  std::int64_t width = 0;
  std::int64_t channels = 0;
  std::vector<std::uint8_t> pixels{};

  std::int64_t offset_of(std::int64_t y, std::int64_t x) const {
    return (y * width + x) * channels;
  }
};

struct Rect {
  std::int64_t top = 0;
  std::int64_t left = 0;
  std::int64_t height = 0;
  std::int64_t width = 0;
};

/// OpenCV's ways to interpolate, with its numbers.
enum class Filter { kNearest, kLinear, kCubic, kArea, kLanczos };

/// Throws if a file of `file_bytes` is too short for its stated size, however well it is packed.
void check_stated_size(std::int64_t height, std::int64_t width, std::size_t file_bytes,
                       std::int64_t most_pixels_per_byte);
/// Throws for an empty image, or one past kMaxImagePixels.
void check_pixel_count(std::int64_t height, std::int64_t width);
/// A black image, of a size that passes that check.
Image blank_image(std::int64_t height, std::int64_t width, std::int64_t channels);

/// The image as grey (1 channel), as colour (3) or as colour with alpha (4).
Image with_channels(Image image, std::int64_t channels);
/// The rectangle may reach past the edges, where the pixels are `fill`.
Image cropped(const Image& image, const Rect& rect, std::uint8_t fill = 0);
/// Left becomes right.
void mirror(Image& image);
/// As uint8, with the channels last.
NDArray array_of(const Image& image);

/// Between pixel centres and without smoothing, as MXNet's `imresize`.
Image resized(const Image& image, std::int64_t height, std::int64_t width,
              Filter filter = Filter::kLinear);

/// Takes (x, y) to (xx * x + xy * y + x0, yx * x + yy * y + y0).
struct Affine {
  double xx, xy, x0, yx, yy, y0;
};
/// The image under the map, on a ground of `fill`.
Image warped(const Image& image, const Affine& map, std::int64_t height, std::int64_t width,
             Filter filter, std::uint8_t fill);

}  // namespace emmex::data
