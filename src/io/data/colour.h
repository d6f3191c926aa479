#pragma once

// Changes of colour, in place. Results are rounded and clipped to a byte, and alpha stays.

#include <array>

#include "io/data/image.h"

namespace emmex::data {

/// Multiplies by `gain`, and adds an offset for each colour.
void adjust_levels(Image& image, double gain, const std::array<double, 3>& offsets = {});
/// Scales the distance from the image's mean grey.
void scale_contrast(Image& image, double factor);
/// Scales the distance from each pixel's grey.
void scale_saturation(Image& image, double factor);
/// In OpenCV's units: a full turn of hue is 180, and the others reach 255.
void shift_hsl(Image& image, double hue, double saturation, double lightness);

}  // namespace emmex::data
