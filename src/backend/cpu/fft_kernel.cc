// The fast Fourier transform of rows: Stockham's algorithm for lengths with small prime factors,
// and Bluestein's for the others. A vector holds the same element of several rows.

#include <algorithm>
#include <bit>
#include <numbers>

#include "backend/cpu/fft_loops.h"
#include "backend/cpu/gemm_loops.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/loops.h"
#include "base/thread_pool.h"
#include "emmex/runtime.h"

namespace emmex::backend::cpu {
namespace {

// None if a prime factor is too large.
std::optional<std::vector<int>> radices_of(std::int64_t length) {
  std::vector<int> radices;
  for (const int radix : {4, 2, 3, 5, 7, 11, kLargestRadix}) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? std::optional(radices) : std::nullopt;
}

// exp(-2 pi i * numerator / denominator), exact at the quarter turns.
std::complex<double> root_of_unity(std::int64_t numerator, std::int64_t denominator) {
  constexpr std::array<std::complex<double>, 4> kQuarters = {{{1, 0}, {0, -1}, {-1, 0}, {0, 1}}};
  const double rest =
      static_cast<double>(4 * numerator % denominator) / static_cast<double>(denominator);
  return kQuarters[4 * numerator / denominator % 4] * std::polar(1.0, -std::numbers::pi / 2 * rest);
}

// The transform of a length that has only small prime factors.
template <class T>
class Stockham {
 public:
  explicit Stockham(std::int64_t length) : radices_(*radices_of(length)), roots_(length) {
    const std::int64_t computed = length % 4 == 0 ? length / 4 : length;
    for (std::int64_t i = 0; i < computed; ++i) roots_[i] = root_of_unity(i, length);
    for (std::int64_t i = computed; i < length; ++i)
      roots_[i] = {roots_[i - computed].imag(), -roots_[i - computed].real()};
  }

  std::int64_t length() const { return std::ssize(roots_); }

  // Each pass swaps the two buffers, so the result is in `signals`.
  void run(const FftLoops<T>& loops, Signals<T>& signals, Signals<T>& spare,
           std::int64_t count) const {
    std::int64_t done = 1;
    for (const int radix : radices_) {
      loops.run_pass({radix, length() / done / radix, count * done, roots_.data(), done}, signals,
                     spare);
      std::swap(signals, spare);
      done *= radix;
    }
  }

 private:
  std::vector<int> radices_;
  std::vector<std::complex<T>> roots_;
};

std::int64_t transformed_length(std::int64_t length) {
  if (radices_of(length)) return length;
  const auto power = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>((2 * length) - 1));
  return power / 4 * 3 >= 2 * length ? power / 4 * 3 : power;
}

template <class T>
class FftKernel final : public Kernel {
 public:
  FftKernel(const ir::Fft& p, const Shape& shape)
      : is_inverse_(p.is_inverse),
        rows_(shape[0]),
        length_(shape[1]),
        stockham_(transformed_length(length_)),
        // A long row has enough to fill vectors by itself, and several would outgrow the cache.
        rows_at_once_(stockham_.length() > (1 << 15) ? 1 : std::min(rows_, loops_.lanes)),
        part_size_(uneven_stride(stockham_.length() * rows_at_once_)),
        tasks_(static_cast<int>(
            std::min({divided_up(rows_, rows_at_once_), divided_up(rows_ * length_, kGrain / 2),
                      std::int64_t{thread_count()}}))) {
    if (stockham_.length() != length_) prepare_chirp();
  }

  void launch(const Launch& launch) const override {
    const std::int64_t groups = divided_up(rows_, rows_at_once_);
    parallel_tasks(tasks_, [&](int task) {
      T* const scratch = reinterpret_cast<T*>(launch.scratch) + (4 * part_size_ * task);
      for (std::int64_t i = groups * task / tasks_; i < groups * (task + 1) / tasks_; ++i) {
        const std::int64_t row = i * rows_at_once_;
        transform(reinterpret_cast<T*>(launch.inputs[0]) + (row * length_ * (is_inverse_ ? 2 : 1)),
                  reinterpret_cast<T*>(launch.outputs[0]) + (row * length_ * (is_inverse_ ? 1 : 2)),
                  std::min(rows_at_once_, rows_ - row), scratch);
      }
    });
  }

  std::size_t scratch_bytes() const override { return 4 * part_size_ * tasks_ * sizeof(T); }

  std::size_t own_bytes() const override {
    return Kernel::own_bytes() +
           ((stockham_.length() + chirp_.size() + filter_.size()) * sizeof(std::complex<T>));
  }

