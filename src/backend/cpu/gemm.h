#pragma once

// Matrix products in blocks that stay in cache, for MatMul and for convolutions.

#include "backend/cpu/gemm_loops.h"
#include "backend/cpu/im2col.h"
#include "backend/cpu/kernels.h"

namespace emmex::backend::cpu {

/// How a matrix lies in memory. Either it has these strides, or it is a convolution's patches.
struct MatrixLayout {
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 1;
  std::optional<Im2col> im2col{};
};

/// The form of a right factor that was packed ahead: for each chunk of its depth, its panels.
struct PackedLayout {
  std::int64_t depth;
  std::int64_t columns;
  const GemmLoops* loops = &gemm_loops();

  std::int64_t chunk_depth() const;
  std::int64_t padded_columns() const { return rounded_up(columns, loops->panel_width); }
  std::int64_t size() const { return depth * padded_columns(); }
};

/// Packs a matrix. With several `taps`, its depth runs over those and then over its own rows, and
/// each tap's matrix starts one float after the last: so lie a convolution's weights.
Packing packing_of(const PackedLayout& form, const MatrixLayout& right, std::int64_t taps = 1);

/// The addresses for one matrix. The result and the residual are row-major.
struct GemmOperands {
  const float* left;
  const float* right;
  float* result;
  const float* bias = nullptr;
  const float* residual = nullptr;

  /// Moves on by that many elements of the result.
  void skip(std::int64_t count) {
    result += count;
    if (residual != nullptr) residual += count;
  }
};

/// With the launch's first two inputs as the factors.
GemmOperands operands_of(const Launch& launch, const ir::Epilogue& epilogue);

class Gemm {
 public:
  struct Request {
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t depth;
    MatrixLayout left;
    /// None for one that is in its PackedLayout.
    std::optional<MatrixLayout> right;
    ir::Activation activation{};
    std::int64_t batch = 1;
  };

  /// Whether it would read such a right factor as fast as a packed one.
  static bool reads_unpacked(std::int64_t rows, const MatrixLayout& left,
                             const MatrixLayout& right);

  explicit Gemm(Request request);

  struct Range {
    std::int64_t first;
    std::int64_t count;
  };

  std::size_t scratch_bytes() const;
  /// `operands` gives those of each matrix of the batch.
  void run(FunctionRef<GemmOperands(std::int64_t)> operands, std::byte* scratch) const;

  /// Only those rows, on this thread. The result and the residual start at the first of them.
  void run_rows(Range rows, GemmOperands operands, std::byte* scratch) const;

 private:
  void divide_work();
  std::int64_t job_rows() const;
  void run_job(std::int64_t job, GemmOperands operands, float* scratch) const;
  void run_block(Range rows, Range columns, Range depth, const GemmOperands& operands,
                 float* scratch) const;
  void add_parts(const GemmOperands& operands, const float* parts) const;
  LeftBlock left_block(const float* data, Range rows, Range depth, float* scratch) const;
  RightBlock right_block(const float* data, Range depth, Range columns, float* scratch) const;

  Request request_;
  PackedLayout form_;
  bool uses_dots_;
  int threads_ = 1;
  // Each job takes one part of each; parts of the depth have results of their own, to be added.
  std::int64_t row_parts_ = 1;
  std::int64_t column_parts_ = 1;
  std::int64_t depth_parts_ = 1;
  std::int64_t block_columns_ = 0;
  std::int64_t left_floats_ = 0;
  std::int64_t right_floats_ = 0;
};

}  // namespace emmex::backend::cpu
