// Resizing and warping, with OpenCV's sample positions and kernels.

#include <algorithm>
#include <array>
#include <cmath>

#include "backend/cpu/resampler.h"
#include "io/data/image.h"
#include "nn/resize.h"

namespace emmex::data {
namespace {

constexpr int kMostChannels = 4;
constexpr int kMostKernelTaps = 8;

int tap_count_of(Filter filter) {
  constexpr std::array kCounts = {1, 2, 4, 2, kMostKernelTaps};
  return kCounts[static_cast<int>(filter)];
}

// With kArea, OpenCV averages only if both axes shrink.
nn::Resize layer_for(Filter filter, bool shrinks) {
  using enum nn::Resize::Mode;
  using enum nn::Resize::Coordinates;
  const std::array modes = {kNearest, kLinear, kCubic, shrinks ? kArea : kAreaWhenGrowing,
                            kLanczos};
  return {{},
          modes.at(static_cast<int>(filter)),
          filter == Filter::kNearest ? kAsymmetric : kHalfPixel};
}

// Writes the weights of the pixels around a position, and returns the first of those pixels.
std::int64_t weigh(Filter filter, double position, float* weights) {
  const int count = tap_count_of(filter);
  const double first = std::floor(position + 1 - count / 2.0);
  const bool is_linear = filter != Filter::kCubic && filter != Filter::kLanczos;
  const nn::Resize layer = layer_for(is_linear ? Filter::kLinear : filter, false);
  double sum = 0;
  for (int i = 0; i < count; ++i) {
    sum += weights[i] =
        static_cast<float>(nn::filter_weight(layer, std::abs(first + i - position)));
  }
  for (int i = 0; i < count; ++i) weights[i] /= static_cast<float>(sum);
  return static_cast<std::int64_t>(first);
}

void truncate_to_bytes(const float* __restrict values, std::int64_t count,
                       std::uint8_t* __restrict pixels) {
  for (std::int64_t i = 0; i < count; ++i) {
    const auto value = static_cast<std::int16_t>(static_cast<int>(values[i]));
    pixels[i] = std::min<std::int16_t>(std::max<std::int16_t>(value, 0), 255);
  }
}

}  // namespace

Image resized(const Image& image, std::int64_t height, std::int64_t width, Filter filter) {
  if (height == image.height && width == image.width) return image;
  Image result = blank_image(height, width, image.channels);
  const nn::Resize layer = layer_for(filter, height <= image.height && width <= image.width);
  backend::cpu::make_resampler({DType::kUint8, 1, image.height, image.width, image.channels},
                               nn::resize_taps(layer, {0, height}, image.height),
                               nn::resize_taps(layer, {0, width}, image.width),
                               filter == Filter::kNearest)
      ->run(std::as_bytes(std::span(image.pixels)).data(),
            std::as_writable_bytes(std::span(result.pixels)).data());
  return result;
}

Image warped(const Image& image, const Affine& map, std::int64_t height, std::int64_t width,
             Filter filter, std::uint8_t fill) {
  // OpenCV places samples on a grid of this many steps to a pixel.
  constexpr std::int64_t kSteps = 32;
  const double determinant = map.xx * map.yy - map.xy * map.yx;
  if (!std::isnormal(determinant)) fail("the scale and the aspect ratio leave the image no area");
  std::array<std::array<float, kMostKernelTaps>, kSteps> weights{};
  std::array<std::int64_t, kSteps> reach{};
  for (int i = 0; i < kSteps; ++i) reach[i] = weigh(filter, 1.0 * i / kSteps, weights[i].data());
  const auto in_steps = [&](double scaled) {
    return std::int64_t{std::llrint(std::clamp(scaled / determinant * kSteps, -1e12, 1e12))};
  };

  Image result = blank_image(height, width, image.channels);
  const int count = tap_count_of(filter);
  for (std::int64_t y = 0; y < height; ++y) {
    for (std::int64_t x = 0; x < width; ++x) {
      const double dx = static_cast<double>(x) - map.x0;
      const double dy = static_cast<double>(y) - map.y0;
      const std::int64_t across = in_steps(map.yy * dx - map.xy * dy);
      const std::int64_t down = in_steps(map.xx * dy - map.yx * dx);
      const std::int64_t step_x = across & (kSteps - 1);
      const std::int64_t step_y = down & (kSteps - 1);
      const std::int64_t left = (across - step_x) / kSteps + reach[step_x];
      const std::int64_t top = (down - step_y) / kSteps + reach[step_y];
      std::array<float, kMostChannels> sums{};
      sums.fill(static_cast<float>(fill) + 0.5F);
      for (std::int64_t v = std::max<std::int64_t>(top, 0); v < std::min(top + count, image.height);
           ++v) {
        for (std::int64_t u = std::max<std::int64_t>(left, 0);
             u < std::min(left + count, image.width); ++u) {
          const float weight = weights[step_y][v - top] * weights[step_x][u - left];
          const std::uint8_t* const pixel = &image.pixels[image.offset_of(v, u)];
          for (int c = 0; c < std::min<int>(image.channels, kMostChannels); ++c)
            sums[c] += weight * static_cast<float>(pixel[c] - fill);
        }
      }
      truncate_to_bytes(sums.data(), std::min<int>(image.channels, kMostChannels),
                        &result.pixels[result.offset_of(y, x)]);
    }
  }
  return result;
}

}  // namespace emmex::data
