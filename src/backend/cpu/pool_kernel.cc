// Pooling and its gradient. Not oneDNN's, whose max pooling gradient needs a workspace from the
// forward pass.

#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/cpu/element_loops.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/vector_kernels.h"
#include "base/element.h"
#include "base/thread_pool.h"
#include "ir/numerics.h"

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
        // With a stride of 1, the windows of a run are as good as more channels.
        const std::int64_t stride = window_.stride[last];
        const WindowRun run = stride == 1 ? WindowRun{taps, 1, 0, count * channels}
                                          : WindowRun{taps, count, stride * channels, channels};
        visit(run, row / rows_per_image_ * image_size(), row * row_size() + column * channels);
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

PoolLoop PoolLoops::* loop_for(const KernelRequest& request) {
  if (const auto* unpool = std::get_if<ir::Unpool>(&request.primitive))
    return unpool->op == ir::Reduction::kSum ? &PoolLoops::unpool_sum : &PoolLoops::unpool_max;
  if (is_one_of<ir::WindowNorm>(request.primitive)) return &PoolLoops::norm;
  if (request.inputs.size() == 2) return &PoolLoops::pick_at_max;
  return std::get<ir::Pool>(request.primitive).op == ir::Reduction::kSum ? &PoolLoops::sum
                                                                         : &PoolLoops::max;
}

// A dtype that has no loop is converted, as whole operands in the scratch memory.
class PoolKernel final : public Kernel {
 public:
  PoolKernel(const ir::Window& window, const KernelRequest& request)
      : unpools_(is_one_of<ir::Unpool>(request.primitive)),
        dtype_(request.outputs[0].dtype()),
        working_(dtype_),
        rows_(window, unpools_ ? request.outputs[0] : request.inputs[0],
              unpools_ ? request.inputs[0] : request.outputs[0]),
        grain_(kGrain / rows_.row_size() / window.size.size()) {
    if (const auto* norm = std::get_if<ir::WindowNorm>(&request.primitive)) {
      divisor_ = static_cast<float>(norm->divisor);
      epsilon_ = static_cast<float>(norm->epsilon);
    }
    const auto loop = loop_for(request);
    if (vector_kernels().pool_loops(dtype_).*loop == nullptr)
      working_ = is_floating(dtype_) ? DType::kFloat32 : DType::kInt64;
    loop_ = vector_kernels().pool_loops(working_).*loop;
    if (working_ == dtype_) return;
    for (const Layout& input : request.inputs) converted_sizes_.push_back(input.shape().size());
    converted_sizes_.push_back(request.outputs[0].shape().size());
  }

  void launch(const Launch& launch) const override {
    std::array<std::byte*, 2> inputs{};
    std::ranges::copy(launch.inputs, inputs.begin());
    if (working_ == dtype_) return run(inputs[0], inputs[1], launch.outputs[0]);
    std::byte* next = launch.scratch;
    for (std::size_t i = 0; i < launch.inputs.size(); ++i) {
      inputs[i] = std::exchange(next, next + converted_sizes_[i] * size_of(working_));
      convert_all(dtype_, launch.inputs[i], working_, inputs[i], converted_sizes_[i]);
    }
    run(inputs[0], inputs[1], next);
    convert_all(working_, next, dtype_, launch.outputs[0], converted_sizes_.back());
  }

  std::size_t scratch_bytes() const override {
    return std::reduce(converted_sizes_.begin(), converted_sizes_.end()) * size_of(working_);
  }

 private:
  static void convert_all(DType from, const std::byte* source, DType to, std::byte* target,
                          std::int64_t count) {
    parallel_ranges(count, kGrain, [&](std::int64_t begin, std::int64_t end) {
      convert(from, source + begin * size_of(from), to, target + begin * size_of(to), end - begin);
    });
  }

  void run(const std::byte* first, const std::byte* second, std::byte* target) const {
    const std::size_t bytes = size_of(working_);
    const auto visit = [&](WindowRun run, std::int64_t image, std::int64_t pooled) {
      run.lowest = lowest_;
      run.divisor = divisor_;
      run.epsilon = epsilon_;
      loop_(run, first + (unpools_ ? pooled : image) * bytes,
            second == nullptr ? nullptr : second + image * bytes,
            target + (unpools_ ? image : pooled) * bytes);
    };
    const std::int64_t rows = rows_.rows_per_image();
    if (!unpools_) {
      return parallel_ranges(rows_.images() * rows, grain_,
                             [&](auto begin, auto end) { rows_.for_each_run(begin, end, visit); });
    }
    // Windows may overlap, so each image stays with one thread.
    parallel_ranges(rows_.images(), kGrain / rows_.image_size(), [&](auto begin, auto end) {
      for (std::int64_t image = begin; image < end; ++image) {
        fill(working_, 0, target + image * rows_.image_size() * bytes, rows_.image_size());
        rows_.for_each_run(image * rows, (image + 1) * rows, visit);
      }
    });
  }

