// Convolutions as im2col and GEMM. For a 1x1 window, channels-last images already are the im2col
// matrix.

#include <algorithm>

#include "backend/cpu/linewise.h"
#include "backend/cpu/loops.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

using Role = ir::Conv::Role;

MatrixLayout im2col_of(const ir::Conv& p) {
  if (is_pointwise(p.window)) return {p.data_shape[1], 1};
  return {.im2col = Im2col(p.window, p.data_shape)};
}

std::int64_t pixels_of(const Layout& images) { return images.shape().without(1).size(); }

// Also serves the data gradient of a pointwise window.
class ForwardKernel final : public LinewiseKernel {
 public:
  ForwardKernel(const ir::Conv& p, const KernelRequest& request)
      : LinewiseKernel(p, request, is_pointwise(p.window) ? 1 : 0),
        taps_(p.window.size.size()),
        form_{taps_ * request.inputs[0].shape()[1], request.outputs[0].shape()[1]},
        weights_(p.role == Role::kForward ? MatrixLayout{taps_, form_.depth}
                                          : MatrixLayout{form_.columns, 1}),
        gemm_({pixels_of(request.outputs[0]), form_.columns, form_.depth,
               p.role == Role::kForward ? im2col_of(p) : MatrixLayout{form_.depth, 1}, std::nullopt,
               p.epilogue.activation}) {}

  void launch(const Launch& launch) const override {
    gemm_.run([&](std::int64_t) { return operands_of(launch, traits().epilogue); }, launch.scratch);
  }

  std::size_t scratch_bytes() const override { return gemm_.scratch_bytes(); }

  std::pair<std::int64_t, std::int64_t> source_lines(std::int64_t line) const override {
    return {line, line + 1};
  }

  void run_line(std::int64_t line, const GemmOperands& operands, std::int64_t ring_lines,
                std::byte* scratch) const override {
    const std::int64_t pixels = traits().result.pixels;
    const std::int64_t place = traits().span == 0 ? line : line % ring_lines;
    gemm_.run_rows({place * pixels, pixels}, operands, scratch);
  }

  std::optional<Packing> packing(int input) const override {
    if (input != 1) return std::nullopt;
    return packing_of(form_, weights_, taps_);
  }

 private:
  std::int64_t taps_;
  PackedLayout form_;
  MatrixLayout weights_;
  Gemm gemm_;
};

// The GEMM's result has each filter as (taps, channels), so that is transposed to the weights'
// (channels, taps).
class WeightGradientKernel final : public Kernel {
 public:
  WeightGradientKernel(const ir::Conv& p, const KernelRequest& request)
      : filters_(request.inputs[1].shape()[1]),
        channels_(p.data_shape[1]),
        taps_(p.window.size.size()),
        gemm_({filters_, taps_ * channels_, pixels_of(request.inputs[1]), MatrixLayout{1, filters_},
               im2col_of(p)}) {}

  void launch(const Launch& launch) const override {
    std::byte* const result = taps_ == 1 ? launch.outputs[0] : launch.scratch;
    const GemmOperands all = operands_of(launch, {});
    const GemmOperands operands = {all.right, all.left, reinterpret_cast<float*>(result)};
    gemm_.run([&](std::int64_t) { return operands; }, launch.scratch + staged_bytes());
    if (taps_ == 1) return;
    const std::int64_t filter_bytes = 4 * taps_ * channels_;
    parallel_ranges(filters_, divided_up(kGrain, filter_bytes), [&](auto begin, auto end) {
      for (std::int64_t at = begin * filter_bytes; at < end * filter_bytes; at += filter_bytes)
        copy_block({result + at, 4, 4 * channels_}, {launch.outputs[0] + at, 4 * taps_, 4},
                   channels_, taps_, 4);
    });
  }

  std::size_t scratch_bytes() const override { return staged_bytes() + gemm_.scratch_bytes(); }

 private:
  std::size_t staged_bytes() const {
    return taps_ == 1 ? 0 : uneven_stride(filters_ * taps_ * channels_) * sizeof(float);
  }

  std::int64_t filters_;
  std::int64_t channels_;
  std::int64_t taps_;
  Gemm gemm_;
};

}  // namespace

bool is_pointwise(const ir::Window& window) {
  const Shape zeros = Shape::filled(window.rank(), 0);
  return window.size.size() == 1 && window.stride.size() == 1 && window.pad_begin == zeros &&
         window.pad_end == zeros;
}

KernelPointer im2col_conv_kernel(const ir::Conv& p, const KernelRequest& request) {
  const bool is_plain = is_pointwise(p.window);
  if (p.groups > 1 || (!is_plain && (p.window.rank() > 2 || p.role == Role::kDataGradient)))
    return nullptr;
  if (p.role == Role::kWeightGradient) return std::make_shared<WeightGradientKernel>(p, request);
  return std::make_shared<ForwardKernel>(p, request);
}

}  // namespace emmex::backend::cpu
