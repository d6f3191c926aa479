// Convolution and GEMM in int8 or bfloat16. A job is a block of output pixels by a panel of
// filters. Each tile of it keeps its sums in registers through the whole depth, while the panel
// streams from the L2 cache.

#include <algorithm>
#include <atomic>

#include "backend/cpu/gemm_loops.h"
#include "backend/cpu/low_precision_im2col.h"
#include "backend/cpu/low_precision_loops.h"
#include "base/element.h"
#include "base/system.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"
#include "ir/build.h"

namespace emmex::backend::cpu {
namespace {

using Operand = ir::LowPrecisionConv::Operand;

constexpr std::int64_t kLineBytes = 64;
constexpr std::int64_t kGroupBytes = kGroupTiles * kMostTileRows * kMostPanelWidth * kQuadBytes;
// How much of either operand fits the L2 cache.
constexpr std::int64_t kCachedBytes = 320 << 10;
constexpr std::int64_t kFewestBlockPixels = 96;
// Staged blocks overlap, and so need several lines.
constexpr std::int64_t kFewestStagedLines = 7;
// Bytes of weights times pixels that are worth waking another thread for.
constexpr double kLowPrecisionGrain = 4e5;
// Up to this many channels, staging converts to channels-last faster than a separate copy would.
constexpr std::int64_t kMostGatheredChannels = 4;

bool has_own_kernel(const ir::LowPrecisionConv& p) { return p.groups == 1 && p.window.rank() <= 2; }

class LowPrecisionConvKernel final : public Kernel {
 public:
  LowPrecisionConvKernel(const ir::LowPrecisionConv& p, const KernelRequest& request)
      : loops_(low_precision_loops()),
        im2col_(p.window, request.inputs[0]),
        weights_(request.inputs[1]),
        filters_(weights_.shape()[0]),
        panels_(divided_up(filters_, loops_.panel_width)),
        panel_bytes_(im2col_.panel_bytes(loops_.panel_width)),
        epilogue_{.has_integer_sums = weights_.dtype() == DType::kInt8,
                  .row_stride = filters_,
                  .dtype = p.dtype,
                  .residual_dtype = p.dtype,
                  .low = p.low,
                  .high = p.high} {
    if (request.inputs.size() > Operand::kResidual)
      epilogue_.residual_dtype = request.inputs[Operand::kResidual].dtype();
    for (float* limit : {&epilogue_.low, &epilogue_.high}) {
      if (size_of(p.dtype) == 1)
        *limit = std::clamp<float>(*limit, lowest_of(p.dtype), highest_of(p.dtype));
    }
    divide_work();
  }

  // Each thread starts on its own range of jobs, so that its cache holds what it wrote in the layer
  // before, and then steals from the others. No result depends on who takes a job.
  void launch(const Launch& launch) const override {
    const auto first_job = [&](std::int64_t task) { return blocks_ * panels_ * task / threads_; };
    const auto next_job = [&](std::int64_t task) -> std::int64_t& {
      return *reinterpret_cast<std::int64_t*>(launch.scratch + (task * task_bytes_));
    };
    for (std::int64_t task = 0; task < threads_; ++task) next_job(task) = first_job(task);
    parallel_tasks(threads_, [&](int task) {
      Block block = {launch.scratch + (task * task_bytes_) + kLineBytes};
      for (std::int64_t turn = 0; turn < threads_; ++turn) {
        const std::int64_t owner = (task + turn) % threads_;
        const std::atomic_ref next(next_job(owner));
        for (std::int64_t job = next++; job < first_job(owner + 1); job = next++) {
          if (block.number != job / panels_) prepare(launch, job / panels_, block);
          run_job(launch, block, job % panels_);
        }
      }
    });
  }

  std::size_t scratch_bytes() const override { return threads_ * task_bytes_; }

  bool may_overwrite(int /*output*/, int input) const override {
    return input == Operand::kResidual &&
           size_of(epilogue_.residual_dtype) == size_of(epilogue_.dtype);
  }

  std::optional<Packing> packing(int input) const override {
    if (input != Operand::kWeight) return std::nullopt;
    return im2col_.packing_of(weights_, loops_.panel_width);
  }

