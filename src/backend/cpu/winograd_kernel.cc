// 3x3 convolutions and their data gradients by Winograd's F(4x4, 3x3). A thread transforms a block
// of tiles to 36 points, runs one GEMM for each point, and transforms back, a few filters at a time
// to stay in cache. Tiles and filters for which that is numerically unsafe get im2col and GEMM
// instead.

#include <algorithm>
#include <atomic>
#include <bitset>
#include <cstdlib>

#include "backend/cpu/winograd_filters.h"
#include "backend/cpu/winograd_tiles.h"
#include "base/error.h"
#include "base/parse.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"

namespace emmex::backend::cpu {
namespace {

using Role = ir::Conv::Role;

// A block has at most 48 tiles.
using TileSet = std::bitset<64>;

class WinogradKernel final : public Kernel {
 public:
  WinogradKernel(Tiles tiles, ir::Epilogue epilogue, bool is_transposed)
      : tiles_(std::move(tiles)),
        form_{tiles_.input_channels(), tiles_.output_channels(), gemm_.panel_width},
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
    return filter_packing(form_, is_transposed_);
  }

 private:
  static constexpr int kTilePixels = kTileOutputs * kTileOutputs;

  static float* floats(std::byte* bytes) { return reinterpret_cast<float*>(bytes); }

  std::int64_t patch_stride() const { return uneven_stride(9 * form_.inputs); }
  // The inputs' points, the products, and for direct sums the im2col rows and the unpacked filters.
  std::int64_t scratch_floats() const {
    return (kPoints * (input_stride_ + product_stride_)) +
           ((kTilePixels + kChunkFilters) * patch_stride());
  }

  Pixels<const float, kTileInputs> inputs_of(const Launch& launch, std::int64_t tile) const {
    return tiles_.inputs(tile, floats(launch.inputs[0]), zeros_.data());
  }

  void run_block(const Launch& launch, std::int64_t first_tile, std::int64_t first_filter,
                 float* inputs) const {
    const std::int64_t count = std::min(block_tiles_, tiles_.count() - first_tile);
    const std::int64_t depth = form_.inputs;
    const float* const packed = floats(launch.inputs[1]);
    float* const products = inputs + (kPoints * input_stride_);
    float* const patches = products + (kPoints * product_stride_);
    float* const taps = patches + (kTilePixels * patch_stride());
    TileSet unsafe;
    for (std::int64_t i = 0; i < count; ++i) {
      const auto pixels = inputs_of(launch, first_tile + i);
      loops_.transform_inputs(pixels, depth, inputs + (i * depth), input_stride_);
      unsafe[i] = is_unsafe_tile(loops_, pixels, tiles_.inside(first_tile + i), depth,
                                 inputs + (i * depth), input_stride_);
    }

    const std::int64_t end = std::min(form_.outputs, first_filter + slice_filters_);
    for (std::int64_t chunk = first_filter; chunk < end; chunk += kChunkFilters) {
      const TileSet direct = form_.is_direct(packed, chunk) ? ~TileSet() : unsafe;
      if (std::cmp_less(direct.count(), count))
        multiply_points(inputs, count, packed, chunk, products);
      for (std::int64_t i = 0; i < count; ++i) {
        if (direct[i]) continue;
        write_outputs(launch, first_tile + i, chunk, loops_.restore_outputs,
                      products + (i * kChunkFilters), product_stride_);
      }
      if (direct.none()) continue;
      form_.unpack_taps(packed, chunk, taps);
      for (std::int64_t i = 0; i < count; ++i) {
        if (!direct[i]) continue;
        sum_directly(inputs_of(launch, first_tile + i), taps, chunk, patches, products);
        write_outputs(launch, first_tile + i, chunk, loops_.finish_outputs, products,
                      kChunkFilters);
      }
    }
  }