 private:
  static Block block_of(T* data, std::int64_t row_stride, std::int64_t column_stride) {
    constexpr std::int64_t kBytes = sizeof(T);
    return {reinterpret_cast<std::byte*>(data), row_stride * kBytes, column_stride * kBytes};
  }

  // Bluestein writes the transform as a convolution with a chirp, which any longer length can do.
  void prepare_chirp() {
    const std::int64_t size = stockham_.length();
    std::vector<T> cells(4 * size);
    Signals<T> filter = {&cells[0], &cells[size]};
    Signals<T> spare = {&cells[2 * size], &cells[3 * size]};
    for (std::int64_t i = 0, square = 0; i < length_; ++i) {
      const std::complex<T> root = chirp_.emplace_back(root_of_unity(square, 2 * length_));
      filter.real[i] = filter.real[(size - i) % size] = root.real();
      filter.imaginary[i] = filter.imaginary[(size - i) % size] = -root.imag();
      square = (square + (2 * i) + 1) % (2 * length_);
    }
    stockham_.run(loops_, filter, spare, 1);
    for (std::int64_t i = 0; i < size; ++i)
      filter_.push_back(std::complex(filter.real[i], filter.imaginary[i]) / static_cast<T>(size));
  }

  void run_forward(Signals<T>& signals, Signals<T>& spare, std::int64_t count) const {
    if (chirp_.empty()) return stockham_.run(loops_, signals, spare, count);
    loops_.modulate(signals, count, chirp_.data(), length_);
    for (T* const part : {signals.real, signals.imaginary})
      std::fill(part + (length_ * count), part + (stockham_.length() * count), 0);
    stockham_.run(loops_, signals, spare, count);
    loops_.modulate(signals, count, filter_.data(), stockham_.length());
    signals = signals.swapped();
    stockham_.run(loops_, signals, spare, count);
    signals = signals.swapped();
    loops_.modulate(signals, count, chirp_.data(), length_);
  }

  // Pairs pass through the spare buffer, so that they too move by a plain transpose.
  void transform(T* source, T* target, std::int64_t count, T* scratch) const {
    Signals<T> signals = {scratch, scratch + part_size_};
    Signals<T> spare = {scratch + (2 * part_size_), scratch + (3 * part_size_)};
    const auto pairs = [&] { return std::min(spare.real, spare.imaginary); };
    const auto copy = [&](const Block& from, const Block& to, std::int64_t length) {
      copy_block(from, to, length, count, sizeof(T));
    };
    const auto copy_out = [&](T* from, std::int64_t length) {
      copy_block(block_of(from, 1, count), block_of(target, length, 1), count, length, sizeof(T));
    };
    if (is_inverse_) {
      copy(block_of(source, 1, 2 * length_), block_of(pairs(), count, 1), 2 * length_);
      copy(block_of(pairs(), 2 * count, 1), block_of(signals.imaginary, count, 1), length_);
      copy(block_of(pairs() + count, 2 * count, 1), block_of(signals.real, count, 1), length_);
      run_forward(signals, spare, count);
      return copy_out(signals.imaginary, length_);
    }
    copy(block_of(source, 1, length_), block_of(signals.real, count, 1), length_);
    std::fill_n(signals.imaginary, length_ * count, 0);
    run_forward(signals, spare, count);
    copy(block_of(signals.real, count, 1), block_of(pairs(), 2 * count, 1), length_);
    copy(block_of(signals.imaginary, count, 1), block_of(pairs() + count, 2 * count, 1), length_);
    copy_out(pairs(), 2 * length_);
  }

  const FftLoops<T>& loops_ = std::get<FftLoops<T>>(fft_loops());
  bool is_inverse_;
  std::int64_t rows_;
  std::int64_t length_;
  Stockham<T> stockham_;
  std::int64_t rows_at_once_;
  std::int64_t part_size_;
  int tasks_;
  // Empty unless the length needs Bluestein's algorithm.
  std::vector<std::complex<T>> chirp_;
  std::vector<std::complex<T>> filter_;
};

}  // namespace

KernelPointer fft_kernel(const ir::Fft& p, const KernelRequest& request) {
  const Layout& signal = request.inputs[0];
  if (signal.dtype() == DType::kFloat64)
    return std::make_shared<FftKernel<double>>(p, signal.shape());
  return std::make_shared<FftKernel<float>>(p, signal.shape());
}

}  // namespace emmex::backend::cpu
