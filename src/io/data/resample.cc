// Resizing and warping, with OpenCV's sample positions and kernels.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <numbers>

#include "io/data/image.h"

namespace emmex::data {
namespace {

// The channels of one pixel, side by side in a register.
using Lanes = float __attribute__((vector_size(16)));
constexpr int kLaneCount = 4;
constexpr int kMostKernelTaps = 8;

int tap_count_of(Filter filter) {
  constexpr std::array kCounts = {1, 2, 4, 2, kMostKernelTaps};
  return kCounts[static_cast<int>(filter)];
}

double kernel_at(Filter filter, double distance) {
  const double d = std::abs(distance);
  if (filter == Filter::kCubic) {
    return d < 1 ? 1 + d * d * (1.25 * d - 2.25) : 3 + d * (-6 + d * (3.75 - 0.75 * d));
  }
  if (filter != Filter::kLanczos) return 1 - d;
  const auto sinc = [](double x) { return x < 1e-9 ? 1 : std::sin(x) / x; };
  return sinc(d * std::numbers::pi) * sinc(d * std::numbers::pi / 4);
}

// Writes the weights of the pixels around a position, and returns the first of those pixels.
std::int64_t weigh(Filter filter, double position, float* weights) {
  const int count = tap_count_of(filter);
  const double first = std::floor(position + 1 - count / 2.0);
  double sum = 0;
  for (int i = 0; i < count; ++i) {
    sum += weights[i] = static_cast<float>(kernel_at(filter, first + i - position));
  }
  for (int i = 0; i < count; ++i) weights[i] /= static_cast<float>(sum);
  return static_cast<std::int64_t>(first);
}

// For each target pixel of one axis, `count` source pixels and their weights.
struct Taps {
  int count;
  std::vector<std::int32_t> sources;
  std::vector<float> weights;
};

Taps taps_for(std::int64_t from, std::int64_t to, Filter filter, bool shrinks_both_axes) {
  const double growth = static_cast<double>(to) / static_cast<double>(from);
  const double scale = 1 / growth;
  const bool averages = filter == Filter::kArea && shrinks_both_axes;
  const int count = averages ? static_cast<int>(std::ceil(scale)) + 1 : tap_count_of(filter);
  Taps taps{count, std::vector<std::int32_t>(to * count), std::vector<float>(to * count)};
  for (std::int64_t i = 0; i < to; ++i) {
    float* const weights = &taps.weights[i * count];
    const double begin = static_cast<double>(i) * scale;
    auto first = static_cast<std::int64_t>(begin);
    // How much of the target pixel lies before the edge between two source pixels.
    const auto share_before = [&](std::int64_t edge) {
      return static_cast<float>(std::clamp((static_cast<double>(edge) - begin) / scale, 0.0, 1.0));
    };
    if (filter == Filter::kNearest) {
      weights[0] = 1;
    } else if (averages) {
      for (int k = 0; k < count; ++k) {
        weights[k] = (k + 1 == count ? 1 : share_before(first + k + 1)) - share_before(first + k);
      }
    } else if (filter == Filter::kArea) {
      // If an axis grows, OpenCV blends two pixels along both. Its rounding decides at an edge.
      const auto rest =
          static_cast<float>(static_cast<double>(i + 1) - static_cast<double>(first + 1) * growth);
      weights[1] = rest <= 0 ? 0 : rest - std::floor(rest);
      weights[0] = 1 - weights[1];
    } else {
      first = weigh(filter, begin + scale / 2 - 0.5, weights);
    }
    for (int k = 0; k < count; ++k) {
      taps.sources[i * count + k] = std::clamp<std::int64_t>(first + k, 0, from - 1);
    }
  }
  return taps;
}

void add_row(const std::uint8_t* __restrict pixels, float weight, bool is_first, std::int64_t count,
             float* __restrict sums) {
  if (is_first) {
    for (std::int64_t i = 0; i < count; ++i) sums[i] = weight * static_cast<float>(pixels[i]);
  } else {
    for (std::int64_t i = 0; i < count; ++i) sums[i] += weight * static_cast<float>(pixels[i]);
  }
}

// Both rows are padded for a whole register at their last pixel. kCount is 0 for any count.
template <int kCount>
void resample_row(const float* in, const Taps& taps, std::int64_t channels, float* out) {
  const int count = kCount > 0 ? kCount : taps.count;
  const std::int32_t* const sources = taps.sources.data();
  const float* const weights = taps.weights.data();
  for (std::size_t i = 0, end = taps.sources.size(); i < end; i += count, out += channels) {
    Lanes sum = {0.5F, 0.5F, 0.5F, 0.5F};  // So that truncation rounds.
    for (int k = 0; k < count; ++k) {
      Lanes pixel;
      std::memcpy(&pixel, in + sources[i + k] * channels, sizeof(pixel));
      sum += pixel * weights[i + k];
    }
    std::memcpy(out, &sum, sizeof(sum));
  }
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
  const bool shrinks = height <= image.height && width <= image.width;
  const Taps rows = taps_for(image.height, height, filter, shrinks);
  const Taps columns = taps_for(image.width, width, filter, shrinks);
  const auto along_row = columns.count == 2 ? resample_row<2> : resample_row<0>;
  std::vector<float> blended(image.width * image.channels + kLaneCount);
  std::vector<float> finished(width * image.channels + kLaneCount);
  for (std::int64_t y = 0; y < height; ++y) {
    for (int k = 0; k < rows.count; ++k) {
      const std::int64_t tap = y * rows.count + k;
      add_row(&image.pixels[image.offset_of(rows.sources[tap], 0)], rows.weights[tap], k == 0,
              image.width * image.channels, blended.data());
    }
    along_row(blended.data(), columns, image.channels, finished.data());
    truncate_to_bytes(finished.data(), width * image.channels,
                      &result.pixels[result.offset_of(y, 0)]);
  }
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
      std::array<float, kLaneCount> sums{};
      sums.fill(static_cast<float>(fill) + 0.5F);
      for (std::int64_t v = std::max<std::int64_t>(top, 0); v < std::min(top + count, image.height);
           ++v) {
        for (std::int64_t u = std::max<std::int64_t>(left, 0);
             u < std::min(left + count, image.width); ++u) {
          const float weight = weights[step_y][v - top] * weights[step_x][u - left];
          const std::uint8_t* const pixel = &image.pixels[image.offset_of(v, u)];
          for (int c = 0; c < std::min<int>(image.channels, kLaneCount); ++c)
            sums[c] += weight * static_cast<float>(pixel[c] - fill);
        }
      }
      truncate_to_bytes(sums.data(), std::min<int>(image.channels, kLaneCount),
                        &result.pixels[result.offset_of(y, x)]);
    }
  }
  return result;
}

}  // namespace emmex::data
