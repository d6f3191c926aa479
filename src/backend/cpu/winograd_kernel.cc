// 3x3 convolutions and their data gradients with a quarter of the multiplications.
// A thread takes a block of tiles to its points, multiplies each point's matrix by that point's
// filters, and restores the outputs, a few filters at a time so that all stays in its cache.

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "backend/cpu/kernels.h"
#include "backend/cpu/winograd_tiles.h"
#include "base/error.h"
#include "base/parse.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"

namespace emmex::backend::cpu {
namespace {

using Role = ir::Conv::Role;

// A multiple of every target's panel width.
constexpr std::int64_t kChunkFilters = 64;

// Chunk by chunk, then point by point, then panel by panel, each panel as (inputs, its width).
struct FilterForm {
  std::int64_t inputs;
  std::int64_t outputs;
  std::int64_t panel_width;

  std::int64_t padded_outputs() const { return rounded_up(outputs, panel_width); }
  std::int64_t chunk_width(std::int64_t first) const {
    return std::min(kChunkFilters, padded_outputs() - first);
  }
  std::int64_t point_stride(std::int64_t first) const {
    return uneven_stride(chunk_width(first) * inputs);
  }
  std::int64_t chunk_start(std::int64_t first) const {
    return first / kChunkFilters * kPoints * point_stride(0);
  }
  std::int64_t size() const { return chunk_start(rounded_up(outputs, kChunkFilters)); }
};

// For the data gradient, the filters are turned by half and their two channel axes swap.
class FilterKernel final : public Kernel {
 public:
  FilterKernel(const WinogradLoops& loops, FilterForm form, bool is_transposed)
      : loops_(loops), form_(form), is_transposed_(is_transposed) {}

  void launch(const Launch& launch) const override {
    const auto* const weights = reinterpret_cast<const float*>(launch.inputs[0]);
    auto* const packed = reinterpret_cast<float*>(launch.outputs[0]);
    parallel_ranges(form_.padded_outputs() / form_.panel_width, 1,
                    [&](std::int64_t begin, std::int64_t end) {
                      for (std::int64_t panel = begin; panel < end; ++panel)
                        pack_panel(weights, panel * form_.panel_width, packed);
                    });
  }

 private:
  // Several inputs at a time, so that each of the 36 streams gets whole runs of cache lines.
  void pack_panel(const float* weights, std::int64_t first, float* packed) const {
    constexpr std::int64_t kBatchFloats = 256;
    const std::int64_t width = form_.panel_width;
    const std::int64_t chunk = first / kChunkFilters * kChunkFilters;
    float* const panel = packed + form_.chunk_start(chunk) + ((first - chunk) * form_.inputs);
    std::array<std::array<float, kBatchFloats>, 9> taps{};
    Pixels<const float, 3> filters;
    for (std::size_t tap = 0; tap < taps.size(); ++tap)
      filters[is_transposed_ ? 8 - tap : tap] = taps[tap].data();
    const std::int64_t input_stride = 9 * (is_transposed_ ? form_.outputs : 1);
    const std::int64_t output_stride = 9 * (is_transposed_ ? 1 : form_.inputs);
    for (std::int64_t input = 0; input < form_.inputs; input += kBatchFloats / width) {
      const std::int64_t count = std::min(kBatchFloats / width, form_.inputs - input);
      for (std::int64_t column = 0; column < std::min(width, form_.outputs - first); ++column) {
        const float* filter = weights + (input * input_stride) + ((first + column) * output_stride);
        for (std::int64_t i = 0; i < count; ++i, filter += input_stride) {
#pragma GCC unroll 9
          for (std::size_t tap = 0; tap < 9; ++tap) taps[tap][(i * width) + column] = filter[tap];
        }
      }
      loops_.transform_filters(filters, count * width, panel + (input * width),
                               form_.point_stride(chunk));
    }
  }

  const WinogradLoops& loops_;
  FilterForm form_;
  bool is_transposed_;
};

class WinogradKernel final : public Kernel {
 public:
  WinogradKernel(Tiles tiles, ir::Epilogue epilogue, bool is_transposed)
      : tiles_(std::move(tiles)),
        form_{tiles_.input_channels(), tiles_.output_channels(), products_.panel_width},
        epilogue_(epilogue),
        is_transposed_(is_transposed),
        zeros_(form_.inputs) {
    // Each block reads all filters, so large filters want large blocks.
    const std::int64_t most_tiles = form_.size() * sizeof(float) > (std::size_t{4} << 20) ? 48 : 24;
    blocks_ = divided_up(tiles_.count(), most_tiles);
    if (blocks_ >= threads_) blocks_ = rounded_up(blocks_, threads_);
    block_tiles_ = divided_up(tiles_.count(), blocks_);
    if (blocks_ > 4 * threads_) block_tiles_ = rounded_up(block_tiles_, kStripRows);
    blocks_ = divided_up(tiles_.count(), block_tiles_);
    // With too few blocks, threads share one by its filters, and each transforms its inputs.
    const std::int64_t chunks = divided_up(form_.outputs, kChunkFilters);
    slice_filters_ =
        divided_up(chunks, std::min(chunks, divided_up(threads_, blocks_))) * kChunkFilters;
    input_stride_ = uneven_stride(block_tiles_ * form_.inputs);
    product_stride_ = uneven_stride(block_tiles_ * kChunkFilters);
  }

  void launch(const Launch& launch) const override {
    const std::int64_t slices = divided_up(form_.outputs, slice_filters_);
    std::atomic<std::int64_t> next = 0;
    // Tiles are independent, so it doesn't matter to the result which thread takes a block.
    parallel_tasks(threads_, [&](int task) {
      float* const scratch = reinterpret_cast<float*>(launch.scratch) + (task * scratch_floats());
      for (std::int64_t job = next++; job < blocks_ * slices; job = next++)
        run_block(launch, job / slices * block_tiles_, job % slices * slice_filters_, scratch);
    });
  }

