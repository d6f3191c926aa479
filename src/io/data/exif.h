#pragma once

// The EXIF orientation of images.

#include "io/data/image.h"

namespace emmex::data {

/// The orientation, from 1 to 8, in EXIF data that starts at its TIFF header. It is 1 for data that
/// is damaged or names none, as in viewers.
int orientation_in(ByteView exif);

/// Turns and mirrors an image that is stored in that orientation.
Image upright(Image image, int orientation);

}  // namespace emmex::data
