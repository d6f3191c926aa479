#pragma once

// NumPy's linear algebra.

#include <cstdint>
#include <optional>

#include "emmex/function.h"
#include "emmex/shape.h"

namespace emmex::op::np {

// These work on the matrices in the last two axes, for each position along the others.

struct Cholesky {
  bool lower = true;
};
/// The Cholesky factor of a positive definite matrix. Inputs: A.
inline constexpr Function<Cholesky> cholesky{"_npi_cholesky"};

/// Orthonormal columns, and the upper triangle that they are multiplied by. Inputs: A.
inline constexpr Function<> qr{"_npi_qr"};
/// For a matrix that is not tall: U, the descending singular values, and V transposed. Inputs: A.
inline constexpr Function<> svd{"_npi_svd"};
/// x in A x = B. Inputs: A, B.
inline constexpr Function<> solve{"_npi_solve"};
/// The eigenvalues, which must be real, and the eigenvectors as columns. Inputs: A.
inline constexpr Function<> eig{"_npi_eig"};
/// The eigenvalues, which must be real. Inputs: A.
inline constexpr Function<> eigvals{"_npi_eigvals"};

enum class Half { kLower, kUpper };

struct Symmetric {
  Half UPLO = Half::kLower;  // NOLINT(readability-identifier-naming): NumPy's name.
};
/// A symmetric matrix's ascending eigenvalues, and its eigenvectors as columns. Inputs: A.
inline constexpr Function<Symmetric> eigh{"_npi_eigh"};
/// A symmetric matrix's ascending eigenvalues. Inputs: A.
inline constexpr Function<Symmetric> eigvalsh{"_npi_eigvalsh"};

/// Takes matrices and the cut-off for each.
struct PseudoInverse {
  bool hermitian = false;
};
/// The pseudo-inverse, without the singular values below rcond times the largest. Inputs: A, rcond.
inline constexpr Function<PseudoInverse> pinv{"_npi_pinv"};

struct ScalarPseudoInverse {
  double rcond = 1e-15;
  bool hermitian = false;
};
/// The pseudo-inverse, without the singular values below rcond times the largest. Inputs: A.
inline constexpr Function<ScalarPseudoInverse> pinv_scalar_rcond{"_npi_pinv_scalar_rcond"};

struct TensorInverse {
  std::int64_t ind = 2;
};
/// The inverse with respect to tensordot. Inputs: a.
inline constexpr Function<TensorInverse> tensorinv{"_npi_tensorinv"};

struct TensorSolve {
  Shape a_axes{};
};
/// x in tensordot(a, x) = b. Inputs: a, b.
inline constexpr Function<TensorSolve> tensorsolve{"_npi_tensorsolve"};

/// `flag` is 1 or -2 for the Frobenius norm, 2 for the nuclear norm, and else leaves it to `ord`.
struct Norm {
  double ord = 2;
  std::optional<Shape> axis{};
  bool keepdims = false;
  std::int64_t flag = -1;
};
/// A norm of vectors or of matrices.
inline constexpr Function<Norm> norm{"_npi_norm"};

/// An epsilon of 0 stands for the dtype's own.
struct MatrixRank {
  double finfo_eps32 = 0;
  double finfo_eps64 = 0;
  bool hermitian = false;
};
/// The number of singular values above a tolerance. Inputs: M, tol.
inline constexpr Function<MatrixRank> matrix_rank{"_npi_matrix_rank"};
/// The number of singular values that rounding doesn't explain. Inputs: M.
inline constexpr Function<MatrixRank> matrix_rank_none_tol{"_npi_matrix_rank_none_tol"};

/// Returns the solution, the residuals, the rank and the singular values.
struct LeastSquares {
  double rcond = -1;
  double finfo_eps32 = 0;
  double finfo_eps64 = 0;
  bool new_default = false;
};
/// The x that brings A x closest to B, the squares that remain, and A's rank and singular values.
/// Inputs: A, B.
inline constexpr Function<LeastSquares> lstsq{"_npi_lstsq"};

}  // namespace emmex::op::np
