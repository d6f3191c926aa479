#include "backend/cpu/resampler.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "backend/cpu/kernels.h"
#include "backend/cpu/resample_loops.h"
#include "base/rounding.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

std::int64_t output_count(const ir::Taps& taps) { return std::ssize(taps.starts) - 1; }

// Copies each pixel of `size` bytes as one of kBytes, which may be more: the next overwrites that.
template <std::size_t kBytes>
void copy_pixels(const std::byte* row, std::span<const std::int64_t> offsets, std::int64_t size,
                 std::byte* target) {
  for (const std::int64_t offset : offsets) {
    std::memcpy(target, row + offset, kBytes > 0 ? kBytes : size);
    target += size;
  }
}

class Copier final : public Resampler {
 public:
  Copier(const Images& source, ir::Taps rows, ir::Taps columns)
      : source_(source),
        pixel_bytes_(source.channels * static_cast<std::int64_t>(size_of(source.dtype))),
        rows_(std::move(rows.positions)),
        offsets_(std::move(columns.positions)) {
    constexpr std::array kCopies = {copy_pixels<1>, copy_pixels<2>,  copy_pixels<4>,
                                    copy_pixels<8>, copy_pixels<16>, copy_pixels<0>};
    const std::size_t power = std::bit_width(static_cast<std::size_t>(pixel_bytes_ - 1));
    copy_ = kCopies[std::min(power, kCopies.size() - 1)];
    // The last pixel of either row has nothing after it to spill into.
    const auto is_last = [&](std::int64_t position) { return position == source.width - 1; };
    const auto first = std::find_if_not(offsets_.begin(), offsets_.end() - 1, is_last);
    const bool spills = !std::has_single_bit(static_cast<std::size_t>(pixel_bytes_));
    fast_begin_ = spills ? first - offsets_.begin() : 0;
    fast_end_ = (spills ? std::find_if(first, offsets_.end() - 1, is_last) : offsets_.end()) -
                offsets_.begin();
    for (std::int64_t& offset : offsets_) offset *= pixel_bytes_;
  }

  void run(const std::byte* source, std::byte* target) const override {
    const std::int64_t height = std::ssize(rows_);
    const std::int64_t row_bytes = std::ssize(offsets_) * pixel_bytes_;
    const auto copy_rows = [&](std::int64_t begin, std::int64_t end) {
      const std::byte* previous = nullptr;
      for (std::int64_t i = begin; i < end; ++i) {
        const std::byte* const row = source + (((i / height * source_.height) + rows_[i % height]) *
                                               source_.width * pixel_bytes_);
        std::byte* const out = target + (i * row_bytes);
        if (std::exchange(previous, row) == row) {
          std::memcpy(out, out - row_bytes, row_bytes);
          continue;
        }
        const auto copy = [&](auto function, std::int64_t first, std::int64_t last) {
          function(row, std::span(offsets_).first(last).subspan(first), pixel_bytes_,
                   out + (first * pixel_bytes_));
        };
        copy(copy_pixels<0>, 0, fast_begin_);
        copy(copy_, fast_begin_, fast_end_);
        copy(copy_pixels<0>, fast_end_, std::ssize(offsets_));
      }
    };
    parallel_ranges(source_.count * height, (8 * kGrain / row_bytes) + 1, copy_rows);
  }

 private:
  Images source_;
  std::int64_t pixel_bytes_;
  std::vector<std::int64_t> rows_;
  std::vector<std::int64_t> offsets_;
  // The pixels of a row that copy_ takes.
  std::int64_t fast_begin_;
  std::int64_t fast_end_;
  decltype(&copy_pixels<0>) copy_;
};

// Blending rows is vectorized at any width, and resampling along a row only over a pixel's
// channels. So the latter gets the fewer rows: it comes last if the height shrinks, and else first.
// Images of one channel go kPlanes at a time, as the channels of one.
template <class Real>
class Interpolator final : public Resampler {
 public:
  Interpolator(const Images& source, ir::Taps rows, ir::Taps columns)
      : source_(source),
        is_bytes_(source.dtype == DType::kUint8),
        keeps_width_(source.width == 1 && columns.weights == std::vector<double>{1} &&
                     output_count(columns) == 1),
        planes_(source.channels == 1 && source.count > 1 && !is_bytes_ ? kPlanes : 1),
        blends_first_(keeps_width_ || output_count(rows) <= source.height),
        source_row_size_(source.width * source.channels),
        target_row_size_(output_count(columns) * source.channels),
        row_weights_(rows.weights.begin(), rows.weights.end()),
        columns_{std::move(columns.starts),
                 std::move(columns.positions),
                 {columns.weights.begin(), columns.weights.end()},
                 source.channels * planes_},
        rows_(std::move(rows)) {
    for (std::int64_t& offset : columns_.offsets) offset *= columns_.channels;
    columns_.common_count = columns_.starts[1];
    for (std::int64_t x = 0; x < std::ssize(columns_.starts); ++x) {
      if (columns_.starts[x] != x * columns_.common_count) columns_.common_count = 0;
    }
    for (std::int64_t y = 0; y < output_count(rows_); ++y) {
      if (taps_of(y).empty()) continue;
      const auto [first, last] = std::ranges::minmax(taps_of(y));
      window_ = std::max(window_, last - first + 1);
    }
  }

  void run(const std::byte* source, std::byte* target) const override {
    const std::int64_t height = output_count(rows_);
    const std::int64_t row_cost = planes_ * std::max(window_ * source_row_size_, target_row_size_);
    parallel_ranges(divided_up(source_.count, planes_) * height, (2 * kGrain / row_cost) + 1,
                    [&](std::int64_t begin, std::int64_t end) {
                      Worker worker(*this, source, target);
                      for (std::int64_t i = begin; i < end; ++i)
                        worker.write_row(i / height * planes_, i % height);
                    });
  }

