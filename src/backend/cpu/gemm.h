#pragma once

// Cache-blocked float32 GEMM, for MatMul and for convolutions. `depth` is the inner dimension K, a
// strip is the microkernel's rows (MR), and a panel its columns (NR).

#include "backend/cpu/gemm_loops.h"
#include "backend/cpu/im2col.h"
#include "backend/cpu/kernels.h"
#include "emmex/runtime.h"

namespace emmex::backend::cpu {

/// A GEMM operand's layout: either these strides, or the im2col matrix of some images.
struct MatrixLayout {
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 1;
  std::optional<Im2col> im2col{};
};

/// The layout of a prepacked right operand: chunk by chunk along the depth, and panel by panel in
/// each.
struct PackedLayout {
  std::int64_t depth;
  std::int64_t columns;
  const GemmLoops* loops = &gemm_loops();

  std::int64_t chunk_depth() const;
  std::int64_t padded_columns() const { return rounded_up(columns, loops->panel_width); }
  std::int64_t size() const { return depth * padded_columns(); }
};

/// Copies a block of a right operand into panels.
void pack_panels(const GemmLoops& loops, const float* source, const MatrixLayout& layout,
                 std::int64_t depth, std::int64_t columns, float* panels);

/// Hands out consecutive pieces of a kernel's scratch, or without a start only counts them.
class ScratchFloats {
 public:
  explicit ScratchFloats(std::byte* start = nullptr) : start_(start) {}

  float* take(std::int64_t count) {
    const std::size_t offset = size_bytes_;
    size_bytes_ += rounded_up(count, kMostLanes) * sizeof(float);
    return start_ == nullptr ? nullptr : reinterpret_cast<float*>(start_ + offset);
  }
  std::size_t size_bytes() const { return size_bytes_; }

 private:
  std::byte* start_;
  std::size_t size_bytes_ = 0;
};

/// Packs a right operand. With several `taps` it is a convolution's weights: the depth runs over
/// taps and then rows, and each tap's matrix starts one float after the last.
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

/// The launch's first two inputs as left and right, with the epilogue's bias and residual.
GemmOperands operands_of(const Launch& launch, const ir::Epilogue& epilogue);

/// A batch of GEMMs of one shape, split into jobs for the thread pool.
class Gemm {
 public:
  struct Request {
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t depth;
    MatrixLayout left;
    /// None if it is prepacked; see PackedLayout.
    std::optional<MatrixLayout> right;
    ir::Activation activation{};
    std::int64_t batch = 1;
    int threads = thread_count();
  };

  /// Whether such a right operand is read as fast as a packed one.
  static bool reads_unpacked(std::int64_t rows, const MatrixLayout& left,
                             const MatrixLayout& right);

  explicit Gemm(Request request);

  struct Range {
    std::int64_t first;
    std::int64_t count;
  };

  std::size_t scratch_bytes() const;
  /// `operands(i)` returns the addresses for matrix i of the batch.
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
  std::int64_t chunk_depth_;
  std::int64_t padded_columns_;
  int threads_ = 1;
  // A job takes one part of each dimension. Parts of the depth (split-K) have separate results,
  // which are added up.
  std::int64_t row_parts_ = 1;
  std::int64_t column_parts_ = 1;
  std::int64_t depth_parts_ = 1;
  std::int64_t block_columns_ = 0;
  std::int64_t left_floats_ = 0;
  std::int64_t right_floats_ = 0;
};

}  // namespace emmex::backend::cpu
