#pragma once

// The float32 GEMM microkernels, compiled for each Highway target. All strides count floats. The
// right operand is read in panels: columns that two vectors hold, in order of depth.

#include <cstdint>

#include "base/rounding.h"
#include "ir/activation.h"

namespace emmex::backend::cpu {

/// The rows that the microkernel keeps in registers (MR).
inline constexpr std::int64_t kStripRows = 6;
/// The floats in the widest vector of any target.
inline constexpr std::int64_t kMostLanes = 16;

/// Rounds a stride up to an odd number of cache lines. Rows that are a power of two apart would all
/// map to one cache set.
constexpr std::int64_t uneven_stride(std::int64_t floats) {
  constexpr std::int64_t kLineFloats = 16;
  return (divided_up(floats, kLineFloats) | 1) * kLineFloats;
}

struct LeftBlock {
  const float* data;
  std::int64_t row_stride;
  std::int64_t depth_stride;
  std::int64_t strip_stride = kStripRows * row_stride;
};

/// The last panel must be readable in its whole width.
struct RightBlock {
  const float* data;
  std::int64_t depth_stride;
  std::int64_t panel_stride;
};

struct ResultBlock {
  float* data;
  std::int64_t row_stride;
  /// Null, or laid out as the result; may be the result.
  const float* addend = nullptr;
  /// Null, or one for each column.
  const float* bias = nullptr;
  ir::Activation activation{};
};

/// result = activation(left * right + addend + bias), for blocks that fit the cache.
struct GemmBlock {
  LeftBlock left;
  RightBlock right;
  ResultBlock result;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  /// What the next block will read, to be prefetched.
  const float* upcoming = nullptr;
  std::int64_t upcoming_floats = 0;
};

struct GemmLoops {
  std::int64_t panel_width;

  void (*multiply)(const GemmBlock& block);
  /// GEMV by dot products, for a few rows and a right operand whose columns are dense and
  /// `panel_stride` apart.
  void (*multiply_by_dots)(const GemmBlock& block);
  /// Copies dense rows into panels, and fills the last with zeros.
  void (*pack_rows)(const float* source, std::int64_t row_stride, std::int64_t depth,
                    std::int64_t columns, float* panels);
  /// Copies short rows for im2col, or zeros if `source` is null. It writes whole vectors, since a
  /// partial store is slow, and so may overwrite what follows each row.
  void (*copy_short_rows)(const float* source, std::int64_t source_stride, float* target,
                          std::int64_t target_stride, std::int64_t rows, std::int64_t columns);
  void (*activate)(const ir::Activation& activation, float* values, std::int64_t count);
};

/// The loops of the Highway target that vector_kernels() uses.
const GemmLoops& gemm_loops();

}  // namespace emmex::backend::cpu
