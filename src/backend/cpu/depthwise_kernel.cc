// Depthwise convolutions in 1-D and 2-D, and their gradients.

#include <algorithm>
#include <vector>

#include "backend/cpu/depthwise_loops.h"
#include "backend/cpu/element_loops.h"
#include "backend/cpu/linewise.h"
#include "backend/cpu/loops.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"
#include "ir/primitives.h"

namespace emmex::backend::cpu {
namespace {

// A run of output positions along one axis that have the same taps (filter positions) inside the
// input, so that its loop needs no padding checks.

struct AxisRun {
  struct Tap {
    std::int64_t number;
    /// The input position that the run's first output reads at this tap.
    std::int64_t source;
  };

  std::int64_t first = 0;
  std::int64_t count = 1;
  std::int64_t target_step = 1;
  std::int64_t source_step = 1;
  std::vector<Tap> taps{};
};

// The outputs are the data's pixels for the data gradient, else the result's. An axis of -1 is one
// that the window lacks, and has one pixel.
std::vector<AxisRun> runs_along(const ir::Conv& p, int axis) {
  if (axis < 0) return {{.taps = {{0, 0}}}};
  const ir::Window& window = p.window;
  const bool is_transposed = p.role == ir::Conv::Role::kDataGradient;
  const std::int64_t stride = window.stride[axis];
  const std::int64_t pixels = p.data_shape[axis + 2];
  const std::int64_t positions = window.positions(axis, pixels).pinned();
  const auto [targets, sources] =
      is_transposed ? std::pair(pixels, positions) : std::pair(positions, pixels);
  // Pixels that are a stride apart are met by the same taps.
  const std::int64_t step = is_transposed ? stride : 1;

  std::vector<AxisRun> runs;
  std::vector<AxisRun::Tap> taps;
  for (std::int64_t phase = 0; phase < std::min(step, targets); ++phase) {
    for (std::int64_t target = phase; target < targets; target += step) {
      taps.clear();
      for (std::int64_t tap = 0; tap < window.size[axis]; ++tap) {
        const std::int64_t shift = (tap * window.dilation[axis]) - window.pad_begin[axis];
        if (is_transposed && (target - shift) % stride != 0) continue;
        const std::int64_t source =
            is_transposed ? (target - shift) / stride : (target * stride) + shift;
        if (source >= 0 && source < sources) taps.push_back({tap, source});
      }
      if (target > phase && std::ranges::equal(taps, runs.back().taps, {}, &AxisRun::Tap::number,
                                               &AxisRun::Tap::number)) {
        ++runs.back().count;
      } else {
        runs.push_back({target, 1, step, is_transposed ? 1 : stride, taps});
      }
    }
  }
  return runs;
}

using Role = ir::Conv::Role;

// The rows of the output images, each split into runs of pixels with the same taps.
class TargetRows {
 public:
  TargetRows(const ir::Conv& p, const Shape& source, const Shape& target)
      : across_(runs_along(p, p.window.rank() - 1)),
        channels_(target[1]),
        source_size_(source.without(0).size()),
        row_size_(target.back() * channels_),
        count_(target.size() / row_size_),
        rows_(count_ / target[0]) {
    const std::int64_t source_row = source.back() * channels_;
    for (const AxisRun& down : runs_along(p, p.window.rank() - 2)) {
      for (std::int64_t i = 0; i < down.count; ++i)
        rows_[down.first + (i * down.target_step)] = {taps_.size(),
                                                      i * down.source_step * source_row};
      for (const AxisRun& run : across_) {
        std::vector<Tap>& taps = taps_.emplace_back();
        for (const AxisRun::Tap& y : down.taps) {
          for (const AxisRun::Tap& x : run.taps)
            taps.push_back({(y.source * source_row) + (x.source * channels_),
                            ((y.number * p.window.size.back()) + x.number) * channels_});
        }
      }
    }
  }

  std::int64_t count() const { return count_; }
  std::int64_t row_size() const { return row_size_; }

  // Visits each run of that row, with `source` unset and its offset in the input images.
  template <class Visit>
  void for_each_run(std::int64_t number, float* target_row, Visit visit) const {
    const RowSource& row = rows_[number % std::ssize(rows_)];
    const std::int64_t source_offset =
        (number / std::ssize(rows_) * source_size_) + row.source_offset;
    for (std::size_t i = 0; i < across_.size(); ++i) {
      const AxisRun& run = across_[i];
      visit(PixelRun{taps_[row.first_taps + i], run.count, channels_, nullptr,
                     run.source_step * channels_, target_row + (run.first * channels_),
                     run.target_step * channels_},
            source_offset);
    }
  }

 private:
  struct RowSource {
    std::size_t first_taps = 0;
    std::int64_t source_offset = 0;
  };

  std::vector<AxisRun> across_;
  std::int64_t channels_;
  std::int64_t source_size_;
  std::int64_t row_size_;
  std::int64_t count_;
  std::vector<RowSource> rows_;
  std::vector<std::vector<Tap>> taps_;
};

// The loops have the weights as (taps, channels).
void transpose(std::byte* source, std::byte* target, std::int64_t rows, std::int64_t columns) {
  copy_block({source, 4, 4 * rows}, {target, 4 * columns, 4}, rows, columns, 4);
}

class TapsFirstKernel final : public Kernel {
 public:
  TapsFirstKernel(std::int64_t taps, std::int64_t channels) : taps_(taps), channels_(channels) {}

  void launch(const Launch& launch) const override {
    transpose(launch.inputs[0], launch.outputs[0], taps_, channels_);
  }

