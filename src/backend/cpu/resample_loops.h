#pragma once

// The passes of a resize over one row, compiled for each Highway target.

#include <array>
#include <cstdint>
#include <span>
#include <tuple>
#include <vector>

namespace emmex::backend::cpu {

/// How many planes are interleaved, to fill a short vector.
inline constexpr std::int64_t kPlanes = 4;
/// The elements past a row's end that along_row() may read and write.
inline constexpr std::int64_t kRowPadding = 16;

/// As ir::Taps, with the positions counted in elements.
template <class Real>
struct ColumnTaps {
  std::vector<std::int64_t> starts;
  std::vector<std::int64_t> offsets;
  std::vector<Real> weights;
  std::int64_t channels;
  /// The taps of each output, or 0 if they differ.
  std::int64_t common_count = 0;
};

template <class Real>
struct ResampleLoops {
  using Blend = void (*)(std::span<const void* const> rows, const Real* weights, std::int64_t size,
                         Real* out);

  // The weighted sum of rows of Real, or of uint8.
  Blend blend;
  Blend blend_bytes;
  void (*along_row)(const Real* row, const ColumnTaps<Real>& taps, Real* out);
  void (*interleave)(std::array<const Real*, kPlanes> rows, std::int64_t size, Real* out);
  void (*deinterleave)(const Real* pixels, std::int64_t size, std::array<Real*, kPlanes> rows);
  /// Rounds halves up, and saturates.
  void (*round_to_bytes)(const Real* row, std::int64_t size, std::uint8_t* out);
};

/// The loops of the Highway target that vector_kernels() uses. Only float's take bytes.
using AllResampleLoops = std::tuple<ResampleLoops<float>, ResampleLoops<double>>;
const AllResampleLoops& resample_loops();

}  // namespace emmex::backend::cpu