  bool unpools_;
  DType dtype_;
  DType working_;
  WindowRows rows_;
  std::int64_t grain_;
  double lowest_ = lowest_of(dtype_);
  float divisor_ = 1;
  float epsilon_ = 0;
  PoolLoop loop_ = nullptr;
  // The inputs', and then the result's.
  std::vector<std::int64_t> converted_sizes_;
};

// A maximum along one axis, and then one along those before it. That finds the same element.
class SeparatedMaxKernel final : public Kernel {
 public:
  /// Null unless that halves the work, as it does for large windows that overlap.
  static KernelPointer of(const ir::Window& window, const KernelRequest& request) {
    const bool unpools = loop_for(request) == &PoolLoops::unpool_max;
    if (!unpools && loop_for(request) != &PoolLoops::max) return nullptr;
    const Layout& data = request.inputs.back();
    const Layout& pooled = unpools ? request.inputs[0] : request.outputs[0];
    int axis = window.rank() - 1;
    while (axis > 0 && window.size[axis] == 1) --axis;
    Shape shape = data.shape();
    shape[axis + 2] = pooled.shape()[axis + 2];
    const double direct = 1.0 * pooled.shape().size() * window.size.size();
    if (direct < 2 * ((1.0 * shape.size() * window.size[axis]) + (direct / window.size[axis])) ||
        ir::is_16_bit_float(data.dtype()))
      return nullptr;
    const Layout lines = Layout::dense({data.dtype(), shape}, channels_last(shape.rank()));
    return std::make_shared<SeparatedMaxKernel>(along(window, [=](int i) { return i == axis; }),
                                                along(window, [=](int i) { return i != axis; }),
                                                data, lines, pooled, unpools);
  }

  SeparatedMaxKernel(const ir::Window& first, const ir::Window& rest, const Layout& data,
                     const Layout& lines, const Layout& pooled, bool unpools)
      : lines_bytes_((lines.type.size_bytes() + 63) / 64 * 64) {
    constexpr auto kMax = ir::Reduction::kMax;
    const auto add = [&](const auto& p, std::vector<Layout> inputs, const Layout& output) {
      steps_.push_back(pool_kernel(p.window, {p, std::move(inputs), {output}}));
    };
    add(ir::Pool{kMax, first}, {data}, lines);
    if (unpools) {
      add(ir::Unpool{kMax, rest, lines.shape()}, {pooled, lines}, lines);
      add(ir::Unpool{kMax, first, data.shape()}, {lines, data}, data);
    } else {
      add(ir::Pool{kMax, rest}, {lines}, pooled);
    }
  }

  void launch(const Launch& launch) const override {
    const auto run = [&](int step, std::initializer_list<std::byte*> inputs, std::byte* output) {
      steps_[step]->launch({launch.stream, inputs, {&output, 1}, launch.scratch + held_bytes()});
    };
    std::byte* const lines = launch.scratch;
    run(0, {launch.inputs.back()}, lines);
    if (steps_.size() == 2) return run(1, {lines}, launch.outputs[0]);
    run(1, {launch.inputs[0], lines}, lines + lines_bytes_);
    run(2, {lines + lines_bytes_, launch.inputs[1]}, launch.outputs[0]);
  }

  std::size_t scratch_bytes() const override {
    std::size_t most = 0;
    for (const KernelPointer& step : steps_) most = std::max(most, step->scratch_bytes());
    return held_bytes() + most;
  }

 private:
  static ir::Window along(ir::Window window, FunctionRef<bool(int)> is_kept) {
    for (int axis = 0; axis < window.rank(); ++axis) {
      if (is_kept(axis)) continue;
      window.size[axis] = window.stride[axis] = window.dilation[axis] = 1;
      window.pad_begin[axis] = window.pad_end[axis] = 0;
    }
    return window;
  }

  // The first step's result, and its gradient.
  std::size_t held_bytes() const { return (steps_.size() - 1) * lines_bytes_; }

  std::size_t lines_bytes_;
  std::vector<KernelPointer> steps_;
};

// Without strides, each element can sum what would be spread to it, and is then written once.
std::optional<ir::Window> turned_around(ir::Window window) {
  for (int axis = 0; axis < window.rank(); ++axis) {
    for (Shape* const pad : {&window.pad_begin, &window.pad_end}) {
      (*pad)[axis] = window.span(axis) - 1 - (*pad)[axis];
      if ((*pad)[axis] < 0 || window.stride[axis] > 1) return std::nullopt;
    }
  }
  return window;
}

}  // namespace

KernelPointer pool_kernel(const ir::Window& window, const KernelRequest& request) {
  if (loop_for(request) == &PoolLoops::unpool_sum) {
    if (const auto turned = turned_around(window))
      return pool_kernel(*turned,
                         {ir::Pool{ir::Reduction::kSum, *turned}, request.inputs, request.outputs});
  }
  if (KernelPointer separated = SeparatedMaxKernel::of(window, request)) return separated;
  return std::make_shared<PoolKernel>(window, request);
}

}  // namespace emmex::backend::cpu
