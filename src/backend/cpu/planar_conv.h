#pragma once

// What the kernels of channels-first convolutions share.

#include <algorithm>

#include "backend/cpu/gemm_loops.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/planes.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"

namespace emmex::backend::cpu {

/// With at most this many filters in a group, im2col would take longer than the GEMM saves.
inline constexpr std::int64_t kMostDirectFilters = 4;

/// The sizes of a convolution, with the channels and the filters of one group.
struct ConvSizes {
  ConvSizes(const ir::Conv& p, const KernelRequest& request);

  /// The forward convolution that is the data gradient, once its weights are flipped. For stride 1.
  ConvSizes transposed() const;
  std::int64_t depth() const { return channels * taps; }
  bool is_direct() const { return filters <= kMostDirectFilters && !is_pointwise; }
  /// How many threads the work is worth.
  int threads() const;
  /// How many channels to take at a time, so that they make at least that many parts if they can.
  std::int64_t chunk_channels(std::int64_t wanted_parts) const;

  ir::Window window;
  Shape image;
  Shape positions;
  std::int64_t items;
  std::int64_t groups;
  std::int64_t channels;
  std::int64_t filters;
  std::int64_t taps;
  /// Whether the images are their own im2col matrices.
  bool is_pointwise;
};

/// Packs each group's (filters, channels, taps) as (channels, taps, filters), or with `flips` as
/// (channels, filters, reversed taps).
Packing transposed_weights(const ConvSizes& sizes, bool flips, std::size_t element_bytes);

/// One task's padded planes, in its scratch.
template <class T>
class PaddedBand {
 public:
  PaddedBand(const Planes& planes, T* cells, std::int64_t channels)
      : planes_(planes), cells_(cells), size_(channels * planes.plane_size()) {}

  T* data() const { return cells_; }

  void load(std::int64_t band, const T* images, std::int64_t image_size, std::int64_t channels) {
    // The same band overwrites the same places.
    if (band != band_) clear(band);
    for (std::int64_t i = 0; i < channels; ++i)
      loops_.pad(rectangles_, images + (i * image_size), cells_ + (i * planes_.plane_size()));
  }

  void clear(std::int64_t band) {
    if (band != band_) rectangles_ = planes_.rectangles(band);
    band_ = band;
    std::fill_n(cells_, size_, T());
  }

  void add_to(T* images, std::int64_t image_size, std::int64_t channels) const {
    for (std::int64_t i = 0; i < channels; ++i)
      loops_.add_unpadded(rectangles_, cells_ + (i * planes_.plane_size()),
                          images + (i * image_size));
  }

 private:
  const PlanarLoops<T>& loops_ = std::get<PlanarLoops<T>>(planar_loops());
  const Planes& planes_;
  T* cells_;
  std::int64_t size_;
  std::int64_t band_ = -1;
  std::vector<Rectangle> rectangles_;
};

/// A kernel whose tasks each take a range of jobs, with padded planes and a block of scratch.
template <class T>
class PlanarKernel : public Kernel {
 public:
  std::size_t scratch_bytes() const override { return threads_ * task_size() * sizeof(T); }
  std::size_t own_bytes() const override { return Kernel::own_bytes() + planes_.own_bytes(); }

 protected:
  PlanarKernel(const ConvSizes& sizes, const ir::Epilogue& epilogue, std::int64_t chunk_channels,
               bool has_panels, std::int64_t wanted_bands = 1)
      : sizes_(sizes),
        epilogue_(epilogue),
        threads_(sizes.threads()),
        chunk_channels_(chunk_channels),
        image_size_(sizes.image.size()),
        result_size_(sizes.positions.size()),
        planes_({sizes.window, sizes.image, sizes.positions, chunk_channels, gemm_.panel_width / 2,
                 has_panels ? gemm_.panel_width : 0, wanted_bands}) {}

  static T* cells_of(std::byte* bytes) { return reinterpret_cast<T*>(bytes); }

  void for_each_job(
      std::int64_t jobs, std::byte* scratch,
      FunctionRef<void(std::int64_t job, PaddedBand<T>& padded, T* block)> run) const {
    parallel_tasks(threads_, [&](int task) {
      T* const own = cells_of(scratch) + (task * task_size());
      PaddedBand<T> padded(planes_, own, chunk_channels_);
      for (std::int64_t job = jobs * task / threads_; job < jobs * (task + 1) / threads_; ++job)
        run(job, padded, own + padded_size());
    });
  }

  /// Applies the epilogue to a range of the output, in one channel.
  void finish(const Launch& launch, std::int64_t channel, T* values, std::int64_t count) const {
    if (epilogue_.bias || epilogue_.residual) {
      const std::int64_t offset = values - cells_of(launch.outputs[0]);
      loops_.add(values, count, epilogue_.bias ? cells_of(launch.inputs[2])[channel] : T(),
                 epilogue_.residual ? cells_of(launch.inputs.back()) + offset : nullptr);
    }
    if constexpr (std::is_same_v<T, float>) {
      if (epilogue_.activation) gemm_loops().activate(epilogue_.activation, values, count);
    }
  }

  /// As many columns as keep panels of that depth in the L2 cache.
  std::int64_t fitting_columns(std::int64_t depth) const {
    constexpr std::int64_t kBlockSize = (96 << 10) / sizeof(T);
    return std::clamp<std::int64_t>(kBlockSize / depth / gemm_.panel_width, 2, 32) *
           gemm_.panel_width;
  }

  const TypedGemmLoops<T>& gemm_ = std::get<TypedGemmLoops<T>>(typed_gemm_loops());
  const PlanarLoops<T>& loops_ = std::get<PlanarLoops<T>>(planar_loops());
  ConvSizes sizes_;
  ir::Epilogue epilogue_;
  int threads_;
  std::int64_t chunk_channels_;
  std::int64_t image_size_;
  std::int64_t result_size_;
  Planes planes_;
  /// The elements of a task's block, which the kernel sets.
  std::int64_t block_size_ = 0;

 private:
  std::int64_t padded_size() const { return chunk_channels_ * planes_.plane_size(); }
  std::int64_t task_size() const { return padded_size() + uneven_stride(block_size_ + kMostLanes); }
};

KernelPointer planar_data_gradient_kernel(const ConvSizes& sizes, const ir::Epilogue& epilogue,
                                          DType dtype);
KernelPointer planar_weight_gradient_kernel(const ConvSizes& sizes, DType dtype);

}  // namespace emmex::backend::cpu
