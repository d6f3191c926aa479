#include "backend/cpu/low_precision_im2col.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "backend/cpu/gemm_loops.h"
#include "backend/cpu/low_precision_loops.h"
#include "base/error.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

// The microkernel needs unsigned data, so int8 gets this offset, and the initial sums cancel it.
constexpr int kSignedOffset = 128;

template <class T>
void copy_strided(const std::byte* source, std::int64_t source_step, std::byte* target,
                  std::int64_t target_step, std::int64_t count, T flipped_bits) {
  const auto* const from = reinterpret_cast<const T*>(source);
  auto* const to = reinterpret_cast<T*>(target);
#pragma GCC unroll 4
  for (std::int64_t i = 0; i < count; ++i)
    to[i * target_step] = from[i * source_step] ^ flipped_bits;
}

// The steps count elements.
void copy_elements(std::int64_t element_bytes, const std::byte* source, std::int64_t source_step,
                   std::byte* target, std::int64_t target_step, std::int64_t count,
                   std::uint8_t offset = 0) {
  if (source_step == 1 && target_step == 1 && offset == 0) {
    std::memcpy(target, source, count * element_bytes);
  } else if (element_bytes == 1) {
    copy_strided(source, source_step, target, target_step, count, offset);
  } else {
    copy_strided(source, source_step, target, target_step, count, std::uint16_t{0});
  }
}

}  // namespace

class LowPrecisionIm2col::Packer final : public Kernel {
 public:
  Packer(LowPrecisionIm2col patches, Layout weights, std::int64_t width)
      : im2col_(std::move(patches)), weights_(std::move(weights)), width_(width) {}

  void launch(const Launch& launch) const override {
    const std::int64_t panel_bytes = im2col_.panel_bytes(width_);
    const std::int64_t filters = weights_.shape()[0];
    const auto pack = [&](std::int64_t begin, std::int64_t end) {
      std::vector<std::byte> quads(panel_bytes / width_);
      for (std::int64_t filter = begin * width_; filter < end * width_; ++filter) {
        if (filter < filters) line_up(launch.inputs[0], filter, quads);
        if (filter == filters) std::ranges::fill(quads, std::byte{0});
        std::byte* const column =
            launch.outputs[0] + (filter / width_ * panel_bytes) + (filter % width_ * kQuadBytes);
        for (std::int64_t at = 0; at < std::ssize(quads); at += kQuadBytes)
          std::memcpy(column + (at * width_), quads.data() + at, kQuadBytes);
      }
    };
    parallel_ranges(divided_up(filters, width_), divided_up(kGrain, panel_bytes), pack);
  }

 private:
  // Writes the filter's initial sum, and then its weights in the order of a patch.
  void line_up(const std::byte* weights, std::int64_t filter, std::vector<std::byte>& quads) const {
    const LowPrecisionIm2col& p = im2col_;
    const Shape& strides = weights_.strides;
    for (std::int64_t tap = 0; tap < p.down_.taps * p.across_.taps; ++tap) {
      const std::int64_t first = (filter * strides[0]) + (tap / p.across_.taps * strides[2]) +
                                 (tap % p.across_.taps * strides.back());
      const std::int64_t place =
          kQuadBytes + (tap / p.run_taps_ * p.run_bytes_) + (tap % p.run_taps_ * p.pixel_bytes_);
      copy_elements(p.element_bytes_, weights + (first * p.element_bytes_), strides[1],
                    quads.data() + place, 1, weights_.shape()[1]);
    }
    if (p.images_.dtype() != DType::kInt8) return;
    const auto* const numbers = reinterpret_cast<const std::int8_t*>(quads.data());
    const auto start = static_cast<std::int32_t>(
        -kSignedOffset *
        std::accumulate(numbers + kQuadBytes, numbers + quads.size(), std::int64_t{0}));
    std::memcpy(quads.data(), &start, kQuadBytes);
  }

  LowPrecisionIm2col im2col_;
  Layout weights_;
  std::int64_t width_;
};

