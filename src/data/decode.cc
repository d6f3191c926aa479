#include "data/decode.h"

namespace emmex::data {

Image excerpt_of(Image image, Chooser choose) {
  const Rect rect = choose(image.height, image.width).rect;
  if (rect.height == image.height && rect.width == image.width) return image;
  return cropped(image, rect);
}

Image decode_excerpt(ByteView bytes, std::int64_t channels, Chooser choose,
                     Orientation orientation) {
  if (!is_jpeg(bytes) && !is_png(bytes)) fail("this is no JPEG or PNG image");
  Image image = is_jpeg(bytes) ? decode_jpeg(bytes, channels == 1, choose, orientation)
                               : excerpt_of(decode_png(bytes, channels == 4, orientation), choose);
  if (channels == kStoredChannels) return image;
  return with_channels(std::move(image), channels);
}

Image decode_image(ByteView bytes, std::int64_t channels, Orientation orientation) {
  return decode_excerpt(
      bytes, channels, [](auto... extents) { return all_of(extents...); }, orientation);
}

Image load_image(const Path& path, std::int64_t channels, Orientation orientation) {
  return parse_file(path,
                    [&](ByteView bytes) { return decode_image(bytes, channels, orientation); });
}

}  // namespace emmex::data
