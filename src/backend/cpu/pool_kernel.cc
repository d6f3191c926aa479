// Pooling and its gradient. Not oneDNN's, whose max pooling gradient needs a workspace from the
// forward pass.

#include <algorithm>

#include "backend/cpu/kernels.h"
#include "backend/cpu/vector_kernels.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

// The windows over channels-last data, by rows: runs along the last axis of the pooled result.
class WindowRows {
 public:
  WindowRows(ir::Window window, const Layout& data, const Layout& pooled)
      : window_(std::move(window)),
        data_(Layout::dense(data.type, channels_last(data.rank()))),
        pooled_shape_(pooled.shape()),
        rows_per_image_(pooled_shape_.axes(2, pooled_shape_.rank() - 1).size()) {}

  std::int64_t images() const { return pooled_shape_[0]; }
  std::int64_t rows_per_image() const { return rows_per_image_; }
  std::int64_t image_size() const { return data_.strides[0]; }
  std::int64_t row_size() const { return pooled_shape_.back() * pooled_shape_[1]; }

  // Calls visit(run, the image's offset in the data, the run's offset in the pooled result).
  void for_each_run(std::int64_t first_row, std::int64_t end_row,
                    FunctionRef<void(const WindowRun&, std::int64_t, std::int64_t)> visit) const {
    const int last = window_.rank() - 1;
    const std::int64_t channels = pooled_shape_[1];
    std::vector<std::int64_t> row_taps;
    std::vector<std::int64_t> taps;
    for (std::int64_t row = first_row; row < end_row; ++row) {
      row_taps = {0};
      for (std::int64_t axis = 0, inner = rows_per_image_; axis < last; ++axis) {
        inner /= pooled_shape_[axis + 2];
        extend(row_taps, axis, row / inner % pooled_shape_[axis + 2], taps);
        row_taps.swap(taps);
      }
      for (std::int64_t column = 0, count = 0; column < pooled_shape_.back(); column += count) {
        extend(row_taps, last, column, taps);
        count = std::max<std::int64_t>(whole_windows_from(last, column), 1);
        visit({taps, count, window_.stride[last] * channels, channels},
              row / rows_per_image_ * image_size(), row * row_size() + column * channels);
      }
    }
  }

 private:
  std::int64_t start_of(int axis, std::int64_t position) const {
    return position * window_.stride[axis] - window_.pad_begin[axis];
  }

  // How many windows from this one on touch no padding.
  std::int64_t whole_windows_from(int axis, std::int64_t position) const {
    const std::int64_t start = start_of(axis, position);
    const std::int64_t slack =
        data_.shape()[axis + 2] - 1 - start - (window_.size[axis] - 1) * window_.dilation[axis];
    return start < 0 || slack < 0 ? 0 : slack / window_.stride[axis] + 1;
  }

  void extend(const std::vector<std::int64_t>& taps, int axis, std::int64_t position,
              std::vector<std::int64_t>& extended) const {
    extended.clear();
    // Skips the taps in the padding before the data, which may be very large.
    const std::int64_t start = start_of(axis, position);
    const std::int64_t first = start < 0 ? -start / window_.dilation[axis] : 0;
    for (const std::int64_t tap : taps) {
      for (std::int64_t i = first; i < window_.size[axis]; ++i) {
        const std::int64_t at = start + i * window_.dilation[axis];
        if (at >= data_.shape()[axis + 2]) break;
        if (at >= 0) extended.push_back(tap + at * data_.strides[axis + 2]);
      }
    }
  }

  ir::Window window_;
  Layout data_;
  Shape pooled_shape_;
  std::int64_t rows_per_image_;
};

float* floats(std::byte* data) { return reinterpret_cast<float*>(data); }

class PoolKernel final : public Kernel {
 public:
  PoolKernel(const ir::Pool& p, const KernelRequest& request)
      : op_(p.op),
        dtype_(request.inputs[0].dtype()),
        rows_(p.window, request.inputs[0], request.outputs[0]),
        grain_(kGrain / rows_.row_size() / p.window.size.size()) {}

  void launch(const Launch& launch) const override {
    const VectorKernels& kernels = vector_kernels();
    const auto pool = [&](const WindowRun& run, std::int64_t image, std::int64_t offset) {
      if (dtype_ != DType::kFloat32) {
        return kernels.pool_low_precision_max(dtype_, run,
                                              launch.inputs[0] + (image * size_of(dtype_)),
                                              launch.outputs[0] + (offset * size_of(dtype_)));
      }
      const float* const data = floats(launch.inputs[0]) + image;
      float* const pooled = floats(launch.outputs[0]) + offset;
      if (launch.inputs.size() == 2) {
        kernels.pick_at_max(run, data, floats(launch.inputs[1]) + image, pooled);
      } else {
        (op_ == ir::Reduction::kSum ? kernels.pool_sum : kernels.pool_max)(run, data, pooled);
      }
    };
    parallel_ranges(rows_.images() * rows_.rows_per_image(), grain_,
                    [&](auto begin, auto end) { rows_.for_each_run(begin, end, pool); });
  }

 private:
  ir::Reduction op_;
  DType dtype_;
  WindowRows rows_;
  std::int64_t grain_;
};

class UnpoolKernel final : public Kernel {
 public:
  UnpoolKernel(const ir::Unpool& p, const KernelRequest& request)
      : op_(p.op), rows_(p.window, request.outputs[0], request.inputs[0]) {}

  void launch(const Launch& launch) const override {
    const VectorKernels& kernels = vector_kernels();
    float* const target = floats(launch.outputs[0]);
    const auto unpool = [&](const WindowRun& run, std::int64_t image, std::int64_t offset) {
      const float* const pooled = floats(launch.inputs[0]) + offset;
      if (op_ == ir::Reduction::kSum) {
        kernels.unpool_sum(run, pooled, target + image);
      } else {
        kernels.unpool_max(run, pooled, floats(launch.inputs[1]) + image, target + image);
      }
    };
    // Windows may overlap, so each image stays with one thread.
    const std::int64_t rows = rows_.rows_per_image();
    parallel_ranges(rows_.images(), kGrain / rows_.image_size(), [&](auto begin, auto end) {
      for (std::int64_t image = begin; image < end; ++image) {
        std::fill_n(target + image * rows_.image_size(), rows_.image_size(), 0.0F);
        rows_.for_each_run(image * rows, (image + 1) * rows, unpool);
      }
    });
  }

 private:
  ir::Reduction op_;
  WindowRows rows_;
};

}  // namespace

KernelPointer pool_kernel(const ir::Pool& p, const KernelRequest& request) {
  return std::make_shared<PoolKernel>(p, request);
}

KernelPointer unpool_kernel(const ir::Unpool& p, const KernelRequest& request) {
  return std::make_shared<UnpoolKernel>(p, request);
}

}  // namespace emmex::backend::cpu
