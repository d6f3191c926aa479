#pragma once

#include "data/image.h"

namespace emmex::data {

/// Whether upright() has nothing to do.
bool is_upright(ByteView exif);

/// Turns and mirrors an image as EXIF data, from its TIFF header on, says that it is meant.
/// Data that is damaged or names no orientation leaves it as it is, as viewers do.
Image upright(Image image, ByteView exif);

}  // namespace emmex::data
