#pragma once

// The int8 and bfloat16 GEMM microkernels, compiled for each Highway target. They multiply quads:
// four bytes of depth, which are four 8-bit numbers or two bfloat16, as VNNI takes them.

#include <array>
#include <cstddef>
#include <cstdint>

#include "emmex/dtype.h"

namespace emmex::backend::cpu {

inline constexpr std::int64_t kQuadBytes = 4;
inline constexpr std::int64_t kMostTileRows = 6;
inline constexpr std::int64_t kMostPanelWidth = 64;
/// The tiles whose sums are finished together.
inline constexpr std::int64_t kGroupTiles = 4;

/// A few pixels of the result, by one panel of filters. Integer data must be unsigned.
struct LowPrecisionTile {
  const std::byte* data;
  /// The offset of each pixel's patch, and in a patch those of its dense runs; all in bytes.
  const std::int64_t* patches;
  const std::int64_t* runs;
  std::int64_t run_count;
  std::int64_t run_bytes;
  /// The initial sums of the panel's filters, and then their quads in order of depth.
  const std::byte* panel;
  /// The address to prefetch, which the loop advances by `upcoming_step_bytes` for each quad.
  const std::byte* upcoming;
  std::int64_t upcoming_step_bytes;
  /// The output: a row of a panel's width for each pixel, as int32, or float32 for bfloat16.
  std::byte* sums;
};

/// The scale, bias, residual, clamp and rounding for a group of tiles; see ir::LowPrecisionConv.
struct LowPrecisionEpilogue {
  const std::byte* sums;
  bool has_integer_sums;
  std::int64_t rows;
  std::int64_t columns;
  /// Of the result and the residual, in elements.
  std::int64_t row_stride;
  std::byte* result;
  DType dtype;
  /// Each of these three may be null.
  const float* scale;
  const float* bias;
  const std::byte* residual;
  DType residual_dtype;
  float factor;
  /// Within the range of an 8-bit dtype.
  float low;
  float high;
};

struct LowPrecisionLoops {
  /// The microkernel for a tile of n rows is at index n - 1.
  using Multipliers = std::array<void (*)(LowPrecisionTile& tile), kMostTileRows>;

  std::int64_t panel_width;
  std::int64_t tile_rows;
  Multipliers multiply_integers;
  /// Null where the processor has no instruction for it.
  Multipliers multiply_bfloat16;
  void (*finish)(const LowPrecisionEpilogue& epilogue);
};

/// The loops of the Highway target that vector_kernels() uses.
const LowPrecisionLoops& low_precision_loops();

}  // namespace emmex::backend::cpu
