#pragma once

// Winograd's tiles: which pixels belong to each, and which tiles are numerically unsafe.

#include <algorithm>
#include <span>
#include <utility>

#include "backend/cpu/gemm_loops.h"
#include "backend/cpu/winograd_loops.h"
#include "emmex/shape.h"

namespace emmex::backend::cpu {

/// The input under a tap of an output's window. Both count row by row.
constexpr int input_under(int output, int tap) {
  return (((output / kTileOutputs) + (tap / 3)) * kTileInputs) + (output % kTileOutputs) +
         (tap % 3);
}

class Tiles {
 public:
  /// The shapes are (batch, channels, height, width); the padding is that before the first pixel.
  Tiles(Shape input, Shape output, std::int64_t pad_top, std::int64_t pad_left)
      : input_(std::move(input)),
        output_(std::move(output)),
        pad_top_(pad_top),
        pad_left_(pad_left),
        rows_(divided_up(output_[2], kTileOutputs)),
        columns_(divided_up(output_[3], kTileOutputs)) {}

  std::int64_t count() const { return output_[0] * rows_ * columns_; }
  std::int64_t input_channels() const { return input_[1]; }
  std::int64_t output_channels() const { return output_[1]; }

  /// How many rows and columns of a tile's outputs are not past the edge.
  std::pair<int, int> inside(std::int64_t tile) const {
    const auto count = [](std::int64_t size, std::int64_t index) {
      return static_cast<int>(std::min<std::int64_t>(kTileOutputs, size - (index * kTileOutputs)));
    };
    return {count(output_[2], tile / columns_ % rows_), count(output_[3], tile % columns_)};
  }

  // `outside` stands for each pixel past the edge.
  Pixels<const float, kTileInputs> inputs(std::int64_t tile, const float* images,
                                          const float* outside) const {
    return pixels<kTileInputs>(input_, tile, pad_top_, pad_left_, images, outside);
  }
  template <class T>
  Pixels<T, kTileOutputs> outputs(std::int64_t tile, T* images, T* outside) const {
    return pixels<kTileOutputs>(output_, tile, 0, 0, images, outside);
  }

 private:
  template <int kSide, class T>
  Pixels<T, kSide> pixels(const Shape& shape, std::int64_t tile, std::int64_t pad_top,
                          std::int64_t pad_left, T* images, T* outside) const {
    const std::int64_t channels = shape[1];
    const std::int64_t height = shape[2];
    const std::int64_t width = shape[3];
    const std::int64_t image = tile / (rows_ * columns_);
    const std::int64_t top = (tile / columns_ % rows_ * kTileOutputs) - pad_top;
    const std::int64_t left = (tile % columns_ * kTileOutputs) - pad_left;
    Pixels<T, kSide> square;
    if (top >= 0 && top + kSide <= height && left >= 0 && left + kSide <= width) {
      T* const corner = images + (((((image * height) + top) * width) + left) * channels);
#pragma GCC unroll 36
      for (int i = 0; i < kSide * kSide; ++i)
        square[i] = corner + (((i / kSide * width) + (i % kSide)) * channels);
      return square;
    }
    auto pixel = square.begin();
    for (std::int64_t y = top; y < top + kSide; ++y) {
      for (std::int64_t x = left; x < left + kSide; ++x) {
        const bool is_inside = y >= 0 && y < height && x >= 0 && x < width;
        *pixel++ =
            is_inside ? images + (((((image * height) + y) * width) + x) * channels) : outside;
      }
    }
    return square;
  }

  Shape input_;
  Shape output_;
  std::int64_t pad_top_;
  std::int64_t pad_left_;
  std::int64_t rows_;
  std::int64_t columns_;
};

// Winograd's method mixes all inputs of a tile into each output, and relies on most of them to
// cancel. They don't if one is NaN or infinite, or so large that its rounding error drowns the
// others. These checks find the work that has to be summed directly.

/// Whether some window of the tile is small beside the tile's largest input, or one is not finite.
/// `points` are those that transform_inputs has just made of the pixels.
bool is_unsafe_tile(const WinogradLoops& loops, const Pixels<const float, kTileInputs>& pixels,
                    std::pair<int, int> outputs_inside, std::int64_t channels, const float* points,
                    std::int64_t point_stride);

/// A finite bound that only outliers among these peaks exceed; compare so that NaN does too.
float outlier_bound(std::span<const float> peaks);

}  // namespace emmex::backend::cpu
