// Convolutions of float64, which oneDNN lacks on the CPU. Images have the channels last.

#include <algorithm>

#include "backend/cpu/kernels.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

using Role = ir::Conv::Role;

struct Operands {
  double* data;
  double* weight;
  double* result;
};

class Conv64BitKernel final : public Kernel {
 public:
  Conv64BitKernel(const ir::Conv& p, const KernelRequest& request)
      : conv_(p),
        result_shape_((p.role == Role::kForward
                           ? request.outputs[0]
                           : request.inputs[p.role == Role::kDataGradient ? 0 : 1])
                          .shape()),
        output_size_(request.outputs[0].shape().size()),
        taps_(p.window.size.size()),
        group_channels_(p.data_shape[1] / p.groups) {}

  // Threads take different items of the batch, or different filters of the weight's gradient.
  void launch(const Launch& launch) const override {
    auto* const first = reinterpret_cast<double*>(launch.inputs[0]);
    auto* const second = reinterpret_cast<double*>(launch.inputs[1]);
    auto* const output = reinterpret_cast<double*>(launch.outputs[0]);
    std::fill_n(output, output_size_, 0);
    if (conv_.role == Role::kWeightGradient) {
      return parallel_ranges(result_shape_[1], 4, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t item = 0; item < result_shape_[0]; ++item)
          run({first, output, second}, item, begin, end);
      });
    }
    const Operands all = conv_.role == Role::kForward ? Operands{first, second, output}
                                                      : Operands{output, second, first};
    parallel_ranges(result_shape_[0], 1, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t item = begin; item < end; ++item) run(all, item, 0, result_shape_[1]);
    });
  }

 private:
  // The data's pixel under a tap of one position of the window, or -1 in the padding.
  std::int64_t pixel_under(std::int64_t position, std::int64_t tap) const {
    const ir::Window& window = conv_.window;
    std::int64_t pixel = 0;
    std::int64_t stride = 1;
    for (int axis = window.rank() - 1; axis >= 0; --axis) {
      const std::int64_t at = position % result_shape_[axis + 2] * window.stride[axis] +
                              tap % window.size[axis] * window.dilation[axis] -
                              window.pad_begin[axis];
      if (at < 0 || at >= conv_.data_shape[axis + 2]) return -1;
      pixel += at * stride;
      stride *= conv_.data_shape[axis + 2];
      position /= result_shape_[axis + 2];
      tap /= window.size[axis];
    }
    return pixel;
  }

  void run(const Operands& all, std::int64_t item, std::int64_t first_filter,
           std::int64_t last_filter) const {
    const std::int64_t positions = result_shape_.axes(2, result_shape_.rank()).size();
    const std::int64_t group_filters = result_shape_[1] / conv_.groups;
    double* const image = all.data + item * conv_.data_shape.without(0).size();
    for (std::int64_t i = 0; i < positions * taps_; ++i) {
      const std::int64_t pixel = pixel_under(i / taps_, i % taps_);
      double* const results = all.result + (item * positions + i / taps_) * result_shape_[1];
      double* const weights = all.weight + i % taps_;
      for (std::int64_t filter = first_filter; pixel >= 0 && filter < last_filter; ++filter) {
        accumulate(image + pixel * conv_.data_shape[1] + filter / group_filters * group_channels_,
                   weights + filter * group_channels_ * taps_, results[filter]);
      }
    }
  }

  void accumulate(double* x, double* w, double& y) const {
    double total = y;
    if (conv_.role == Role::kForward) {
      for (std::int64_t c = 0; c < group_channels_; ++c) total += x[c] * w[c * taps_];
      y = total;
    } else if (conv_.role == Role::kDataGradient) {
      for (std::int64_t c = 0; c < group_channels_; ++c) x[c] += total * w[c * taps_];
    } else {
      for (std::int64_t c = 0; c < group_channels_; ++c) w[c * taps_] += total * x[c];
    }
  }

  ir::Conv conv_;
  Shape result_shape_;
  std::int64_t output_size_;
  std::int64_t taps_;
  std::int64_t group_channels_;
};

}  // namespace

KernelPointer conv_64bit_kernel(const ir::Conv& p, const KernelRequest& request) {
  return std::make_shared<Conv64BitKernel>(p, request);
}

}  // namespace emmex::backend::cpu
