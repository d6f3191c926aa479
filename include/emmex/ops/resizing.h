#pragma once

// Operators that resize images.

#include <cstdint>
#include <optional>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op {

enum class UpSamplingType { kBilinear, kNearest };
enum class MultiInputMode { kConcat, kSum };

/// Takes any number of images for kNearest; for kBilinear, images and a weight.
struct UpSampling {
  std::int64_t scale = 0;
  std::int64_t num_filter = 0;
  UpSamplingType sample_type = UpSamplingType::kNearest;
  MultiInputMode multi_input_mode = MultiInputMode::kConcat;
  std::int64_t num_args = 0;
  std::int64_t workspace = 512;
};
/// Enlarges images by a whole factor. Inputs: data (a list).
inline constexpr Function<UpSampling> up_sampling{"UpSampling"};

enum class ResizeMode { kLike, kOddScale, kSize, kToEvenDown, kToEvenUp, kToOddDown, kToOddUp };

/// Takes images as (batch, channels, height, width), and for kLike those whose size they get.
struct BilinearResize {
  std::int64_t height = 1;
  std::int64_t width = 1;
  std::optional<double> scale_height{};
  std::optional<double> scale_width{};
  ResizeMode mode = ResizeMode::kSize;
  bool align_corners = true;
};
/// Resizes the last two axes by bilinear interpolation. Inputs: data, like.
inline constexpr Function<BilinearResize> bilinear_resize{"_contrib_BilinearResize2D"};

struct AdaptivePooling {
  Shape output_size{};
};
/// Averages over a grid of windows that cover each image.
inline constexpr Function<AdaptivePooling> adaptive_avg_pooling{"_contrib_AdaptiveAvgPooling2D"};

// These take images with the channels last. `interp` is OpenCV's code for the method.

struct ImageResize {
  Shape size{};
  bool keep_ratio = false;
  std::int64_t interp = 1;
};
/// Resizes an image, or a batch of them, with the channels last.
inline constexpr Function<ImageResize> image_resize{"_image_resize"};

struct ImageSize {
  std::int64_t w = 0;
  std::int64_t h = 0;
  std::int64_t interp = 1;
};
/// Resizes an image, or a batch of them, with the channels last. Inputs: src.
inline constexpr Function<ImageSize> imresize{"_cvimresize"};

}  // namespace emmex::op