 private:
  // The block that a thread has in its scratch memory: its patches' offsets, then its staged lines.
  struct Block {
    std::byte* scratch;
    std::int64_t number = -1;
    const std::byte* data = nullptr;

    std::int64_t* offsets() const { return reinterpret_cast<std::int64_t*>(scratch); }
  };

  std::int64_t first_pixel(std::int64_t block) const {
    const std::int64_t tiles = divided_up(im2col_.pixels(), loops_.tile_rows);
    return std::min(im2col_.pixels(), tiles * block / blocks_ * loops_.tile_rows);
  }

  // With one block, threads share the images and divide the weights; with many, the other way.
  void divide_work() {
    const std::int64_t pixels = im2col_.pixels();
    check_allocatable(pixels, 1);
    const std::int64_t weight_bytes = panels_ * panel_bytes_;
    const std::int64_t image_bytes = pixels * im2col_.fresh_bytes();
    std::int64_t wanted = kFewestBlockPixels;
    if (im2col_.is_staged()) wanted = std::max(wanted, kFewestStagedLines * im2col_.line_pixels());
    if (weight_bytes > kCachedBytes || weight_bytes > image_bytes)
      wanted = std::max(wanted, kCachedBytes / im2col_.fresh_bytes());
    const double work = static_cast<double>(pixels + 8) * static_cast<double>(weight_bytes);
    threads_ = static_cast<int>(std::clamp<double>(work / kLowPrecisionGrain, 1, thread_count()));
    blocks_ = divided_up(pixels, wanted);
    if (blocks_ > 1 || panels_ < threads_) blocks_ = rounded_up(blocks_, threads_);
    blocks_ = std::min(blocks_, divided_up(pixels, loops_.tile_rows));
    std::int64_t staged_bytes = 0;
    for (std::int64_t block = 0; block < blocks_; ++block) {
      const std::int64_t first = first_pixel(block);
      const std::int64_t end = first_pixel(block + 1);
      offsets_bytes_ = std::max(offsets_bytes_, rounded_up(8 * (end - first), kLineBytes));
      staged_bytes = std::max(staged_bytes, im2col_.staged_bytes(first, end));
    }
    task_bytes_ = kLineBytes + offsets_bytes_ + rounded_up(staged_bytes, kLineBytes);
  }

  void prepare(const Launch& launch, std::int64_t number, Block& block) const {
    block.number = number;
    block.data = im2col_.prepare(launch.inputs[0], first_pixel(number), first_pixel(number + 1),
                                 block.offsets(), block.scratch + offsets_bytes_);
  }

  LowPrecisionEpilogue epilogue_at(const Launch& launch, std::int64_t pixel,
                                   std::int64_t filter) const {
    const auto floats = [&](Operand input) {
      return reinterpret_cast<const float*>(launch.inputs[input]);
    };
    const std::int64_t element = (pixel * filters_) + filter;
    LowPrecisionEpilogue e = epilogue_;
    e.columns = std::min(loops_.panel_width, filters_ - filter);
    e.result = launch.outputs[0] + (element * size_of(e.dtype));
    if (launch.inputs.size() > Operand::kScale) {
      e.scale = floats(Operand::kScale) + filter;
      e.bias = floats(Operand::kBias) + filter;
    }
    if (launch.inputs.size() > Operand::kResidual) {
      e.residual = launch.inputs[Operand::kResidual] + (element * size_of(e.residual_dtype));
      e.factor = *floats(Operand::kFactor);
    }
    return e;
  }

  // Prefetches one panel's columns of some rows, while their sums are computed.
  void prefetch(const std::byte* array, std::int64_t first_row, std::int64_t rows,
                std::int64_t element_bytes) const {
    const std::int64_t step = filters_ * element_bytes;
    for (std::int64_t at = 0; at < loops_.panel_width * element_bytes; at += kLineBytes) {
      for (std::int64_t row = first_row; row < first_row + rows; ++row)
        __builtin_prefetch(array + (row * step) + at);
    }
  }