 private:
  std::span<const std::int64_t> taps_of(std::int64_t y) const {
    return std::span(rows_.positions)
        .subspan(rows_.starts[y], rows_.starts[y + 1] - rows_.starts[y]);
  }

  // One thread's rows of scratch.
  class Worker {
   public:
    Worker(const Interpolator& p, const std::byte* source, std::byte* target)
        : p_(p),
          source_(source),
          target_(target),
          before_((p.source_row_size_ * p.planes_) + kRowPadding),
          after_((p.target_row_size_ * p.planes_) + kRowPadding),
          slot_size_(std::ssize(p.blends_first_ ? before_ : after_)) {
      if (p.blends_first_ && p.planes_ == 1) return;
      slots_.resize(p.window_ * slot_size_);
      slot_rows_.resize(p.window_, -1);
    }

    void write_row(std::int64_t image, std::int64_t y) {
      const std::int64_t height = output_count(p_.rows_);
      const std::int64_t size = p_.target_row_size_;
      const std::int64_t offset = ((image * height) + y) * size;
      Real* const in_place =
          p_.planes_ == 1 && !p_.is_bytes_ ? reinterpret_cast<Real*>(target_) + offset : nullptr;
      const bool blends_last = !p_.blends_first_ || p_.keeps_width_;
      if (blends_last) {
        blend(image, y, size * p_.planes_, in_place != nullptr ? in_place : after_.data());
      } else {
        blend(image, y, p_.source_row_size_ * p_.planes_, before_.data());
        loops_.along_row(before_.data(), p_.columns_, after_.data());
        if (in_place != nullptr) std::copy_n(after_.data(), size, in_place);
      }
      if (p_.is_bytes_)
        loops_.round_to_bytes(after_.data(), size,
                              reinterpret_cast<std::uint8_t*>(target_) + offset);
      if (p_.planes_ > 1)
        loops_.deinterleave(
            after_.data(), size,
            planes_from(reinterpret_cast<Real*>(target_) + offset, image, height * size));
    }

   private:
    // Past the last image, that one comes again.
    template <class T>
    std::array<T*, kPlanes> planes_from(T* row, std::int64_t image, std::int64_t image_size) const {
      std::array<T*, kPlanes> rows{};
      for (std::int64_t i = 0; i < kPlanes; ++i)
        rows[i] = row + (std::min(i, p_.source_.count - 1 - image) * image_size);
      return rows;
    }

    const void* source_row(std::int64_t row) const {
      return source_ + (row * p_.source_row_size_ * (p_.is_bytes_ ? 1 : sizeof(Real)));
    }

    void load(std::int64_t image, std::int64_t row, Real* out) const {
      constexpr Real kWhole = 1;
      const void* const pixels = source_row(row);
      const std::int64_t size = p_.source_row_size_;
      if (p_.planes_ == 1) return blend_sources()({&pixels, 1}, &kWhole, size, out);
      loops_.interleave(
          planes_from(static_cast<const Real*>(pixels), image, p_.source_.height * size), size,
          out);
    }

    // The row as blending takes it. The rows of one window have different slots.
    const void* prepared_row(std::int64_t image, std::int64_t y) {
      const std::int64_t row = (image * p_.source_.height) + y;
      if (slots_.empty()) return source_row(row);
      Real* const slot = &slots_[y % p_.window_ * slot_size_];
      if (std::exchange(slot_rows_[y % p_.window_], row) == row) return slot;
      load(image, row, p_.blends_first_ ? slot : before_.data());
      if (!p_.blends_first_) loops_.along_row(before_.data(), p_.columns_, slot);
      return slot;
    }

    auto blend_sources() const { return p_.is_bytes_ ? loops_.blend_bytes : loops_.blend; }

    void blend(std::int64_t image, std::int64_t y, std::int64_t size, Real* out) {
      rows_.clear();
      for (const std::int64_t tap : p_.taps_of(y)) rows_.push_back(prepared_row(image, tap));
      (slots_.empty() ? blend_sources() : loops_.blend)(
          rows_, p_.row_weights_.data() + p_.rows_.starts[y], size, out);
    }

    const Interpolator& p_;
    const ResampleLoops<Real>& loops_ = std::get<ResampleLoops<Real>>(resample_loops());
    const std::byte* source_;
    std::byte* target_;
    // A row before and after its width changes.
    std::vector<Real> before_;
    std::vector<Real> after_;
    std::int64_t slot_size_;
    std::vector<Real> slots_;
    std::vector<std::int64_t> slot_rows_;
    std::vector<const void*> rows_;
  };

  Images source_;
  bool is_bytes_;
  bool keeps_width_;
  std::int64_t planes_;
  bool blends_first_;
  std::int64_t source_row_size_;
  std::int64_t target_row_size_;
  std::vector<Real> row_weights_;
  ColumnTaps<Real> columns_;
  ir::Taps rows_;
  // The most rows from the first that one output reads to its last.
  std::int64_t window_ = 1;
};

}  // namespace

std::unique_ptr<const Resampler> make_resampler(const Images& source, ir::Taps rows,
                                                ir::Taps columns, bool copies) {
  if (copies) return std::make_unique<Copier>(source, std::move(rows), std::move(columns));
  if (source.dtype == DType::kFloat64)
    return std::make_unique<Interpolator<double>>(source, std::move(rows), std::move(columns));
  return std::make_unique<Interpolator<float>>(source, std::move(rows), std::move(columns));
}

}  // namespace emmex::backend::cpu
