#pragma once

// The vector loops of Winograd's F(4x4, 3x3), compiled for each Highway target. A tile of 6x6
// inputs and a 3x3 filter each become 36 points, whose products give 4x4 outputs.

#include <array>
#include <cstdint>

namespace emmex::backend::cpu {

inline constexpr int kTileOutputs = 4;
inline constexpr int kTileInputs = 6;
inline constexpr int kPoints = kTileInputs * kTileInputs;
/// The rows that a product keeps in registers.
inline constexpr int kProductRows = 6;

/// The channels of each pixel of a square, row by row.
template <class T, int kSide>
using Pixels = std::array<T*, std::size_t{kSide} * kSide>;

/// c (+)= a times b, where b and c have one panel's columns. All strides count floats.
struct PanelProduct {
  const float* a;
  std::int64_t a_row_stride;
  std::int64_t a_depth_stride;
  const float* b;
  std::int64_t b_depth_stride;
  float* c;
  std::int64_t c_row_stride;
  std::int64_t rows;
  std::int64_t depth;
  bool adds = false;
};

struct TileEpilogue {
  /// Null for a pixel past the edge.
  Pixels<float, kTileOutputs> pixels;
  /// Null for none.
  const float* bias;
  /// From each pixel to its residual, if there is one.
  std::ptrdiff_t residual_offset;
  bool has_residual;
  bool relu;
};

/// Point p of a channel is `point_stride * p` floats from its first.
struct WinogradLoops {
  std::int64_t panel_width;

  void (*transform_inputs)(const Pixels<const float, kTileInputs>& tile, std::int64_t channels,
                           float* points, std::int64_t point_stride);
  void (*transform_filters)(const Pixels<const float, 3>& filters, std::int64_t channels,
                            float* points, std::int64_t point_stride);
  void (*transform_gradients)(const Pixels<const float, kTileOutputs>& tile, std::int64_t channels,
                              float* points, std::int64_t point_stride);
  void (*multiply)(const PanelProduct& product);
  void (*restore_outputs)(const float* points, std::int64_t point_stride, std::int64_t channels,
                          const TileEpilogue& tile);
  void (*restore_filters)(const float* points, std::int64_t point_stride, std::int64_t channels,
                          const Pixels<float, 3>& filters);
};

/// Those of the target that vector_kernels() uses.
const WinogradLoops& winograd_loops();

}  // namespace emmex::backend::cpu
