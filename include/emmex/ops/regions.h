#pragma once

// Pooling over regions of interest.

#include <cstdint>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

// These take images as (batch, channels, height, width), and a row for each region that starts
// with the number of its image. A region whose image doesn't exist yields zeros.

/// A region is (image, left, top, right, bottom).
struct ROIPooling {
  Shape pooled_size{};
  double spatial_scale = 0;
};
/// The maximum of each bin of each region (image, left, top, right, bottom). Inputs: data, rois.
inline constexpr Function<ROIPooling> roi_pooling{"ROIPooling"};

struct PSROIPooling {
  double spatial_scale = 0;
  std::int64_t output_dim = 0;
  std::int64_t pooled_size = 0;
  std::int64_t group_size = 0;
};
/// The mean of each bin of each region, from channels that depend on the bin. Inputs: data, rois.
inline constexpr Function<PSROIPooling> psroi_pooling{"_contrib_PSROIPooling"};

struct ROIAlign {
  Shape pooled_size{};
  double spatial_scale = 0;
  std::int64_t sample_ratio = -1;
  bool position_sensitive = false;
  bool aligned = false;
};
/// The mean of bilinear samples in each bin of each region (image, left, top, right, bottom).
/// Inputs: data, rois.
inline constexpr Function<ROIAlign> roi_align{"_contrib_ROIAlign"};

/// A region is (image, centre's x, centre's y, width, height, degrees).
struct RROIAlign {
  Shape pooled_size{};
  double spatial_scale = 0;
  std::int64_t sampling_ratio = -1;
};
/// ROIAlign for rotated regions (image, x, y, width, height, degrees). Inputs: data, rois.
inline constexpr Function<RROIAlign> rroi_align{"_contrib_RROIAlign"};

}  // namespace emmex::op
