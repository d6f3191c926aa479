#pragma once

// The vector loops of the fast Fourier transform, compiled for each Highway target.

#include <complex>
#include <cstdint>
#include <tuple>

namespace emmex::backend::cpu {

/// The largest prime factor of a length that a pass takes.
inline constexpr int kLargestRadix = 13;

/// Several signals with their real and imaginary parts apart. In each part the signals are
/// interleaved, so that a vector holds the same element of several.
template <class T>
struct Signals {
  T* real;
  T* imaginary;

  /// Swapping the parts before and after a transform inverts it.
  Signals swapped() const { return {imaginary, real}; }
};

/// One pass of Stockham's algorithm. It turns `count` interleaved transforms of length radix *
/// `rest` into radix * `count` of length `rest`.
template <class T>
struct FftPass {
  int radix;
  std::int64_t rest;
  std::int64_t count;
  /// Every root_step-th is a power of the root of unity for that length.
  const std::complex<T>* roots;
  std::int64_t root_step;
};

template <class T>
struct FftLoops {
  std::int64_t lanes;
  void (*run_pass)(const FftPass<T>& pass, Signals<T> source, Signals<T> target);
  /// Multiplies each element of `count` signals by its factor.
  void (*modulate)(Signals<T> signals, std::int64_t count, const std::complex<T>* factors,
                   std::int64_t length);
};

using EveryFftLoops = std::tuple<FftLoops<float>, FftLoops<double>>;

/// The loops of the Highway target that vector_kernels() uses.
const EveryFftLoops& fft_loops();

}  // namespace emmex::backend::cpu
