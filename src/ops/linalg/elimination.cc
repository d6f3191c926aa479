// The factorisations that take a fixed number of steps.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "ops/linalg/matrix.h"

namespace emmex::ops::linalg {
namespace {

void subtract_multiple(std::span<double> target, double factor, std::span<const double> source) {
  if (factor == 0) return;
  for (std::size_t i = 0; i < target.size(); ++i) target[i] -= factor * source[i];
}

// Applies a Householder reflection to each row from `first` on; the normal covers its last
// elements.
void reflect_rows(Matrix& a, std::int64_t first, std::span<const double> normal) {
  for (std::int64_t row = first; row < a.rows; ++row) {
    const std::span<double> tail = a.row(row).last(normal.size());
    subtract_multiple(tail, 2 * std::inner_product(tail.begin(), tail.end(), normal.begin(), 0.0),
                      normal);
  }
}

// Of the plane that mirrors a vector onto its first axis; empty if it lies there already.
std::vector<double> householder_normal(std::span<const double> x) {
  const double rest = std::inner_product(x.begin() + 1, x.end(), x.begin() + 1, 0.0);
  if (rest == 0) return {};
  std::vector<double> normal(x.begin(), x.end());
  normal[0] += std::copysign(std::sqrt(x[0] * x[0] + rest), x[0]);
  const double length = std::sqrt(normal[0] * normal[0] + rest);
  for (double& element : normal) element /= length;
  return normal;
}

}  // namespace

Matrix Matrix::identity(std::int64_t side) {
  Matrix result(side, side);
  for (std::int64_t i = 0; i < side; ++i) result(i, i) = 1;
  return result;
}

Determinant solve_in_place(Matrix a, Matrix& b) {
  Determinant determinant = {1, 0};
  for (std::int64_t k = 0; k < a.rows; ++k) {
    std::int64_t pivot = k;
    for (std::int64_t row = k + 1; row < a.rows; ++row)
      pivot = std::abs(a(row, k)) > std::abs(a(pivot, k)) ? row : pivot;
    if (a(pivot, k) == 0) {
      std::ranges::fill(b.cells, 0);
      return {0, -INFINITY};
    }
    if (pivot != k) {
      std::ranges::swap_ranges(a.row(k), a.row(pivot));
      std::ranges::swap_ranges(b.row(k), b.row(pivot));
    }
    determinant.sign *= (pivot != k) != (a(k, k) < 0) ? -1 : 1;
    determinant.log_size += std::log(std::abs(a(k, k)));
    for (std::int64_t row = k + 1; row < a.rows; ++row) {
      const double factor = a(row, k) / a(k, k);
      subtract_multiple(a.row(row).subspan(k), factor, a.row(k).subspan(k));
      subtract_multiple(b.row(row), factor, b.row(k));
    }
  }
  for (std::int64_t k = a.rows - 1; k >= 0; --k) {
    for (double& element : b.row(k)) element /= a(k, k);
    for (std::int64_t row = 0; row < k; ++row) subtract_multiple(b.row(row), a(row, k), b.row(k));
  }
  return determinant;
}

Matrix cholesky_factor(const Matrix& a) {
  Matrix factor(a.rows, a.rows);
  for (std::int64_t i = 0; i < a.rows; ++i) {
    for (std::int64_t j = 0; j <= i; ++j) {
      const double rest =
          a(i, j) - std::inner_product(&factor(i, 0), &factor(i, j), &factor(j, 0), 0.0);
      if (i == j && !(rest > 0)) fail("a matrix is not positive definite");
      factor(i, j) = i == j ? std::sqrt(rest) : rest / factor(j, j);
    }
  }
  return factor;
}

Matrices lq_factors(Matrix a) {
  std::vector<std::vector<double>> normals;
  Matrices factors = {Matrix(a.rows, a.columns), Matrix(a.rows, a.rows)};
  for (std::int64_t k = 0; k < a.rows; ++k) {
    reflect_rows(a, k, normals.emplace_back(householder_normal(a.row(k).subspan(k))));
    std::ranges::copy(a.row(k).first(k + 1), factors[1].row(k).begin());
    factors[0](k, k) = 1;
  }
  for (std::int64_t k = a.rows - 1; k >= 0; --k) reflect_rows(factors[0], k, normals[k]);
  return factors;
}

}  // namespace emmex::ops::linalg
