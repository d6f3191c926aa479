// The weight gradient of a 3x3 convolution by Winograd's method. For each point, it sums over all
// tiles the products of the transformed inputs and the transformed gradients.

#include <algorithm>

#include "backend/cpu/kernels.h"
#include "backend/cpu/winograd_tiles.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

class WeightGradientKernel final : public Kernel {
 public:
  explicit WeightGradientKernel(Tiles tiles) : tiles_(std::move(tiles)) {}

  void launch(const Launch& launch) const override {
    auto* const inputs = reinterpret_cast<float*>(launch.scratch);
    float* const gradients = inputs + (kPoints * input_stride_);
    float* const sums = gradients + (kPoints * gradient_stride_);
    // The columns that fill the last panel are multiplied too, and must hold no slow denormals.
    if (padded_filters_ > filters_) std::fill(gradients, sums, 0);
    for (std::int64_t first = 0; first < tiles_.count(); first += block_tiles_) {
      const std::int64_t count = std::min(block_tiles_, tiles_.count() - first);
      parallel_ranges(count, 1, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t i = begin; i < end; ++i) {
          loops_.transform_inputs(
              tiles_.inputs(first + i, reinterpret_cast<const float*>(launch.inputs[0]),
                            zeros_.data()),
              channels_, inputs + (i * input_row_), input_stride_);
          loops_.transform_gradients(
              tiles_.outputs(first + i, reinterpret_cast<const float*>(launch.inputs[1]),
                             zeros_.data()),
              filters_, gradients + (i * gradient_row_), gradient_stride_);
        }
      });
      parallel_ranges(kPoints, 1, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t point = begin; point < end; ++point) {
          for (std::int64_t column = 0; column < filters_; column += products_.panel_width) {
            float* const sum = sums + (point * sum_stride_) + (column * channels_);
            products_.multiply({{inputs + (point * input_stride_), 1, input_row_},
                                {gradients + (point * gradient_stride_) + column, gradient_row_, 0},
                                {sum, products_.panel_width, first > 0 ? sum : nullptr},
                                channels_,
                                products_.panel_width,
                                count});
          }
        }
      });
    }
    parallel_ranges(padded_filters_ / products_.panel_width, 1,
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t panel = begin; panel < end; ++panel)
                        restore_panel(sums, panel * products_.panel_width,
                                      reinterpret_cast<float*>(launch.outputs[0]));
                    });
  }

  std::size_t scratch_bytes() const override {
    return kPoints * (input_stride_ + gradient_stride_ + sum_stride_) * sizeof(float);
  }

 private:
  // A point's sums lie panel by panel, each as (channels, its width).
  void restore_panel(const float* sums, std::int64_t first, float* weights) const {
    constexpr std::int64_t kBatchFloats = 256;
    const std::int64_t width = products_.panel_width;
    std::array<std::array<float, kBatchFloats>, 9> taps;
    Pixels<float, 3> restored;
    std::ranges::transform(taps, restored.begin(), [](auto& tap) { return tap.data(); });
    for (std::int64_t channel = 0; channel < channels_; channel += kBatchFloats / width) {
      const std::int64_t count = std::min(kBatchFloats / width, channels_ - channel);
      loops_.restore_filters(sums + (first * channels_) + (channel * width), sum_stride_,
                             count * width, restored);
      for (std::int64_t column = 0; column < std::min(width, filters_ - first); ++column) {
        float* filter = weights + ((((first + column) * channels_) + channel) * 9);
        for (std::int64_t i = 0; i < count; ++i, filter += 9) {
#pragma GCC unroll 9
          for (std::size_t tap = 0; tap < 9; ++tap) filter[tap] = taps[tap][(i * width) + column];
        }
      }
    }
  }

  const WinogradLoops& loops_ = winograd_loops();
  const ProductLoops& products_ = product_loops();
  Tiles tiles_;
  std::int64_t channels_ = tiles_.input_channels();
  std::int64_t filters_ = tiles_.output_channels();
  std::int64_t padded_filters_ = rounded_up(filters_, products_.panel_width);
  std::int64_t block_tiles_ = divided_up(tiles_.count(), divided_up(tiles_.count(), 128));
  // A product walks down these rows, so they are padded as points are.
  std::int64_t input_row_ = uneven_stride(channels_);
  std::int64_t gradient_row_ = uneven_stride(padded_filters_);
  std::int64_t input_stride_ = uneven_stride(block_tiles_ * input_row_);
  std::int64_t gradient_stride_ = uneven_stride(block_tiles_ * gradient_row_);
  std::int64_t sum_stride_ = uneven_stride(channels_ * padded_filters_);
  std::vector<float> zeros_ = std::vector<float>(std::max(channels_, filters_));
};

}  // namespace

KernelPointer winograd_weight_kernel(Tiles tiles) {
  return std::make_shared<WeightGradientKernel>(std::move(tiles));
}

}  // namespace emmex::backend::cpu
