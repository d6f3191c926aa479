// Channels-first convolutions of any geometry and dtype: the weights times the im2col matrix, or
// for a few filters a direct sum along the lines.

#include "backend/cpu/planar_conv.h"

#include "backend/cpu/loops.h"
#include "base/error.h"

namespace emmex::backend::cpu {
namespace {

using Role = ir::Conv::Role;

class TransposeWeightsKernel final : public Kernel {
 public:
  TransposeWeightsKernel(ConvSizes sizes, bool flips, std::int64_t element_bytes)
      : sizes_(std::move(sizes)), flips_(flips), bytes_(element_bytes) {}

  void launch(const Launch& launch) const override {
    const std::int64_t tap_bytes = sizes_.taps * bytes_;
    const std::int64_t filter_bytes = sizes_.channels * tap_bytes;
    const std::int64_t group_bytes = sizes_.filters * filter_bytes;
    for (std::int64_t group = 0; group < sizes_.groups; ++group) {
      const auto transpose = [&](std::int64_t begin, std::int64_t end) {
        std::byte* const source = launch.inputs[0] + (group * group_bytes);
        std::byte* const target = launch.outputs[0] + (group * group_bytes);
        if (!flips_ || sizes_.taps == 1) {
          return copy_block(
              {source + (begin * tap_bytes), bytes_, filter_bytes},
              {target + (begin * sizes_.filters * tap_bytes), sizes_.filters * bytes_, bytes_},
              (end - begin) * sizes_.taps, sizes_.filters, bytes_);
        }
        for (std::int64_t channel = begin; channel < end; ++channel) {
          copy_block({source + ((channel + 1) * tap_bytes) - bytes_, filter_bytes, -bytes_},
                     {target + (channel * sizes_.filters * tap_bytes), tap_bytes, bytes_},
                     sizes_.filters, sizes_.taps, bytes_);
        }
      };
      parallel_ranges(sizes_.channels, divided_up(kGrain, sizes_.filters * sizes_.taps), transpose);
    }
  }

 private:
  ConvSizes sizes_;
  bool flips_;
  std::int64_t bytes_;
};

// A job is some filters of one group, over one band of one image.
template <class T>
class PlanarForwardKernel final : public PlanarKernel<T> {
 public:
  PlanarForwardKernel(const ConvSizes& sizes, const ir::Epilogue& epilogue,
                      std::optional<Packing> weights)
      : PlanarKernel<T>(sizes, epilogue, sizes.channels, !sizes.is_direct(),
                        divided_up(sizes.threads(), sizes.items * sizes.groups)),
        weights_(std::move(weights)),
        chunk_depth_(divided_up(sizes.depth(), divided_up(sizes.depth(), kMostChunkDepth))),
        block_columns_(this->fitting_columns(chunk_depth_)),
        pieces_(sizes.items * sizes.groups * this->planes_.band_count()),
        part_filters_(rounded_up(divided_up(sizes.filters, divided_up(this->threads_, pieces_)),
                                 kStripRows)) {
    if (!sizes.is_direct()) this->block_size_ = chunk_depth_ * block_columns_;
  }

  void launch(const Launch& launch) const override {
    const ConvSizes& s = this->sizes_;
    const std::int64_t parts = divided_up(s.filters, part_filters_);
    const std::int64_t bands = this->planes_.band_count();
    this->for_each_job(
        pieces_ * parts, launch.scratch, [&](std::int64_t job, PaddedBand<T>& padded, T* block) {
          const std::int64_t image = job / parts / bands;
          const std::int64_t band = job / parts % bands;
          const std::int64_t skipped = job % parts * part_filters_;
          const Job work = {
              .launch = launch,
              .images = this->cells_of(launch.inputs[0]) + (image * s.channels * this->image_size_),
              .first_filter = (image % s.groups * s.filters) + skipped,
              .band = band,
              .result = {this->cells_of(launch.outputs[0]) +
                             (((image * s.filters) + skipped) * this->result_size_) +
                             this->planes_.first_position(band),
                         this->result_size_, std::min(part_filters_, s.filters - skipped),
                         this->planes_.position_count(band), s.depth()}};
          if (!s.is_pointwise) padded.load(band, work.images, this->image_size_, s.channels);
          if (s.is_direct()) return convolve(work, padded.data());
          multiply(work, padded.data(), block);
        });
  }

  std::optional<Packing> packing(int input) const override {
    return input == 1 ? weights_ : std::nullopt;
  }

 private:
  static constexpr std::int64_t kMostChunkDepth = 1280 / sizeof(T);

  struct Job {
    const Launch& launch;
    const T* images;
    std::int64_t first_filter;
    std::int64_t band;
    Product<T> result;

    StridedMatrix<T> weights() const {
      return {reinterpret_cast<T*>(launch.inputs[1]) + (first_filter * result.depth), result.depth};
    }
  };

  void convolve(const Job& job, const T* padded) const {
    const Patches patches = this->planes_.patches(0, job.result.depth, 0, job.result.columns);
    const std::optional<Slab> slab = this->planes_.slab(job.band);
    for (std::int64_t row = 0; row < job.result.rows; ++row) {
      const T* const weights = job.weights().from(row, 0).data;
      T* const results = job.result.data + (row * job.result.row_stride);
      if (!slab) this->loops_.convolve(patches, padded, weights, results);
      for (std::int64_t first = 0; slab && first < patches.end;
           first += slab->lines * slab->width) {
        const Segment& start = this->planes_.patches(0, 0, first, patches.end).segments[0];
        this->loops_.convolve_slab(*slab, patches.taps, padded + start.offset, weights,
                                   results + first);
      }
      this->finish(job.launch, job.first_filter + row, results, job.result.columns);
    }
  }

