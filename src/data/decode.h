#pragma once

// Image files to pixels, turned upright as their EXIF data says. As in MXNet, alpha is dropped
// unless it is asked for, and 16-bit samples keep their high byte.

#include "base/function_ref.h"
#include "data/image.h"

namespace emmex::data {

bool is_jpeg(ByteView bytes);
bool is_png(ByteView bytes);

/// In the place of a number of channels: grey or colour, as the file has it.
inline constexpr std::int64_t kStoredChannels = 0;

enum class Orientation { kUpright, kAsStored };

/// A JPEG or a PNG, by content.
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
                     Orientation orientation = Orientation::kUpright);

// For the two decoders.

inline Excerpt all_of(std::int64_t height, std::int64_t width) {
  return {{0, 0, height, width}, height, width};
}
Image excerpt_of(Image image, Chooser choose);
Image decode_jpeg(ByteView bytes, bool as_grey, Chooser choose, Orientation orientation);
Image decode_png(ByteView bytes, bool keeps_alpha, Orientation orientation);

}  // namespace emmex::data
