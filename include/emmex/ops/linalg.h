#pragma once

// MXNet's linear algebra, named after BLAS and LAPACK.

#include <cstdint>

#include "emmex/function.h"

namespace emmex::op {

// These work on the matrices in the last two axes, for each position along the others.

/// Takes A, B and C.
struct Gemm {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  double beta = 1;
  std::int64_t axis = -2;
};
/// alpha * A B + beta * C. Inputs: A, B, C.
inline constexpr Function<Gemm> linalg_gemm{"_linalg_gemm"};

struct Gemm2 {
  bool transpose_a = false;
  bool transpose_b = false;
  double alpha = 1;
  std::int64_t axis = -2;
};
/// alpha * A B. Inputs: A, B.
inline constexpr Function<Gemm2> linalg_gemm2{"_linalg_gemm2"};

struct Syrk {
  bool transpose = false;
  double alpha = 1;
};
/// alpha times the product of A and its transpose. Inputs: A.
inline constexpr Function<Syrk> linalg_syrk{"_linalg_syrk"};

/// Takes a triangular A, and B.
struct Triangular {
  bool transpose = false;
  bool rightside = false;
  bool lower = true;
  double alpha = 1;
};
/// alpha times the product of a triangular A and B. Inputs: A, B.
inline constexpr Function<Triangular> linalg_trmm{"_linalg_trmm"};
/// alpha times the product of a triangular A's inverse and B. Inputs: A, B.
inline constexpr Function<Triangular> linalg_trsm{"_linalg_trsm"};

struct Cholesky {
  bool lower = true;
};
/// The Cholesky factor of a positive definite matrix. Inputs: A.
inline constexpr Function<Cholesky> linalg_potrf{"_linalg_potrf"};
/// The inverse of the matrix whose Cholesky factor is A. Inputs: A.
inline constexpr Function<Cholesky> linalg_potri{"_linalg_potri"};

/// The sum of the logarithms of the diagonal. Inputs: A.
inline constexpr Function<> linalg_sumlogdiag{"_linalg_sumlogdiag"};
/// The inverse matrix. Inputs: A.
inline constexpr Function<> linalg_inverse{"_linalg_inverse"};
/// The determinant. Inputs: A.
inline constexpr Function<> linalg_det{"_linalg_det"};
/// The determinant's sign, and the logarithm of its absolute value. Inputs: A.
inline constexpr Function<> linalg_slogdet{"_linalg_slogdet"};
/// Q with orthonormal rows and a lower triangular L, with A = L Q. Inputs: A.
inline constexpr Function<> linalg_gelqf{"_linalg_gelqf"};
/// A symmetric matrix's eigenvectors as rows, and its ascending eigenvalues. Inputs: A.
inline constexpr Function<> linalg_syevd{"_linalg_syevd"};

struct DiagonalOffset {
  std::int64_t offset = 0;
};
/// A diagonal of a square matrix. Inputs: A.
inline constexpr Function<DiagonalOffset> linalg_extractdiag{"_linalg_extractdiag"};
/// The square matrix that has the last axis as a diagonal. Inputs: A.
inline constexpr Function<DiagonalOffset> linalg_makediag{"_linalg_makediag"};

struct Triangle {
  std::int64_t offset = 0;
  bool lower = true;
};
/// The triangle from a diagonal outwards: a lower one by rows, an upper one by columns. Inputs: A.
inline constexpr Function<Triangle> linalg_extracttrian{"_linalg_extracttrian"};
/// The square matrix that has the last axis as such a triangle. Inputs: A.
inline constexpr Function<Triangle> linalg_maketrian{"_linalg_maketrian"};

}  // namespace emmex::op
