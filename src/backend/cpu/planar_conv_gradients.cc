// The gradients of channels-first convolutions, of any geometry and dtype.

#include "backend/cpu/loops.h"
#include "backend/cpu/planar_conv.h"

namespace emmex::backend::cpu {
namespace {

// The rows of the im2col matrix that exist at a time.
constexpr std::int64_t kPieceRows = 2 * kStripRows;

// A GEMM makes the gradient of the im2col matrix, and col2im adds that to padded planes. A job is a
// chunk of the channels of one image.
template <class T>
class PlanarDataGradientKernel final : public PlanarKernel<T> {
 public:
  PlanarDataGradientKernel(const ConvSizes& sizes, const ir::Epilogue& epilogue)
      : PlanarKernel<T>(
            sizes, epilogue,
            sizes.chunk_channels(divided_up(sizes.threads(), sizes.items * sizes.groups)), true),
        block_columns_(this->fitting_columns(sizes.filters)),
        row_stride_(uneven_stride(block_columns_)) {
    this->block_size_ = (sizes.filters * block_columns_) + (kPieceRows * row_stride_);
  }

  void launch(const Launch& launch) const override {
    const ConvSizes& s = this->sizes_;
    const std::int64_t chunks = divided_up(s.channels, this->chunk_channels_);
    const auto run = [&](std::int64_t job, PaddedBand<T>& padded, T* block) {
      const std::int64_t image = job / chunks;
      const std::int64_t skipped = job % chunks * this->chunk_channels_;
      const std::int64_t channels = std::min(this->chunk_channels_, s.channels - skipped);
      const std::int64_t first_channel = (image % s.groups * s.channels) + skipped;
      const StridedMatrix<T> weights = {this->cells_of(launch.inputs[1]), s.filters};
      const StridedMatrix<T> gradients = {this->cells_of(launch.inputs[0]), this->result_size_};
      T* const images = this->cells_of(launch.outputs[0]) +
                        (((image * s.channels) + skipped) * this->image_size_);
      std::fill_n(images, channels * this->image_size_, T());
      for (std::int64_t band = 0; band < this->planes_.band_count(); ++band) {
        padded.clear(band);
        spread(weights.from(first_channel * s.taps, 0), channels * s.taps,
               gradients.from(image * s.filters, this->planes_.first_position(band)),
               this->planes_.position_count(band), padded.data(), block);
        padded.add_to(images, this->image_size_, channels);
      }
      for (std::int64_t i = 0; i < channels; ++i)
        this->finish(launch, first_channel + i, images + (i * this->image_size_),
                     this->image_size_);
    };
    this->for_each_job(s.items * s.groups * chunks, launch.scratch, run);
  }

  std::optional<Packing> packing(int input) const override {
    if (input != 1) return std::nullopt;
    return transposed_weights(this->sizes_, false, sizeof(T));
  }

 private:
  void spread(StridedMatrix<T> weights, std::int64_t rows, StridedMatrix<T> gradients,
              std::int64_t positions, T* padded, T* panels) const {
    const std::int64_t filters = this->sizes_.filters;
    T* const piece = panels + (filters * block_columns_);
    for (std::int64_t column = 0; column < positions; column += block_columns_) {
      const std::int64_t columns = std::min(block_columns_, positions - column);
      this->gemm_.pack(gradients.from(0, column), filters, columns, panels);
      const Patches all = this->planes_.patches(0, rows, column, column + columns);
      for (std::int64_t row = 0; row < rows; row += kPieceRows) {
        Patches some = all;
        some.taps = all.taps.subspan(row, std::min(kPieceRows, rows - row));
        this->gemm_.multiply(weights.from(row, 0), panels,
                             {piece, row_stride_, std::ssize(some.taps),
                              rounded_up(columns, this->gemm_.panel_width), filters},
                             false);
        this->loops_.scatter_rows(some, {piece, row_stride_}, padded);
      }
    }
  }

