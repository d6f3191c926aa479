#pragma once

// Signal processing: FFT and count sketch.

#include <cstdint>

#include "emmex/function.h"

namespace emmex::op {

/// Takes data, and for each of its columns a place in the result and a sign.
struct CountSketch {
  std::int64_t out_dim = 0;
  std::int64_t processing_batch_size = 32;
};
/// Adds each column, times its sign s, to the result's column h. Inputs: data, h, s.
inline constexpr Function<CountSketch> count_sketch{"_contrib_count_sketch"};

/// Complex numbers are pairs along the last axis.
struct Fourier {
  std::int64_t compute_size = 128;
};
/// The Fourier transform of the last axis, as pairs of real and imaginary parts.
inline constexpr Function<Fourier> fft{"_contrib_fft"};
/// The real part of the inverse of fft, times the length.
inline constexpr Function<Fourier> ifft{"_contrib_ifft"};

}  // namespace emmex::op
