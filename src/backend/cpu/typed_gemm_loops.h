#pragma once

// GEMM microkernels for each type that matmuls compute in, compiled for each Highway target.
// Integers wrap, so unsigned ones serve the signed too. All strides count elements.

#include <cstdint>
#include <tuple>

#include "emmex/dtype.h"

namespace emmex::backend::cpu {

template <class T>
struct StridedMatrix {
  const T* data;
  std::int64_t row_stride;
  std::int64_t column_stride = 1;

  StridedMatrix from(std::int64_t row, std::int64_t column) const {
    return {data + (row * row_stride) + (column * column_stride), row_stride, column_stride};
  }
};

/// A result with dense rows, and the sizes of the matmul that makes it.
template <class T>
struct Product {
  T* data;
  std::int64_t row_stride;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
};

/// The most elements of a right operand of multiply_small.
inline constexpr std::int64_t kMostSmallElements = 256;

template <class T>
struct TypedGemmLoops {
  /// The elements of two vectors.
  std::int64_t panel_width;

  /// Copies a right operand into panels, as in gemm_loops.h.
  void (*pack)(StridedMatrix<T> right, std::int64_t depth, std::int64_t columns, T* panels);
  /// For blocks that fit the cache, and a left operand with dense rows.
  void (*multiply)(StridedMatrix<T> left, const T* panels, Product<T> result, bool adds);
  /// For operands that are both dense along the depth.
  void (*multiply_by_dots)(StridedMatrix<T> left, StridedMatrix<T> right, Product<T> result);
  /// A batch of matrices, each operand's a step apart, whose results follow each other densely.
  void (*multiply_small)(StridedMatrix<T> left, std::int64_t left_step, StridedMatrix<T> right,
                         std::int64_t right_step, Product<T> result, std::int64_t count);
};

template <template <class> class Loops>
using ForEveryType =
    std::tuple<Loops<float>, Loops<double>, Loops<std::uint32_t>, Loops<std::uint64_t>>;

/// Calls `body` with a number of the type in which a dtype of 32 or 64 bits is computed.
template <class Body>
auto with_computed_type(DType dtype, Body body) {
  if (is_floating(dtype)) return size_of(dtype) == 4 ? body(float()) : body(double());
  return size_of(dtype) == 4 ? body(std::uint32_t()) : body(std::uint64_t());
}

using EveryTypedGemmLoops = ForEveryType<TypedGemmLoops>;

/// The loops of the Highway target that vector_kernels() uses.
const EveryTypedGemmLoops& typed_gemm_loops();

}  // namespace emmex::backend::cpu
