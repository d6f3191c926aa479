#include "io/data/decode.h"

namespace emmex::data {
namespace {

Image decode_whole(ByteView bytes, std::int64_t channels, Orientation orientation) {
  if (is_png(bytes)) return decode_png(bytes, channels, orientation);
  if (is_bmp(bytes)) return decode_bmp(bytes, channels);
  if (is_tiff(bytes)) return decode_tiff(bytes, channels, orientation);
  if (is_webp(bytes)) return decode_webp(bytes, channels, orientation);
  fail("this is no {} image", kImageFormats);
}

}  // namespace

bool is_image(ByteView bytes) {
  return is_jpeg(bytes) || is_png(bytes) || is_bmp(bytes) || is_tiff(bytes) || is_webp(bytes);
}

Image excerpt_of(Image image, Chooser choose) {
  const Rect rect = choose(image.height, image.width).rect;
  if (rect.height == image.height && rect.width == image.width) return image;
  return cropped(image, rect);
}

Image decode_excerpt(ByteView bytes, std::int64_t channels, Chooser choose,
                     Orientation orientation) {
  Image image = is_jpeg(bytes) ? decode_jpeg(bytes, channels == 1, choose, orientation)
                               : excerpt_of(decode_whole(bytes, channels, orientation), choose);
  if (channels == kStoredChannels) return image;
  return with_channels(std::move(image), channels);
}

Image decode_image(ByteView bytes, std::int64_t channels, Orientation orientation) {
  return decode_excerpt(
      bytes, channels, [](auto... dimensions) { return all_of(dimensions...); }, orientation);
}

Image load_image(const Path& path, std::int64_t channels, Orientation orientation) {
  return parse_file(path,
                    [&](ByteView bytes) { return decode_image(bytes, channels, orientation); });
}

}  // namespace emmex::data
