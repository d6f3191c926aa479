#pragma once

// Image files to pixels. As in MXNet, alpha is dropped and 16-bit samples keep their high byte.

#include "data/image.h"

namespace emmex::data {

bool is_jpeg(ByteView bytes);
bool is_png(ByteView bytes);

/// Gives grey or colour, as the file has it, turned upright as its EXIF data says.
Image decode_jpeg(ByteView bytes);
Image decode_png(ByteView bytes);

/// Either of the two, by content.
inline Image decode_image(ByteView bytes) {
  if (is_jpeg(bytes)) return decode_jpeg(bytes);
  if (is_png(bytes)) return decode_png(bytes);
  fail("this is no JPEG or PNG image");
}

}  // namespace emmex::data