  void multiply(const Job& job, const T* padded, T* panels) const {
    const StridedMatrix<T> images = {job.images + this->planes_.first_position(job.band),
                                     this->image_size_};
    for (std::int64_t column = 0; column < job.result.columns; column += block_columns_) {
      Product<T> block = job.result;
      block.data += column;
      block.columns = std::min(block_columns_, job.result.columns - column);
      for (std::int64_t k = 0; k < job.result.depth; k += chunk_depth_) {
        block.depth = std::min(chunk_depth_, job.result.depth - k);
        if (this->sizes_.is_pointwise) {
          this->gemm_.pack(images.from(k, column), block.depth, block.columns, panels);
        } else {
          this->loops_.gather_panels(
              this->planes_.patches(k, block.depth, column, column + block.columns), padded,
              panels);
        }
        this->gemm_.multiply(job.weights().from(0, k), panels, block, k > 0);
      }
      for (std::int64_t row = 0; row < block.rows; ++row)
        this->finish(job.launch, job.first_filter + row, block.data + (row * block.row_stride),
                     block.columns);
    }
  }

  std::optional<Packing> weights_;
  std::int64_t chunk_depth_;
  std::int64_t block_columns_;
  std::int64_t pieces_;
  std::int64_t part_filters_;
};

// As a forward convolution, the data gradient needs no col2im, whose cost only many filters repay.
// But it takes every tap at every pixel of the data, which may have far more of them than the
// result.
bool is_gradient_a_convolution(const ConvSizes& sizes) {
  const bool has_few_filters =
      sizes.filters < (sizes.channels <= kMostDirectFilters ? 16 : sizes.channels);
  return sizes.window.stride.size() == 1 && sizes.image.size() <= 2 * sizes.positions.size() &&
         (sizes.is_pointwise || has_few_filters);
}

}  // namespace

ConvSizes::ConvSizes(const ir::Conv& p, const KernelRequest& request)
    : window(p.window),
      image(p.data_shape.axes(2, p.data_shape.rank())),
      items(p.data_shape[0]),
      groups(p.groups),
      channels(p.data_shape[1] / p.groups),
      taps(p.window.size.size()),
      is_pointwise(cpu::is_pointwise(p.window)) {
  const Shape& result =
      (p.role == Role::kForward ? request.outputs[0]
                                : request.inputs[p.role == Role::kDataGradient ? 0 : 1])
          .shape();
  positions = result.axes(2, result.rank());
  filters = result[1] / groups;
  if (!is_pointwise) return;
  window = {{1}, {1}, {1}, {0}, {0}};
  image = positions = {image.size()};
}

ConvSizes ConvSizes::transposed() const {
  ConvSizes other = *this;
  std::swap(other.image, other.positions);
  std::swap(other.channels, other.filters);
  for (int axis = 0; axis < window.rank(); ++axis) {
    other.window.pad_begin.set(axis, window.span(axis) - 1 - window.pad_begin[axis]);
    other.window.pad_end.set(axis, window.span(axis) - 1 - window.pad_end[axis]);
  }
  return other;
}

int ConvSizes::threads() const {
  // Multiply-adds that are worth waking another thread for.
  constexpr double kConvGrain = 1e5;
  const double work = static_cast<double>(items * groups * positions.size()) *
                      static_cast<double>(depth()) * static_cast<double>(filters + 4);
  return static_cast<int>(std::clamp<double>(work / kConvGrain, 1, thread_count()));
}

// Each chunk packs the result's gradient for itself, which takes as long as a few rows of the GEMM.
std::int64_t ConvSizes::chunk_channels(std::int64_t wanted_parts) const {
  constexpr std::int64_t kMostRows = 512;
  constexpr std::int64_t kFewestRows = 48;
  const std::int64_t most = std::clamp(divided_up(channels, wanted_parts),
                                       divided_up(kFewestRows, taps), divided_up(kMostRows, taps));
  return divided_up(channels, divided_up(channels, most));
}

Packing transposed_weights(const ConvSizes& sizes, bool flips, std::size_t element_bytes) {
  return {text("{} groups of {}x{}x{} {}", sizes.groups, sizes.filters, sizes.channels, sizes.taps,
               flips ? "flipped" : "transposed"),
          sizes.groups * sizes.filters * sizes.depth() * element_bytes,
          std::make_shared<TransposeWeightsKernel>(sizes, flips, element_bytes)};
}

KernelPointer planar_conv_kernel(const ir::Conv& p, const KernelRequest& request) {
  const ConvSizes sizes(p, request);
  const DType dtype = request.outputs[0].dtype();
  if (p.role == Role::kWeightGradient) return planar_weight_gradient_kernel(sizes, dtype);
  if (p.role == Role::kDataGradient && !is_gradient_a_convolution(sizes))
    return planar_data_gradient_kernel(sizes, p.epilogue, dtype);
  return with_computed_type(dtype, [&]<class T>(T) -> KernelPointer {
    if (p.role == Role::kForward)
      return std::make_shared<PlanarForwardKernel<T>>(sizes, p.epilogue, std::nullopt);
    return std::make_shared<PlanarForwardKernel<T>>(sizes.transposed(), p.epilogue,
                                                    transposed_weights(sizes, true, sizeof(T)));
  });
}

}  // namespace emmex::backend::cpu