  std::size_t scratch_bytes() const override { return threads_ * scratch_floats() * sizeof(float); }

  bool may_overwrite(int /*output*/, int input) const override {
    return input == epilogue_.residual_input();
  }

  std::optional<Packing> packing(int input) const override {
    if (input != 1) return std::nullopt;
    return Packing{text("winograd {}{}", form_.panel_width, is_transposed_ ? " transposed" : ""),
                   form_.size() * sizeof(float),
                   std::make_shared<FilterKernel>(loops_, form_, is_transposed_)};
  }

 private:
  std::int64_t scratch_floats() const { return kPoints * (input_stride_ + product_stride_); }

  void run_block(const Launch& launch, std::int64_t first_tile, std::int64_t first_filter,
                 float* inputs) const {
    const auto floats = [](std::byte* bytes) { return reinterpret_cast<float*>(bytes); };
    const std::int64_t count = std::min(block_tiles_, tiles_.count() - first_tile);
    const std::int64_t depth = form_.inputs;
    float* const products = inputs + (kPoints * input_stride_);
    float* const output = floats(launch.outputs[0]);
    for (std::int64_t i = 0; i < count; ++i)
      loops_.transform_inputs(
          tiles_.inputs(first_tile + i, floats(launch.inputs[0]), zeros_.data()), depth,
          inputs + (i * depth), input_stride_);

    const std::int64_t end = std::min(form_.outputs, first_filter + slice_filters_);
    for (std::int64_t chunk = first_filter; chunk < end; chunk += kChunkFilters) {
      const float* const filters = floats(launch.inputs[1]) + form_.chunk_start(chunk);
      const std::int64_t filter_stride = form_.point_stride(chunk);
      const std::int64_t width = form_.chunk_width(chunk);
      for (std::int64_t point = 0; point < kPoints; ++point) {
        const float* const own = filters + (point * filter_stride);
        products_.multiply({{inputs + (point * input_stride_), depth, 1},
                            {own, form_.panel_width, form_.panel_width * depth},
                            {products + (point * product_stride_), kChunkFilters},
                            count,
                            width,
                            depth,
                            own + filter_stride,
                            width * depth});
      }
      TileEpilogue tile = {.bias = epilogue_.bias ? floats(launch.inputs[2]) + chunk : nullptr,
                           .residual_offset = floats(launch.inputs.back()) - output,
                           .has_residual = epilogue_.residual,
                           .activation = epilogue_.activation};
      for (std::int64_t i = 0; i < count; ++i) {
        tile.pixels = tiles_.outputs<float>(first_tile + i, output + chunk, nullptr);
        const std::int64_t channels = std::min(kChunkFilters, form_.outputs - chunk);
        loops_.restore_outputs(products + (i * kChunkFilters), product_stride_, channels, tile);
        if (tile.activation.kind != ir::Activation::Kind::kGelu) continue;
        for (float* const pixel : tile.pixels) {
          if (pixel != nullptr) products_.activate(tile.activation, pixel, channels);
        }
      }
    }
  }

  const WinogradLoops& loops_ = winograd_loops();
  const ProductLoops& products_ = product_loops();
  Tiles tiles_;
  FilterForm form_;
  ir::Epilogue epilogue_;
  bool is_transposed_;
  std::vector<float> zeros_;
  int threads_ = thread_count();
  std::int64_t blocks_ = 0;
  std::int64_t block_tiles_ = 0;
  std::int64_t slice_filters_ = 0;
  std::int64_t input_stride_ = 0;
  std::int64_t product_stride_ = 0;
};

bool is_switched_on() {
  static const bool is_on = [] {
    const char* const setting = std::getenv("EMMEX_WINOGRAD");
    try {
      return setting == nullptr || parse_bool(setting);
    } catch (const Error& error) {
      rethrow_at("EMMEX_WINOGRAD", error);
    }
  }();
  return is_on;
}

// The transforms pay only over enough channels, and the filters' over enough tiles. Tiles that hang
// over the edge waste their share.
bool pays(const Tiles& tiles, const Shape& output, bool keeps_weights) {
  const std::int64_t pixels = output.size() / output[1];
  return std::min(tiles.input_channels(), tiles.output_channels()) >= 16 &&
         tiles.count() >= (keeps_weights ? 12 : 32) &&
         2 * pixels >= tiles.count() * kTileOutputs * kTileOutputs;
}

}  // namespace

KernelPointer winograd_kernel(const ir::Conv& p, const KernelRequest& request) {
  const ir::Window& window = p.window;
  const Shape ones = {1, 1};
  if (window.size != Shape{3, 3} || window.stride != ones || window.dilation != ones ||
      p.groups != 1 || !is_switched_on())
    return nullptr;
  const bool is_transposed = p.role == Role::kDataGradient;
  const auto pad = [&](int axis) {
    return is_transposed ? 2 - window.pad_begin[axis] : window.pad_begin[axis];
  };
  const Shape& output =
      (p.role == Role::kWeightGradient ? request.inputs[1] : request.outputs[0]).shape();
  Tiles tiles(request.inputs[0].shape(), output, pad(0), pad(1));
  if (!pays(tiles, output, request.keeps_weights)) return nullptr;
  if (p.role == Role::kWeightGradient) return winograd_weight_kernel(std::move(tiles));
  return std::make_shared<WinogradKernel>(std::move(tiles), p.epilogue, is_transposed);
}

}  // namespace emmex::backend::cpu