  void run_job(const Launch& launch, const Block& block, std::int64_t panel) const {
    alignas(kLineBytes) std::array<std::byte, kGroupBytes> sums;
    const std::int64_t first = first_pixel(block.number);
    const std::int64_t pixels = first_pixel(block.number + 1) - first;
    const std::int64_t tiles = divided_up(pixels, loops_.tile_rows);
    const std::byte* const weights = launch.inputs[Operand::kWeight];
    LowPrecisionTile tile = {
        block.data,
        block.offsets(),
        im2col_.runs().data(),
        std::ssize(im2col_.runs()),
        im2col_.run_bytes(),
        weights + (panel * panel_bytes_),
        weights + ((panel + 1) % panels_ * panel_bytes_),
        std::min(kLineBytes, divided_up(loops_.panel_width * kQuadBytes, tiles)),
        sums.data()};
    LowPrecisionEpilogue e = epilogue_at(launch, first, panel * loops_.panel_width);
    e.sums = sums.data();
    const auto& multiply = e.has_integer_sums ? loops_.multiply_integers : loops_.multiply_bfloat16;
    const auto result_bytes = static_cast<std::int64_t>(size_of(e.dtype));
    const auto residual_bytes = static_cast<std::int64_t>(size_of(e.residual_dtype));
    // Tiles get nearly equal heights, since a very short one would stall on its own accumulators.
    const std::int64_t height = pixels / tiles;
    const std::int64_t higher_tiles = pixels % tiles;
    for (std::int64_t number = 0; number < tiles;) {
      const std::int64_t end = std::min(tiles, number + kGroupTiles);
      for (e.rows = 0; number < end; ++number) {
        const std::int64_t rows = height + (number < higher_tiles ? 1 : 0);
        if (e.residual != nullptr) prefetch(e.residual, e.rows, rows, residual_bytes);
        if (e.residual != e.result) prefetch(e.result, e.rows, rows, result_bytes);
        tile.sums = sums.data() + (e.rows * loops_.panel_width * kQuadBytes);
        multiply[rows - 1](tile);
        tile.patches += rows;
        e.rows += rows;
      }
      loops_.finish(e);
      e.result += e.rows * filters_ * result_bytes;
      if (e.residual != nullptr) e.residual += e.rows * filters_ * residual_bytes;
    }
  }

  const LowPrecisionLoops& loops_;
  LowPrecisionIm2col im2col_;
  Layout weights_;
  std::int64_t filters_;
  std::int64_t panels_;
  std::int64_t panel_bytes_;
  LowPrecisionEpilogue epilogue_;
  int threads_ = 1;
  std::int64_t blocks_ = 1;
  std::int64_t offsets_bytes_ = 0;
  std::int64_t task_bytes_ = 0;
};

}  // namespace

bool has_low_precision_kernel(const ir::Node& node) {
  const ir::LowPrecisionConv& p = *node.as<ir::LowPrecisionConv>();
  if (node.inputs[0].shape().is_empty() || node.output().shape().is_empty()) return false;
  if (node.inputs[0].dtype() == DType::kBfloat16)
    return has_own_kernel(p) && low_precision_loops().multiply_bfloat16[0] != nullptr;
  if (p.dtype == DType::kBfloat16) return false;
  return has_own_kernel(p) || (node.inputs.size() <= Operand::kResidual && has_exact_onednn_int8());
}

LayoutChoice low_precision_layouts(const ir::Node& node) {
  const ir::Axes order = channels_last(node.output().rank());
  LayoutChoice choice = {
      {order, ir::all_axes(node.output().rank()), ir::Axes{0}, ir::Axes{0}, order}, order};
  choice.inputs.resize(node.inputs.size());
  if (has_own_kernel(*node.as<ir::LowPrecisionConv>())) {
    choice.inputs[Operand::kWeight].reset();
    if (node.inputs[0].shape()[1] <= kMostGatheredChannels) choice.inputs[Operand::kData].reset();
  }
  return choice;
}

KernelPointer low_precision_conv_kernel(const ir::LowPrecisionConv& p,
                                        const KernelRequest& request) {
  if (has_own_kernel(p)) return std::make_shared<LowPrecisionConvKernel>(p, request);
  return onednn_int8_kernel(p, request);
}

}  // namespace emmex::backend::cpu
