#pragma once

// Image files to pixels. As in MXNet, alpha is dropped unless it is asked for.

#include "base/function_ref.h"
#include "io/data/image.h"

namespace emmex::data {

/// For messages.
inline constexpr std::string_view kImageFormats = "JPEG, PNG, BMP, TIFF or WebP";

/// Whether the bytes start as one of those formats does.
bool is_image(ByteView bytes);

/// In place of a number of channels: grey or colour, as the file has it.
inline constexpr std::int64_t kStoredChannels = 0;

/// How to follow the orientation that a file states. Boxes and masks were drawn on the pixels that
/// MXNet decodes, so its functions must turn exactly the images that it turns.
enum class Orientation {
  /// As viewers show it.
  kUpright,
  /// As MXNet's iterators do: only a JPEG is turned, and only if its first APP1 segment is EXIF.
  kAsIterators,
  /// As MXNet's imdecode does: the same, unless the JPEG starts with a JFIF header.
  kAsImdecode,
  /// Nothing is turned. In all but kUpright, a TIFF is still mirrored as libtiff does it.
  kAsStored
};

/// The content decides the format.
Image decode_image(ByteView bytes, std::int64_t channels = kStoredChannels,
                   Orientation orientation = Orientation::kUpright);
Image load_image(const Path& path, std::int64_t channels = kStoredChannels,
                 Orientation orientation = Orientation::kUpright);

/// The part of an image that is wanted. A JPEG's comes at 1/2, 1/4 or 1/8 of its size, if it
/// then still has the least height and width.
struct Excerpt {
  Rect rect;
  std::int64_t least_height = 1;
  std::int64_t least_width = 1;
};
using Chooser = FunctionRef<Excerpt(std::int64_t height, std::int64_t width)>;

/// Decodes little more than what `choose` picks, given the image's size.
Image decode_excerpt(ByteView bytes, std::int64_t channels, Chooser choose,
                     Orientation orientation = Orientation::kAsIterators);

// For the decoders. `channels` is what is wanted; a decoder may return another number.

bool is_jpeg(ByteView bytes);
bool is_png(ByteView bytes);
bool is_bmp(ByteView bytes);
bool is_tiff(ByteView bytes);
bool is_webp(ByteView bytes);

inline Excerpt all_of(std::int64_t height, std::int64_t width) {
  return {{0, 0, height, width}, height, width};
}
Image excerpt_of(Image image, Chooser choose);
Image decode_jpeg(ByteView bytes, bool as_grey, Chooser choose, Orientation orientation);
Image decode_png(ByteView bytes, std::int64_t channels, Orientation orientation);
Image decode_bmp(ByteView bytes, std::int64_t channels);
Image decode_tiff(ByteView bytes, std::int64_t channels, Orientation orientation);
Image decode_webp(ByteView bytes, std::int64_t channels, Orientation orientation);

/// The orientation, from 1 to 8, in EXIF data that starts at its TIFF header. It is 1 for data that
/// is damaged or names none, as in viewers.
int orientation_in(ByteView exif);

/// Turns and mirrors an image that is stored in that orientation.
Image upright(Image image, int orientation);

}  // namespace emmex::data