 private:
  std::int64_t taps_;
  std::int64_t channels_;
};

// The height of the window if the kernel can read its input from a ring of lines, else 0.
std::int64_t line_span(const ir::Conv& p) {
  return p.role == Role::kForward && p.window.rank() == 2 ? p.window.span(0) : 0;
}

class DepthwiseKernel final : public LinewiseKernel {
 public:
  DepthwiseKernel(const ir::Conv& p, const KernelRequest& request)
      : LinewiseKernel(p, request, line_span(p)),
        p_(p),
        rows_(p, request.inputs[0].shape(), request.outputs[0].shape()) {}

  void launch(const Launch& launch) const override {
    const std::int64_t size = rows_.row_size();
    parallel_ranges(rows_.count(), divided_up(kGrain / 4, size), [&](auto begin, auto end) {
      GemmOperands operands = operands_of(launch, p_.epilogue);
      operands.skip(begin * size);
      for (std::int64_t line = begin; line < end; ++line, operands.skip(size))
        run_line(line, operands, traits().source.count, nullptr);
    });
  }

  std::pair<std::int64_t, std::int64_t> source_lines(std::int64_t line) const override {
    const std::int64_t height = p_.data_shape[2];
    const std::int64_t positions = rows_.count() / p_.data_shape[0];
    const std::int64_t top = (line % positions * p_.window.stride[0]) - p_.window.pad_begin[0];
    const auto within = [&](std::int64_t y) {
      return (line / positions * height) + std::clamp<std::int64_t>(y, 0, height);
    };
    return {within(top), within(top + traits().span)};
  }

  void run_line(std::int64_t line, const GemmOperands& in, std::int64_t ring_lines,
                std::byte* /*scratch*/) const override {
    const ir::Activation& activation = p_.epilogue.activation;
    const std::int64_t ring_floats = ring_lines * traits().source.floats;
    thread_local std::vector<Tap> wrapped;
    rows_.for_each_run(line, in.result, [&](PixelRun run, std::int64_t source_offset) {
      run.source = in.left;
      if (ring_lines < traits().source.count) {
        wrapped.assign(run.taps.begin(), run.taps.end());
        for (Tap& tap : wrapped) tap.source = (source_offset + tap.source) % ring_floats;
        run.taps = wrapped;
      } else {
        run.source += source_offset;
      }
      const float* const residual =
          in.residual != nullptr ? in.residual + (run.target - in.result) : nullptr;
      depthwise_loops().convolve(run, in.right, in.bias, residual, activation);
    });
    if (activation.kind == ir::Activation::Kind::kGelu)
      gemm_loops().activate(activation, in.result, rows_.row_size());
  }

  std::optional<Packing> packing(int input) const override {
    if (input != 1) return std::nullopt;
    const std::int64_t taps = p_.window.size.size();
    return Packing{"taps first", taps * p_.groups * sizeof(float),
                   std::make_shared<TapsFirstKernel>(taps, p_.groups)};
  }

 private:
  ir::Conv p_;
  TargetRows rows_;
};

class WeightGradientKernel final : public Kernel {
 public:
  WeightGradientKernel(const ir::Conv& p, const KernelRequest& request)
      : rows_(p, request.inputs[0].shape(), request.inputs[1].shape()),
        taps_(p.window.size.size()),
        channels_(p.groups),
        tasks_(static_cast<int>(std::clamp<std::int64_t>(
            request.inputs[1].shape().size() / (kGrain / 4), 1, thread_count()))) {}

  // Each task adds up some rows at a time and then those sums, which keeps the rounding small.
  void launch(const Launch& launch) const override {
    constexpr std::int64_t kRowsAtOnce = 32;
    const std::int64_t size = taps_ * channels_;
    const auto totals_of = [&](int task) {
      return reinterpret_cast<float*>(launch.scratch) + (2L * task * uneven_stride(size));
    };
    const MapLoop add = map_loop(ir::Opcode::kAdd, DType::kFloat32);
    const DepthwiseLoops& loops = depthwise_loops();
    parallel_tasks(tasks_, [&](int task) {
      float* const totals = totals_of(task);
      float* const sums = totals + uneven_stride(size);
      std::fill(totals, sums + size, 0);
      const std::int64_t end = rows_.count() * (task + 1) / tasks_;
      for (std::int64_t row = rows_.count() * task / tasks_; row < end; ++row) {
        rows_.for_each_run(
            row, reinterpret_cast<float*>(launch.inputs[1]) + (row * rows_.row_size()),
            [&](PixelRun run, std::int64_t source_offset) {
              run.source = reinterpret_cast<float*>(launch.inputs[0]) + source_offset;
              loops.correlate(run, sums);
            });
        if ((end - 1 - row) % kRowsAtOnce != 0) continue;
        add(totals, sums, nullptr, totals, size);
        std::fill_n(sums, size, 0);
      }
    });
    for (int task = 1; task < tasks_; ++task)
      add(totals_of(0), totals_of(task), nullptr, totals_of(0), size);
    transpose(launch.scratch, launch.outputs[0], channels_, taps_);
  }

  std::size_t scratch_bytes() const override {
    return 2L * tasks_ * uneven_stride(taps_ * channels_) * sizeof(float);
  }

 private:
  TargetRows rows_;
  std::int64_t taps_;
  std::int64_t channels_;
  int tasks_;
};

}  // namespace

KernelPointer depthwise_kernel(const ir::Conv& p, const KernelRequest& request) {
  const bool is_weight_gradient = p.role == Role::kWeightGradient;
  const Shape& weights = (is_weight_gradient ? request.outputs[0] : request.inputs[1]).shape();
  if (p.groups == 1 || weights[0] != p.groups || weights[1] != 1 || p.window.rank() > 2)
    return nullptr;
  if (is_weight_gradient) return std::make_shared<WeightGradientKernel>(p, request);
  return std::make_shared<DepthwiseKernel>(p, request);
}

}  // namespace emmex::backend::cpu
