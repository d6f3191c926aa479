// The weight gradient of a 3x3 convolution by Winograd's method. For each point, it sums over all
// tiles the products of the transformed inputs and the transformed gradients.
// The tiles for which that is unsafe are left out, and then added pixel by pixel.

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
    auto* const scratch = reinterpret_cast<float*>(launch.scratch);
    const Operands at = {reinterpret_cast<const float*>(launch.inputs[0]),
                         reinterpret_cast<const float*>(launch.inputs[1]),
                         reinterpret_cast<float*>(launch.outputs[0]),
                         scratch,
                         scratch + (kPoints * input_stride_),
                         scratch + (kPoints * (input_stride_ + gradient_stride_))};
    // The columns that fill the last panel are multiplied too, and must hold no slow denormals.
    if (padded_filters_ > filters_) std::fill(at.gradient_points, at.sums, 0);
    std::vector<std::int64_t> unsafe_tiles;
    for (std::int64_t first = 0; first < tiles_.count(); first += block_tiles_) {
      const std::int64_t count = std::min(block_tiles_, tiles_.count() - first);
      transform_block(at, first, count, unsafe_tiles);
      multiply(at, kPoints, gradient_stride_, count, first > 0);
    }
    parallel_ranges(padded_filters_ / gemm_.panel_width, 1,
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t panel = begin; panel < end; ++panel)
                        restore_panel(at.sums, panel * gemm_.panel_width, at.weights);
                    });
    if (!unsafe_tiles.empty()) add_directly(at, unsafe_tiles);
  }

  std::size_t scratch_bytes() const override {
    return kPoints * (input_stride_ + gradient_stride_ + sum_stride_) * sizeof(float);
  }

 private:
  static constexpr std::int64_t kMostBlockTiles = 128;

  struct Operands {
    const float* images;
    const float* gradients;
    float* weights;
    float* input_points;
    float* gradient_points;
    float* sums;
  };

  // The points of an unsafe tile become zeros.
  void transform_block(const Operands& at, std::int64_t first, std::int64_t count,
                       std::vector<std::int64_t>& unsafe_tiles) const {
    // This point sums all of a tile's gradients.
    constexpr int kInnerPoint = kTileInputs + 1;
    std::array<float, kMostBlockTiles> peaks;
    std::array<bool, kMostBlockTiles> is_unsafe;
    parallel_ranges(count, 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const auto inputs = tiles_.inputs(first + i, at.images, zeros_.data());
        const auto gradients = tiles_.outputs(first + i, at.gradients, zeros_.data());
        float* const input_points = at.input_points + (i * input_row_);
        float* const gradient_points = at.gradient_points + (i * gradient_row_);
        loops_.transform_inputs(inputs, channels_, input_points, input_stride_);
        is_unsafe[i] = is_unsafe_tile(loops_, inputs, tiles_.inside(first + i), channels_,
                                      input_points, input_stride_);
        loops_.transform_gradients(gradients, filters_, gradient_points, gradient_stride_);
        peaks[i] = loops_.peak(gradient_points + (kInnerPoint * gradient_stride_), filters_);
        is_unsafe[i] = is_unsafe[i] || (peaks[i] != 0 && is_all_integers(inputs, gradients));
      }
    });
    const float bound = outlier_bound(std::span(peaks).first(count));
    for (std::int64_t i = 0; i < count; ++i) {
      if (!is_unsafe[i] && peaks[i] <= bound) continue;
      unsafe_tiles.push_back(first + i);
      for (int point = 0; point < kPoints; ++point) {
        std::fill_n(at.input_points + (point * input_stride_) + (i * input_row_), channels_, 0);
        std::fill_n(at.gradient_points + (point * gradient_stride_) + (i * gradient_row_), filters_,
                    0);
      }
    }
  }

  // Whole numbers times whole numbers must stay exact. The first fraction mostly comes at once.
  bool is_all_integers(const Pixels<const float, kTileInputs>& inputs,
                       const Pixels<const float, kTileOutputs>& gradients) const {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if ((i < gradients.size() && !loops_.are_whole(gradients[i], filters_)) ||
          !loops_.are_whole(inputs[i], channels_))
        return false;
    }
    return true;
  }

  // For each of the first points, sums over `rows` the products of its inputs and gradients.
  void multiply(const Operands& at, int point_count, std::int64_t gradient_stride,
                std::int64_t rows, bool adds) const {
    parallel_ranges(point_count, 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t point = begin; point < end; ++point) {
        for (std::int64_t column = 0; column < filters_; column += gemm_.panel_width) {
          float* const sum = at.sums + (point * sum_stride_) + (column * channels_);
          gemm_.multiply(
              {{at.input_points + (point * input_stride_), 1, input_row_},
               {at.gradient_points + (point * gradient_stride) + column, gradient_row_, 0},
               {sum, gemm_.panel_width, adds ? sum : nullptr},
               channels_,
               gemm_.panel_width,
               rows});
        }
      }
    });
  }

  // The same GEMMs, with the nine taps instead of points and a row for each output.
  void add_directly(const Operands& at, const std::vector<std::int64_t>& tiles) const {
    std::int64_t rows = 0;
    bool adds = false;
    const auto flush = [&] {
      multiply(at, 9, 0, std::exchange(rows, 0), std::exchange(adds, true));
    };
    for (const std::int64_t tile : tiles) {
      const auto inputs = tiles_.inputs(tile, at.images, zeros_.data());
      const auto gradients = tiles_.outputs<const float>(tile, at.gradients, nullptr);
      for (int output = 0; output < std::ssize(gradients); ++output) {
        if (gradients[output] == nullptr) continue;
        if (rows == block_tiles_) flush();
        for (int tap = 0; tap < 9; ++tap) {
          std::copy_n(inputs[input_under(output, tap)], channels_,
                      at.input_points + (tap * input_stride_) + (rows * input_row_));
        }
        std::copy_n(gradients[output], filters_, at.gradient_points + (rows++ * gradient_row_));
      }
    }
    flush();
    const std::int64_t width = gemm_.panel_width;
    parallel_ranges(filters_, 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t filter = begin; filter < end; ++filter) {
        const float* sum = at.sums + (filter / width * width * channels_) + (filter % width);
        float* weight = at.weights + (filter * channels_ * 9);
        for (std::int64_t channel = 0; channel < channels_; ++channel, sum += width) {
          for (int tap = 0; tap < 9; ++tap) *weight++ += sum[tap * sum_stride_];
        }
      }
    });
  }

  // A point's sums lie panel by panel, each as (channels, its width).
  void restore_panel(const float* sums, std::int64_t first, float* weights) const {
    constexpr std::int64_t kBatchFloats = 256;
    const std::int64_t width = gemm_.panel_width;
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
  const GemmLoops& gemm_ = gemm_loops();
  Tiles tiles_;
  std::int64_t channels_ = tiles_.input_channels();
  std::int64_t filters_ = tiles_.output_channels();
  std::int64_t padded_filters_ = rounded_up(filters_, gemm_.panel_width);
  std::int64_t block_tiles_ =
      divided_up(tiles_.count(), divided_up(tiles_.count(), kMostBlockTiles));
  // A GEMM walks down these rows, so they are padded as points are.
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
