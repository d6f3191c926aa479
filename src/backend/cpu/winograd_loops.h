#pragma once

// The vector loops of Winograd's F(4x4, 3x3), compiled for each Highway target. A tile of 6x6
// inputs and a 3x3 filter each become 36 points, whose products give 4x4 outputs.

#include <array>
#include <cstdint>

#include "ir/activation.h"

namespace emmex::backend::cpu {

inline constexpr int kTileOutputs = 4;
inline constexpr int kTileInputs = 6;
inline constexpr int kPoints = kTileInputs * kTileInputs;

/// The channels of each pixel of a square, row by row.
template <class T, int kSide>
using Pixels = std::array<T*, std::size_t{kSide} * kSide>;

struct TileEpilogue {
  /// Null for a pixel past the edge.
  Pixels<float, kTileOutputs> pixels;
  /// Null for none.
  const float* bias;
  /// From each pixel to its residual, if there is one.
  std::ptrdiff_t residual_offset;
  bool has_residual;
  ir::Activation activation;
};

/// Four pixels of a tile, chosen so that every 3x3 window holds one. Their size is a quick lower
/// bound for the safety check.
using Witnesses = std::array<const float*, 4>;

/// A peak is the largest magnitude among some channels, or NaN if one is.
struct TilePeaks {
  /// Of the four points at the corners, which between them sum each input once.
  float corners;
  /// At most the least of the witnesses' peaks.
  float witnesses;
};

/// Point p of a channel is `point_stride * p` floats from its first.
struct WinogradLoops {
  void (*transform_inputs)(const Pixels<const float, kTileInputs>& tile, std::int64_t channels,
                           float* points, std::int64_t point_stride);
  void (*transform_filters)(const Pixels<const float, 3>& filters, std::int64_t channels,
                            float* points, std::int64_t point_stride);
  void (*transform_gradients)(const Pixels<const float, kTileOutputs>& tile, std::int64_t channels,
                              float* points, std::int64_t point_stride);
  void (*restore_outputs)(const float* points, std::int64_t point_stride, std::int64_t channels,
                          const TileEpilogue& tile);
  void (*restore_filters)(const float* points, std::int64_t point_stride, std::int64_t channels,
                          const Pixels<float, 3>& filters);

  /// Undoes transform_filters, to within rounding; a tap of zero stays zero.
  void (*recover_filters)(const float* points, std::int64_t point_stride, std::int64_t channels,
                          const Pixels<float, 3>& filters);
  /// restore_outputs, for 16 outputs that were summed directly.
  void (*finish_outputs)(const float* sums, std::int64_t output_stride, std::int64_t channels,
                         const TileEpilogue& tile);
  float (*peak)(const float* values, std::int64_t count);
  TilePeaks (*tile_peaks)(const float* points, std::int64_t point_stride,
                          const Witnesses& witnesses, std::int64_t channels);
  /// A peak over all nine taps for each run of channels that is as wide as a GEMM panel.
  void (*filter_peaks)(const Pixels<const float, 3>& filters, std::int64_t runs, float* peaks);
  bool (*are_whole)(const float* values, std::int64_t count);
};

/// The loops of the Highway target that vector_kernels() uses.
const WinogradLoops& winograd_loops();

}  // namespace emmex::backend::cpu