  std::int64_t block_columns_;
  std::int64_t row_stride_;
};

// The im2col matrix times the transposed gradient, which gives each group's weights transposed. A
// job is a chunk of one group's channels, over a part of the batch's bands. Parts have separate
// sums.
template <class T>
class PlanarWeightGradientKernel final : public PlanarKernel<T> {
 public:
  explicit PlanarWeightGradientKernel(const ConvSizes& sizes)
      : PlanarKernel<T>(sizes, {}, sizes.chunk_channels(1), !sizes.is_direct()),
        chunks_(divided_up(sizes.channels, this->chunk_channels_)),
        padded_filters_(sizes.is_direct() ? sizes.filters
                                          : rounded_up(sizes.filters, this->gemm_.panel_width / 2)),
        block_positions_(
            std::clamp<std::int64_t>(2 * this->fitting_columns(padded_filters_), 128, 384)),
        row_stride_(uneven_stride(block_positions_ + kMostLanes)),
        panels_size_(block_positions_ * rounded_up(sizes.filters, this->gemm_.panel_width)),
        part_size_(sizes.groups * sizes.depth() * padded_filters_) {
    const std::int64_t bands = sizes.items * this->planes_.band_count();
    const auto jobs = [&] { return parts_ * sizes.groups * chunks_; };
    while (parts_ < bands && jobs() % this->threads_ != 0 && jobs() < 4L * this->threads_) ++parts_;
    if (!sizes.is_direct()) this->block_size_ = panels_size_ + (kPieceRows * row_stride_);
  }

  void launch(const Launch& launch) const override {
    const ConvSizes& s = this->sizes_;
    T* const sums = this->cells_of(launch.scratch + PlanarKernel<T>::scratch_bytes());
    this->for_each_job(parts_ * s.groups * chunks_, launch.scratch,
                       [&](std::int64_t job, PaddedBand<T>& padded, T* block) {
                         run(launch, job, padded, block, sums);
                       });
    // Both layouts have each chunk's sums together.
    parallel_ranges(s.groups * chunks_,
                    divided_up(kGrain, parts_ * part_size_ / (s.groups * chunks_)),
                    [&](std::int64_t begin, std::int64_t end) {
                      for (; begin < end; ++begin)
                        store(chunk_of(begin), sums, this->cells_of(launch.outputs[0]));
                    });
  }

  std::size_t scratch_bytes() const override {
    return PlanarKernel<T>::scratch_bytes() + (parts_ * part_size_ * sizeof(T));
  }

 private:
  struct Chunk {
    std::int64_t group;
    std::int64_t first_channel;
    std::int64_t channels;
    std::int64_t rows;
    /// Of its sums in a part.
    std::int64_t offset;
  };

  Chunk chunk_of(std::int64_t number) const {
    const ConvSizes& s = this->sizes_;
    const std::int64_t group = number / chunks_;
    const std::int64_t first = number % chunks_ * this->chunk_channels_;
    const std::int64_t channels = std::min(this->chunk_channels_, s.channels - first);
    return {group, first, channels, channels * s.taps,
            ((group * s.channels) + first) * s.taps * padded_filters_};
  }

