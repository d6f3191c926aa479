// WebP images, through libwebp.

#include <webp/decode.h>

#include <cstring>

#include "io/data/decode.h"

namespace emmex::data {
namespace {

// After the file's header, each chunk has a name, a length and its content, padded to even.
ByteView exif_chunk_of(ByteView bytes) {
  for (std::size_t at = 12; at + 8 <= bytes.size();) {
    std::uint32_t length = 0;
    std::memcpy(&length, &bytes[at + 4], sizeof(length));
    if (chars_of(bytes).substr(at, 4) == "EXIF")
      return bytes_of(chars_of(bytes).substr(at + 8, length));
    at += std::size_t{8} + length + length % 2;
  }
  return {};
}

}  // namespace

bool is_webp(ByteView bytes) {
  return bytes.size() >= 12 && chars_of(bytes).starts_with("RIFF") &&
         chars_of(bytes).substr(8, 4) == "WEBP";
}

Image decode_webp(ByteView bytes, std::int64_t channels, Orientation orientation) {
  const auto* const file = reinterpret_cast<const std::uint8_t*>(bytes.data());
  WebPBitstreamFeatures features{};
  if (WebPGetFeatures(file, bytes.size(), &features) != VP8_STATUS_OK)
    fail("cannot decode the WebP: its header is damaged or cut short");
  if (features.has_animation != 0) fail("an animated WebP is not supported");
  Image image = blank_image(features.height, features.width, channels == 4 ? 4 : 3);
  const auto decode_into = channels == 4 ? WebPDecodeRGBAInto : WebPDecodeRGBInto;
  if (decode_into(file, bytes.size(), image.pixels.data(), image.pixels.size(),
                  static_cast<int>(image.offset_of(1, 0))) == nullptr) {
    fail("cannot decode the WebP: its pixels are damaged or cut short");
  }
  if (orientation != Orientation::kUpright) return image;
  return upright(std::move(image), orientation_in(exif_chunk_of(bytes)));
}

}  // namespace emmex::data
