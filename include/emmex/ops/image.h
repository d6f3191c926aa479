#pragma once

// Operators that convert, crop, flip and recolour images.

#include <cstdint>
#include <vector>

#include "emmex/function.h"

namespace emmex::op {

// Images are (height, width, channels), or a batch of those, with values from 0 to 255.

/// Moves the channels in front of the height, and divides by 255.
inline constexpr Function<> image_to_tensor{"_image_to_tensor"};

/// Takes images with the channels in front of the height.
struct ImageNormalize {
  std::vector<double> mean = {0, 0, 0, 0};
  std::vector<double> std = {1, 1, 1, 1};
};
/// Standardises each channel of images that have the channels in front of the height.
inline constexpr Function<ImageNormalize> image_normalize{"_image_normalize"};

struct ImageCrop {
  std::int64_t x = 0;
  std::int64_t y = 0;
  std::int64_t width = 0;
  std::int64_t height = 0;
};
/// Cuts a rectangle out of images with the channels last.
inline constexpr Function<ImageCrop> image_crop{"_image_crop"};

/// Mirrors left and right.
inline constexpr Function<> image_flip_left_right{"_image_flip_left_right"};
/// Mirrors top and bottom.
inline constexpr Function<> image_flip_top_bottom{"_image_flip_top_bottom"};

struct RandomFlip {
  double p = 0.5;
};
/// Mirrors left and right, at random.
inline constexpr Function<RandomFlip> image_random_flip_left_right{"_image_random_flip_left_right"};
/// Mirrors top and bottom, at random.
inline constexpr Function<RandomFlip> image_random_flip_top_bottom{"_image_random_flip_top_bottom"};

/// The ranges say where the rectangle may lie, from 0 at one edge to 1 at the other.
struct RandomCrop {
  std::vector<double> xrange = {0, 1};
  std::vector<double> yrange = {0, 1};
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::int64_t interp = 1;
};
/// Cuts a rectangle at a random place; from a smaller image, as much as fits is enlarged.
inline constexpr Function<RandomCrop> image_random_crop{"_image_random_crop"};

struct RandomResizedCrop {
  std::int64_t width = 0;
  std::int64_t height = 0;
  std::vector<double> area = {0.08, 1};
  std::vector<double> ratio = {3.0 / 4, 4.0 / 3};
  std::int64_t interp = 1;
  std::int64_t max_trial = 10;
};
/// Cuts a rectangle of random size and proportions, and resizes it.
inline constexpr Function<RandomResizedCrop> image_random_resized_crop{
    "_image_random_resized_crop"};

struct RandomFactor {
  double min_factor = 0;
  double max_factor = 0;
};
/// Scales the pixels by a random factor.
inline constexpr Function<RandomFactor> image_random_brightness{"_image_random_brightness"};
/// Scales the distance from the mean gray by a random factor.
inline constexpr Function<RandomFactor> image_random_contrast{"_image_random_contrast"};
/// Scales each pixel's distance from its gray by a random factor.
inline constexpr Function<RandomFactor> image_random_saturation{"_image_random_saturation"};
/// Turns the hue by a random share of the circle.
inline constexpr Function<RandomFactor> image_random_hue{"_image_random_hue"};

struct ColorJitter {
  double brightness = 0;
  double contrast = 0;
  double saturation = 0;
  double hue = 0;
};
/// Changes brightness, contrast, saturation and hue at random, in a random order.
inline constexpr Function<ColorJitter> image_random_color_jitter{"_image_random_color_jitter"};

struct Lighting {
  std::vector<double> alpha{};
};
/// Shifts the colours along the principal components of ImageNet's.
inline constexpr Function<Lighting> image_adjust_lighting{"_image_adjust_lighting"};

struct RandomLighting {
  double alpha_std = 0.05;
};
/// Shifts the colours at random along the principal components of ImageNet's.
inline constexpr Function<RandomLighting> image_random_lighting{"_image_random_lighting"};

}  // namespace emmex::op