// A window of one axis goes down lines of one pixel, so that no line is long.
LowPrecisionIm2col::LowPrecisionIm2col(const ir::Window& window, const Layout& images)
    : images_(images),
      element_bytes_(static_cast<std::int64_t>(size_of(images.dtype()))),
      pixel_bytes_(images.shape()[1] * element_bytes_),
      is_dense_(images.is_dense_in(channels_last(images.rank()))) {
  const auto axis_of = [&](int axis) {
    const std::int64_t dimension = images.shape()[axis + 2];
    const std::int64_t padding = window.pad_begin[axis] + window.pad_end[axis];
    is_staged_ = is_staged_ || padding > 0;
    return Axis{dimension,
                dimension + padding,
                window.positions(axis, dimension).pinned(),
                window.size[axis],
                window.stride[axis],
                window.dilation[axis],
                window.pad_begin[axis]};
  };
  down_ = axis_of(0);
  if (window.rank() == 2) across_ = axis_of(1);
  is_staged_ =
      is_staged_ || !is_dense_ || images.dtype() == DType::kInt8 || pixel_bytes_ % kQuadBytes != 0;
  // A run of bytes may overlap the next pixel, which zero weights cancel. A bfloat16 there may be
  // infinite, so those pixels are padded.
  if (element_bytes_ > 1) pixel_bytes_ = rounded_up(pixel_bytes_, kQuadBytes);
  line_bytes_ = across_.padded_dimension * pixel_bytes_;
  if (across_.dilation == 1) run_taps_ = across_.taps;
  run_bytes_ = rounded_up(run_taps_ * pixel_bytes_, kQuadBytes);
  for (std::int64_t tap = 0; tap < down_.taps * across_.taps; tap += run_taps_) {
    runs_.push_back((tap / across_.taps * down_.dilation * line_bytes_) +
                    (tap % across_.taps * across_.dilation * pixel_bytes_));
  }
}

std::int64_t LowPrecisionIm2col::fresh_bytes() const {
  return pixel_bytes_ * std::min(down_.stride, down_.taps) * std::min(across_.stride, across_.taps);
}

std::int64_t LowPrecisionIm2col::top_line_of(std::int64_t pixel) const {
  const std::int64_t line = pixel / across_.positions;
  return (line / down_.positions * down_.padded_dimension) +
         (line % down_.positions * down_.stride);
}

std::int64_t LowPrecisionIm2col::end_line_of(std::int64_t pixel) const {
  return top_line_of(pixel) + ((down_.taps - 1) * down_.dilation) + 1;
}

std::int64_t LowPrecisionIm2col::staged_bytes(std::int64_t first, std::int64_t end) const {
  return is_staged_ ? ((end_line_of(end - 1) - top_line_of(first)) * line_bytes_) + kQuadBytes : 0;
}

void LowPrecisionIm2col::stage_line(const std::byte* images, std::int64_t line,
                                    std::byte* target) const {
  const std::uint8_t zero = images_.dtype() == DType::kInt8 ? kSignedOffset : 0;
  const std::int64_t y = (line % down_.padded_dimension) - down_.pad;
  const std::int64_t channels = images_.shape()[1];
  const bool is_inside = y >= 0 && y < down_.dimension;
  const bool is_one_piece = is_inside && is_dense_ && pixel_bytes_ == channels * element_bytes_;
  const std::int64_t before = across_.pad * pixel_bytes_;
  const std::int64_t after = before + (is_one_piece ? across_.dimension * pixel_bytes_ : 0);
  std::memset(target, zero, before);
  std::memset(target + after, zero, line_bytes_ - after);
  if (!is_inside) return;
  const Shape& strides = images_.strides;
  images += ((line / down_.padded_dimension * strides[0]) + (y * strides[2])) * element_bytes_;
  target += before;
  if (is_one_piece)
    return copy_elements(element_bytes_, images, 1, target, 1, across_.dimension * channels, zero);
  for (std::int64_t channel = 0; channel < channels; ++channel) {
    copy_elements(element_bytes_, images + (channel * strides[1] * element_bytes_), strides.back(),
                  target + (channel * element_bytes_), pixel_bytes_ / element_bytes_,
                  across_.dimension, zero);
  }
}

const std::byte* LowPrecisionIm2col::prepare(const std::byte* images, std::int64_t first,
                                             std::int64_t end, std::int64_t* offsets,
                                             std::byte* scratch) const {
  const std::int64_t top = top_line_of(first);
  for (std::int64_t pixel = first; pixel < end;) {
    const std::int64_t start = (top_line_of(pixel) - top) * line_bytes_;
    for (std::int64_t x = pixel % across_.positions; x < across_.positions && pixel < end;
         ++x, ++pixel)
      *offsets++ = start + (x * across_.stride * pixel_bytes_);
  }
  if (!is_staged_) return images + (top * line_bytes_);
  for (std::int64_t line = top, last = end_line_of(end - 1); line < last; ++line)
    stage_line(images, line, scratch + ((line - top) * line_bytes_));
  return scratch;
}

std::int64_t LowPrecisionIm2col::panel_bytes(std::int64_t panel_width) const {
  return panel_width * (kQuadBytes + (std::ssize(runs_) * run_bytes_));
}

Packing LowPrecisionIm2col::packing_of(const Layout& weights, std::int64_t panel_width) const {
  const std::int64_t panels = divided_up(weights.shape()[0], panel_width);
  return {text("quads {} in runs of {} for {}", panel_width, run_taps_, images_.dtype()),
          static_cast<std::size_t>(panels * panel_bytes(panel_width)),
          std::make_shared<Packer>(*this, weights, panel_width)};
}

}  // namespace emmex::backend::cpu
