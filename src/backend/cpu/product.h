#pragma once

// Matrix products in blocks that stay in cache, for MatMul and for convolutions.

#include "backend/cpu/kernels.h"
#include "backend/cpu/patches.h"
#include "backend/cpu/product_loops.h"

namespace emmex::backend::cpu {

/// How a matrix lies in memory. Either it has these strides, or it is a convolution's patches.
struct Factor {
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 1;
  std::optional<Patches> patches{};
};

/// The form of a right factor that was packed ahead: for each chunk of its depth, its panels.
struct PackedForm {
  std::int64_t depth;
  std::int64_t columns;
  const ProductLoops* loops = &product_loops();

  std::int64_t chunk_depth() const;
  std::int64_t padded_columns() const { return rounded_up(columns, loops->panel_width); }
  std::int64_t size() const { return depth * padded_columns(); }
};

/// Packs a matrix. With several `taps`, its depth runs over those and then over its own rows, and
/// each tap's matrix starts one float after the last: so lie a convolution's weights.
Packing packing_of(const PackedForm& form, const Factor& right, std::int64_t taps = 1);

/// The addresses for one matrix. The result and the residual are row-major.
struct ProductOperands {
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
ProductOperands operands_of(const Launch& launch, const ir::Epilogue& epilogue);

class Product {
 public:
  struct Request {
    std::int64_t rows;
    std::int64_t columns;
    std::int64_t depth;
    Factor left;
    /// None for one that is in its PackedForm.
    std::optional<Factor> right;
    ir::Activation activation{};
    std::int64_t batch = 1;
  };

  /// Whether it would read such a right factor as fast as a packed one.
  static bool takes_as_it_is(std::int64_t rows, const Factor& left, const Factor& right);

  explicit Product(Request request);

  struct Range {
    std::int64_t first;
    std::int64_t count;
  };

  std::size_t scratch_bytes() const;
  /// `operands` gives those of each matrix of the batch.
  void run(FunctionRef<ProductOperands(std::int64_t)> operands, std::byte* scratch) const;

  /// Only those rows, on this thread. The result and the residual start at the first of them.
  void run_rows(Range rows, ProductOperands operands, std::byte* scratch) const;

 private:
  void divide_work();
  std::int64_t job_rows() const;
  void run_job(std::int64_t job, ProductOperands operands, float* scratch) const;
  void run_block(Range rows, Range columns, Range depth, const ProductOperands& operands,
                 float* scratch) const;
  void add_parts(const ProductOperands& operands, const float* parts) const;
  LeftBlock left_block(const float* data, Range rows, Range depth, float* room) const;
  RightBlock right_block(const float* data, Range depth, Range columns, float* room) const;

  Request request_;
  PackedForm form_;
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
