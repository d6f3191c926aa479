#pragma once

// Linear algebra on the last two axes, with gradients. Each function checks its operands' shapes.

#include "ops/linalg/matrix.h"
#include "ops/registry.h"

namespace emmex::ops::linalg {

/// The axes before the last two.
Shape batch_of(Value matrices);
/// The side of square matrices.
std::int64_t side_of(Value matrices);

Value identity_like(Value a);
/// Keeps one triangle, and zeroes the other.
Value triangle(Value a, bool is_lower);
/// The symmetric matrices that have that lower triangle.
Value mirrored(Value a);

/// x in a x = b. A singular matrix is an error of the result.
Value solve(Value a, Value b);
Value solve_triangular(Value a, Value b, TriangularForm form);
Value inverse(Value a);
/// The determinant's sign, and the logarithm of its absolute value.
Values log_determinant(Value a);
/// As float64.
Value determinant(Value a);
/// The lower factor.
Value cholesky(Value a);
/// The inverse of the matrix that has this lower factor.
Value cholesky_inverse(Value lower);
/// The LQ factorization, as Q and L.
Values lq(Value a);
/// The eigenvectors as rows, and the eigenvalues: ascending for the symmetric form.
Values symmetric_eigen(Value a);
Values general_eigen(Value a);
/// U transposed, the descending singular values, and V transposed.
Values svd(Value a);

// The values alone, which take a fraction of the time.
Value symmetric_eigenvalues(Value a);
Value general_eigenvalues(Value a);
Value singular_values(Value a);

}  // namespace emmex::ops::linalg
