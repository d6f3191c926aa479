// The EXIF orientation of images.

#include <algorithm>

#include "io/data/decode.h"

namespace emmex::data {

int orientation_in(ByteView exif) {
  constexpr std::size_t kOrientationTag = 0x0112;
  constexpr std::size_t kEntryBytes = 12;
  const bool is_big_endian = chars_of(exif).starts_with("MM");
  const auto number_at = [&](std::size_t offset, std::size_t length) {
    std::size_t value = 0;
    for (std::size_t i = 0; i < length && offset + length <= exif.size(); ++i) {
      value = value << 8 |
              std::to_integer<std::size_t>(exif[offset + (is_big_endian ? i : length - 1 - i)]);
    }
    return value;
  };
  if (number_at(2, 2) != 42) return 1;
  const std::size_t directory = number_at(4, 4);
  for (std::size_t i = 0; i < number_at(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + i * kEntryBytes;
    if (number_at(entry, 2) != kOrientationTag) continue;
    const auto orientation = static_cast<int>(number_at(entry + 8, 2));
    return orientation >= 1 && orientation <= 8 ? orientation : 1;
  }
  return 1;
}

Image upright(Image image, int orientation) {
  if (orientation == 1) return image;
  const bool transposes = orientation >= 5;
  const bool mirrors_x = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool mirrors_y =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;

  Image result = transposes ? blank_image(image.width, image.height, image.channels) : image;
  for (std::int64_t y = 0; y < image.height; ++y) {
    for (std::int64_t x = 0; x < image.width; ++x) {
      const std::int64_t source = image.offset_of(mirrors_y ? image.height - 1 - y : y,
                                                  mirrors_x ? image.width - 1 - x : x);
      const std::int64_t target = result.offset_of(transposes ? x : y, transposes ? y : x);
      std::copy_n(&image.pixels[source], image.channels, &result.pixels[target]);
    }
  }
  return result;
}

}  // namespace emmex::data
