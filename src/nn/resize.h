#pragma once

// Resizing by interpolation, one axis after the other.

#include <optional>

#include "ir/primitives.h"

namespace emmex::nn {

/// The largest size of a resized axis, and the most taps that it may read in all.
inline constexpr std::int64_t kMaxResizeTaps = 1 << 24;

struct Resize {
  enum class Mode {
    kNearest,
    kLinear,
    kCubic,
    kLanczos,
    /// Each input counts by the share of the output that it covers.
    kArea,
    /// What OpenCV makes of kArea if any axis grows.
    kAreaWhenGrowing,
    /// Each input that the output touches counts equally: adaptive average pooling.
    kAdaptiveAverage,
  };
  /// ONNX's coordinate transformation modes. kCenter is (position + 0.5) / scale.
  enum class Coordinates {
    kHalfPixel,
    kHalfPixelSymmetric,
    kPytorchHalfPixel,
    kAlignCorners,
    kAsymmetric,
    kCrop,
    kCenter,
  };
  enum class Rounding { kHalfDown, kHalfUp, kDown, kUp };
  /// How coordinates are computed. Its rounding errors decide which input is nearest at a tie.
  enum class Arithmetic {
    /// In float64, from the two sizes, as in OpenCV.
    kFloat64,
    /// Divided by the scale in float32, as in ONNX Runtime.
    kFloat32Scale,
    /// Multiplied by its inverse in float32, as in PyTorch.
    kFloat32Step,
  };
  struct Axis {
    int axis;
    Dim size;
    /// By default, the ratio of the sizes.
    std::optional<double> scale{};
    Rounding rounding = Rounding::kDown;
    /// The region of kCrop, in fractions of the axis.
    float start = 0;
    float end = 1;
  };

  std::vector<Axis> axes;
  Mode mode = Mode::kNearest;
  Coordinates coordinates = Coordinates::kHalfPixel;
  Arithmetic arithmetic = Arithmetic::kFloat64;
  double cubic_a = -0.75;
  /// Widens the filter of an axis that shrinks.
  bool antialias = false;
  /// Taps past an edge get no weight; otherwise they read the edge.
  bool excludes_outside = false;
  /// The result where kCrop lands outside the input.
  double outside_value = 0;
};

/// kNearest keeps the dtype; the other modes return that of ir::as_real.
ir::Value resize(ir::Value x, const Resize& p);

/// Like resize(), but integers keep their dtype: they are rounded and saturated.
ir::Value resize_pixels(ir::Value x, const Resize& p);
/// Repeats each element a whole number of times along `axis` and the next, to fill the shape.
ir::Value repeat_pixels(ir::Value x, int axis, const Shape& shape);

// For an axis that had the size `from`.

/// Where in the input each output lies; for kNearest, the position that it reads.
std::vector<double> source_positions(const Resize& p, const Resize::Axis& to, std::int64_t from);

/// What each output reads.
ir::Taps resize_taps(const Resize& p, const Resize::Axis& to, std::int64_t from);

/// The filter of kLinear, kCubic or kLanczos at a distance from its center.
double filter_weight(const Resize& p, double distance);

}  // namespace emmex::nn