  void run(const Launch& launch, std::int64_t job, PaddedBand<T>& padded, T* block, T* sums) const {
    const ConvSizes& s = this->sizes_;
    const Chunk chunk = chunk_of(job / parts_);
    const std::int64_t part = job % parts_;
    const std::int64_t bands = s.items * this->planes_.band_count();
    sums += (part * part_size_) + chunk.offset;
    std::fill_n(sums, chunk.rows * padded_filters_, T());
    for (std::int64_t i = bands * part / parts_; i < bands * (part + 1) / parts_; ++i) {
      const std::int64_t band = i % this->planes_.band_count();
      const std::int64_t image = (i / this->planes_.band_count() * s.groups) + chunk.group;
      const std::int64_t first = this->planes_.first_position(band);
      const std::int64_t positions = this->planes_.position_count(band);
      const T* const images = this->cells_of(launch.inputs[0]) +
                              (((image * s.channels) + chunk.first_channel) * this->image_size_);
      const T* const gradients =
          this->cells_of(launch.inputs[1]) + (image * s.filters * this->result_size_) + first;
      if (!s.is_pointwise) padded.load(band, images, this->image_size_, chunk.channels);
      if (!s.is_direct()) {
        accumulate(s.is_pointwise ? images + first : padded.data(), chunk.rows, gradients,
                   positions, block, sums);
        continue;
      }
      const Patches patches = this->planes_.patches(0, chunk.rows, 0, positions);
      for (std::int64_t filter = 0; filter < s.filters; ++filter) {
        this->loops_.correlate(patches, padded.data(), gradients + (filter * this->result_size_),
                               sums + (filter * chunk.rows));
      }
    }
  }

  void accumulate(const T* source, std::int64_t rows, const T* gradients, std::int64_t positions,
                  T* panels, T* sums) const {
    T* const piece = panels + panels_size_;
    const std::int64_t step = rounded_up(
        divided_up(positions, divided_up(positions, block_positions_)), this->gemm_.panel_width);
    for (std::int64_t first = 0; first < positions; first += step) {
      const std::int64_t count = std::min(step, positions - first);
      this->gemm_.pack({gradients + first, 1, this->result_size_}, count, this->sizes_.filters,
                       panels);
      if (this->sizes_.is_pointwise) {
        this->gemm_.multiply({source + first, this->image_size_}, panels,
                             {sums, padded_filters_, rows, padded_filters_, count}, true);
        continue;
      }
      const Patches all = this->planes_.patches(0, rows, first, first + count);
      for (std::int64_t row = 0; row < rows; row += kPieceRows) {
        Patches some = all;
        some.taps = all.taps.subspan(row, std::min(kPieceRows, rows - row));
        this->loops_.gather_rows(some, source, piece, row_stride_);
        this->gemm_.multiply({piece, row_stride_}, panels,
                             {sums + (row * padded_filters_), padded_filters_,
                              std::ssize(some.taps), padded_filters_, count},
                             true);
      }
    }
  }

  void store(const Chunk& chunk, T* sums, T* weights) const {
    constexpr std::int64_t kBytes = sizeof(T);
    const ConvSizes& s = this->sizes_;
    sums += chunk.offset;
    for (std::int64_t part = 1; part < parts_; ++part)
      this->loops_.add(sums, chunk.rows * padded_filters_, T(), sums + (part * part_size_));
    weights += (chunk.group * s.filters * s.depth()) + (chunk.first_channel * s.taps);
    auto* const source = reinterpret_cast<std::byte*>(sums);
    copy_block(s.is_direct() ? Block{source, chunk.rows * kBytes, kBytes}
                             : Block{source, kBytes, padded_filters_ * kBytes},
               {reinterpret_cast<std::byte*>(weights), s.depth() * kBytes, kBytes}, s.filters,
               chunk.rows, kBytes);
  }

  std::int64_t chunks_;
  std::int64_t padded_filters_;
  std::int64_t block_positions_;
  std::int64_t row_stride_;
  std::int64_t panels_size_;
  std::int64_t part_size_;
  std::int64_t parts_ = 1;
};

}  // namespace

KernelPointer planar_data_gradient_kernel(const ConvSizes& sizes, const ir::Epilogue& epilogue,
                                          DType dtype) {
  return with_computed_type(dtype, [&]<class T>(T) -> KernelPointer {
    return std::make_shared<PlanarDataGradientKernel<T>>(sizes, epilogue);
  });
}

KernelPointer planar_weight_gradient_kernel(const ConvSizes& sizes, DType dtype) {
  return with_computed_type(dtype, [&]<class T>(T) -> KernelPointer {
    return std::make_shared<PlanarWeightGradientKernel<T>>(sizes);
  });
}

}  // namespace emmex::backend::cpu
