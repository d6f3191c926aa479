#pragma once

// Factorisations of one matrix on the host, in double precision.

#include <cstdint>
#include <span>
#include <vector>

namespace emmex::ops::linalg {

struct Matrix {
  Matrix(std::int64_t row_count, std::int64_t column_count)
      : rows(row_count), columns(column_count), cells(rows * columns) {}
  static Matrix identity(std::int64_t side);

  double& operator()(std::int64_t row, std::int64_t column) {
    return cells[row * columns + column];
  }
  double operator()(std::int64_t row, std::int64_t column) const {
    return cells[row * columns + column];
  }
  std::span<double> row(std::int64_t index) {
    return std::span(cells).subspan(index * columns, columns);
  }

  std::int64_t rows;
  std::int64_t columns;
  std::vector<double> cells;
};

using Matrices = std::vector<Matrix>;

struct Determinant {
  /// 0 for a singular matrix.
  double sign;
  double log_size;
};

/// Overwrites b with the solution of a x = b, or with zeros if a is singular.
Determinant solve_in_place(Matrix a, Matrix& b);
/// The lower factor; reads only the lower triangle.
Matrix cholesky_factor(const Matrix& a);
/// Q and L, for a matrix that is not tall, with LAPACK's signs.
Matrices lq_factors(Matrix a);

// Each vector has the sign that makes its largest element positive.

/// The eigenvectors as rows, and a row of ascending eigenvalues.
Matrices symmetric_eigensystem(Matrix a);
/// The eigenvectors and eigenvalues of any matrix, in no particular order; throws if an eigenvalue
/// is not real.
Matrices general_eigensystem(const Matrix& a);
/// For a matrix that is not tall: the left vectors as rows, a row of descending singular values,
/// and the right vectors as rows.
Matrices singular_system(Matrix a);

}  // namespace emmex::ops::linalg