  void multiply_points(const float* inputs, std::int64_t tile_count, const float* packed,
                       std::int64_t chunk, float* products) const {
    const std::int64_t depth = form_.inputs;
    const std::int64_t filter_stride = form_.point_stride(chunk);
    const std::int64_t width = form_.chunk_width(chunk);
    for (std::int64_t point = 0; point < kPoints; ++point) {
      const float* const own = packed + form_.chunk_start(chunk) + (point * filter_stride);
      gemm_.multiply({{inputs + (point * input_stride_), depth, 1},
                      {own, form_.panel_width, form_.panel_width * depth},
                      {products + (point * product_stride_), kChunkFilters},
                      tile_count,
                      width,
                      depth,
                      own + filter_stride,
                      width * depth});
    }
  }

  void sum_directly(const Pixels<const float, kTileInputs>& pixels, const float* taps,
                    std::int64_t chunk, float* patches, float* sums) const {
    for (int output = 0; output < kTilePixels; ++output) {
      for (int tap = 0; tap < 9; ++tap) {
        std::copy_n(pixels[input_under(output, tap)], form_.inputs,
                    patches + (output * patch_stride()) + (tap * form_.inputs));
      }
    }
    const std::int64_t depth = 9 * form_.inputs;
    gemm_.multiply({{patches, patch_stride(), 1},
                    {taps, form_.panel_width, form_.panel_width * depth},
                    {sums, kChunkFilters},
                    kTilePixels,
                    form_.chunk_width(chunk),
                    depth});
  }

  void write_outputs(const Launch& launch, std::int64_t tile, std::int64_t chunk,
                     decltype(WinogradLoops::restore_outputs) write, const float* source,
                     std::int64_t source_stride) const {
    float* const output = floats(launch.outputs[0]);
    const TileEpilogue epilogue = {
        .pixels = tiles_.outputs<float>(tile, output + chunk, nullptr),
        .bias = epilogue_.bias ? floats(launch.inputs[2]) + chunk : nullptr,
        .residual_offset = floats(launch.inputs.back()) - output,
        .has_residual = epilogue_.residual,
        .activation = epilogue_.activation};
    const std::int64_t channels = std::min(kChunkFilters, form_.outputs - chunk);
    write(source, source_stride, channels, epilogue);
    if (epilogue.activation.kind != ir::Activation::Kind::kGelu) return;
    for (float* const pixel : epilogue.pixels) {
      if (pixel != nullptr) gemm_.activate(epilogue.activation, pixel, channels);
    }
  }

  const WinogradLoops& loops_ = winograd_loops();
  const GemmLoops& gemm_ = gemm_loops();
  Tiles tiles_;
  FilterLayout form_;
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

// The filters' transform pays only over enough tiles. Tiles that hang
// over the edge waste their share.
bool is_profitable(const Tiles& tiles, const Shape& output, bool keeps_weights) {
  const std::int64_t pixels = output.size() / output[1];
  return tiles.count() >= (keeps_weights ? 12 : 32) &&
         2 * pixels >= tiles.count() * kTileOutputs * kTileOutputs;
}

}  // namespace

bool suits_winograd(const ir::Conv& p, std::int64_t channels) {
  const Shape ones = {1, 1};
  return p.window.size == Shape{3, 3} && p.window.stride == ones && p.window.dilation == ones &&
         p.groups == 1 && is_switched_on() && channels >= 16;
}

KernelPointer winograd_kernel(const ir::Conv& p, const KernelRequest& request) {
  const ir::Window& window = p.window;
  const Shape& weights =
      (p.role == Role::kWeightGradient ? request.outputs[0] : request.inputs[1]).shape();
  if (!suits_winograd(p, std::min(weights[0], weights[1]))) return nullptr;
  const bool is_transposed = p.role == Role::kDataGradient;
  const auto pad = [&](int axis) {
    return is_transposed ? 2 - window.pad_begin[axis] : window.pad_begin[axis];
  };
  const Shape& output =
      (p.role == Role::kWeightGradient ? request.inputs[1] : request.outputs[0]).shape();
  Tiles tiles(request.inputs[0].shape(), output, pad(0), pad(1));
  if (!is_profitable(tiles, output, request.keeps_weights)) return nullptr;
  if (p.role == Role::kWeightGradient) return winograd_weight_kernel(std::move(tiles));
  return std::make_shared<WinogradKernel>(std::move(tiles), p.epilogue, is_transposed);
}

}  // namespace emmex::backend::cpu
