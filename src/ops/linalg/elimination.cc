// Gaussian elimination and its kin: LU, Cholesky and triangular solves.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <vector>

#include "base/error.h"
#include "base/rounding.h"
#include "base/thread_pool.h"
#include "ops/linalg/lapack.h"
#include "ops/linalg/matrix.h"

namespace emmex::ops::linalg {
namespace {

template <class T>
struct Strided {
  T* cells;
  std::int64_t row_stride;
  std::int64_t column_stride = 1;

  T& operator()(std::int64_t row, std::int64_t column) const {
    return cells[(row * row_stride) + (column * column_stride)];
  }
  Strided transposed_if(bool condition) const {
    return condition ? Strided{cells, column_stride, row_stride} : *this;
  }
};

template <class T>
void swap_rows(T* cells, std::int64_t columns, int first, int second) {
  if (first == second) return;
  std::swap_ranges(cells + (first * columns), cells + ((first + 1) * columns),
                   cells + (second * columns));
}

// LAPACK's getrf, with the same view of the matrix and the same pivots.
void factorize_tiny(int side, double* cells, int* pivots) {
  const Strided<double> a = {cells, 1, side};
  for (int k = 0; k < side; ++k) {
    int pivot = k;
    for (int row = k + 1; row < side; ++row)
      pivot = std::abs(a(row, k)) > std::abs(a(pivot, k)) ? row : pivot;
    pivots[k] = pivot + 1;
    for (int column = 0; column < side; ++column) std::swap(a(k, column), a(pivot, column));
    if (a(k, k) == 0) return;
    for (int row = k + 1; row < side; ++row) {
      const double factor = a(row, k) /= a(k, k);
      if (factor == 0) continue;
      for (int column = k + 1; column < side; ++column) a(row, column) -= factor * a(k, column);
    }
  }
}

void substitute_tiny(Strided<const double> a, int side, bool is_lower, bool has_unit_diagonal,
                     Strided<double> x, std::int64_t count) {
  for (int step = 0; step < side; ++step) {
    const int row = is_lower ? step : side - 1 - step;
    for (int k = is_lower ? 0 : row + 1; k < (is_lower ? row : side); ++k) {
      const double factor = a(row, k);
      if (factor == 0) continue;
      for (std::int64_t i = 0; i < count; ++i) x(row, i) -= factor * x(k, i);
    }
    if (has_unit_diagonal) continue;
    const double diagonal = a(row, row);
    for (std::int64_t i = 0; i < count; ++i) x(row, i) /= diagonal;
  }
}

// Overwrites `count` right-hand sides with their solutions.
template <class T>
void substitute(const Items& items, const T* a, TriangularForm form, bool has_unit_diagonal, T* x,
                int count) {
  const int side = items.rows;
  const int x_stride = form.is_on_right ? side : count;
  if constexpr (std::is_same_v<T, double>) {
    if (items.is_tiny()) {
      const bool flips = form.is_transposed != form.is_on_right;
      return substitute_tiny(Strided<const T>{a, side}.transposed_if(flips), side,
                             form.is_lower != flips, has_unit_diagonal,
                             Strided<T>{x, x_stride}.transposed_if(form.is_on_right), count);
    }
  }
  const auto solve_some = [&](std::int64_t begin, std::int64_t end) {
    const auto some = static_cast<int>(end - begin);
    const T one = 1;
    lapack<T>().trsm(form.is_on_right ? "L" : "R", form.is_lower ? "U" : "L",
                     form.is_transposed ? "T" : "N", has_unit_diagonal ? "U" : "N",
                     form.is_on_right ? &side : &some, form.is_on_right ? &some : &side, &one, a,
                     &side, x + (form.is_on_right ? begin * side : begin), &x_stride, 1, 1, 1, 1);
  };
  if (!items.is_alone) return solve_some(0, count);
  // Each thread packs the whole triangle for itself.
  const std::int64_t grain = 32 + (500'000 / side / side);
  parallel_ranges(count, std::max(grain, divided_up<std::int64_t>(count, kMostLapackCalls)),
                  solve_some);
}

template <class T>
void store_determinant(const T* factors, const std::vector<int>& pivots, double& sign,
                       double& logarithm) {
  // The pivots are multiplied while that is safe, since a logarithm for each would take longer than
  // a tiny matrix's elimination.
  constexpr double kLarge = 1e100;
  const auto is_moderate = [](double x) { return x < kLarge && x > 1 / kLarge; };
  double product = 1;
  sign = 1;
  for (std::int64_t k = 0; k < std::ssize(pivots); ++k) {
    const double pivot = factors[k * (pivots.size() + 1)];
    if (pivot == 0) {
      sign = 0;
      logarithm = -std::numeric_limits<double>::infinity();
      return;
    }
    if ((pivots[k] != k + 1) != (pivot < 0)) sign = -sign;
    if (is_moderate(product * std::abs(pivot))) {
      product *= std::abs(pivot);
    } else {
      logarithm += std::log(std::abs(pivot));
    }
  }
  logarithm += std::log(product);
}

// LAPACK factorizes the transpose as P L U. So a is a lower triangle, times an upper one with a
// unit diagonal, times a permutation.
template <class T>
void solve_by_lu(const Items& items) {
  const int side = items.rows;
  const int count = side == 0 ? 0 : static_cast<int>(items.in[1].item_size / side);
  std::vector<T> factors(items.in[0].item_size);
  std::vector<int> pivots(side);
  for (std::int64_t item = items.begin; item < items.end; ++item) {
    std::copy_n(items.in[0].at<T>(item), factors.size(), factors.begin());
    if (int status = 0; !items.is_tiny()) {
      lapack<T>().getrf(&side, &side, factors.data(), &side, pivots.data(), &status);
    } else if constexpr (std::is_same_v<T, double>) {
      factorize_tiny(side, factors.data(), pivots.data());
    }
    double& sign = *items.out[1].at<double>(item);
    store_determinant(factors.data(), pivots, sign, *items.out[2].at<double>(item));
    if (sign == 0 || count == 0) continue;
    T* const x = items.out[0].at<T>(item);
    std::copy_n(items.in[1].at<T>(item), items.in[1].item_size, x);
    substitute(items, factors.data(), {.is_lower = true}, false, x, count);
    substitute(items, factors.data(), {.is_lower = false}, true, x, count);
    for (int k = side - 1; k >= 0; --k) swap_rows(x, count, k, pivots[k] - 1);
  }
}

template <class T>
void check_diagonal(const T* triangle, std::int64_t side) {
  for (std::int64_t k = 0; k < side; ++k) {
    if (triangle[k * (side + 1)] == 0) fail("a matrix is singular");
  }
}

template <class T>
void solve_by_substitution(const Items& items, TriangularForm form) {
  if (items.in[1].item_size == 0) return;
  const auto count = static_cast<int>(items.in[1].item_size / items.rows);
  for (std::int64_t item = items.begin; item < items.end; ++item) {
    check_diagonal(items.in[0].at<T>(item), items.rows);
    T* const x = items.out[0].at<T>(item);
    std::copy_n(items.in[1].at<T>(item), items.in[1].item_size, x);
    substitute<T>(items, items.in[0].at<T>(item), form, false, x, count);
  }
}

template <class T>
void copy_lower_triangle(const T* source, std::int64_t side, T* target) {
  for (std::int64_t row = 0; row < side; ++row)
    std::copy_n(source + (row * side), row + 1, target + (row * side));
}

template <class T>
void cholesky_tiny(Strided<const T> a, int side, Strided<T> factor) {
  for (int i = 0; i < side; ++i) {
    for (int j = 0; j <= i; ++j) {
      const T rest = a(i, j) - std::inner_product(&factor(i, 0), &factor(i, j), &factor(j, 0), T());
      factor(i, j) = i == j ? std::sqrt(rest) : rest / factor(j, j);
    }
  }
}

template <class T>
void factorize_by_cholesky(const Items& items) {
  const int side = items.rows;
  for (std::int64_t item = items.begin; item < items.end; ++item) {
    const Strided<T> factor = {items.out[0].at<T>(item), side};
    int status = 0;
    if (items.is_tiny()) {
      cholesky_tiny<T>({items.in[0].at<T>(item), side}, side, factor);
    } else {
      copy_lower_triangle(items.in[0].at<T>(item), side, factor.cells);
      lapack<T>().potrf("U", &side, factor.cells, &side, &status, 1);
    }
    // OpenBLAS lets a NaN pass.
    for (int k = 0; k < side; ++k) {
      if (status != 0 || !(factor(k, k) > 0)) fail("a matrix is not positive definite");
    }
  }
}

template <class T>
void invert_by_cholesky(const Items& items) {
  const int side = items.rows;
  for (std::int64_t item = items.begin; item < items.end; ++item) {
    const T* const factor = items.in[0].at<T>(item);
    const Strided<T> inverse = {items.out[0].at<T>(item), side};
    check_diagonal(factor, side);
    if (int status = 0; items.is_tiny()) {
      for (int k = 0; k < side; ++k) inverse(k, k) = 1;
      substitute(items, factor, {}, false, inverse.cells, side);
      substitute(items, factor, {.is_transposed = true}, false, inverse.cells, side);
    } else {
      copy_lower_triangle(factor, side, inverse.cells);
      lapack<T>().potri("U", &side, inverse.cells, &side, &status, 1);
    }
    // A few rows at a time, which share the cache lines that they are read from.
    constexpr int kAtOnce = 8;
    for (int first = 0; first < side; first += kAtOnce) {
      for (int j = first + 1; j < side; ++j) {
        for (int i = first; i < std::min(j, first + kAtOnce); ++i) inverse(i, j) = inverse(j, i);
      }
    }
  }
}

}  // namespace

void solve_systems(const Items& items) {
  (items.is_float64 ? solve_by_lu<double> : solve_by_lu<float>)(items);
}

void solve_triangular_systems(const Items& items, TriangularForm form) {
  (items.is_float64 ? solve_by_substitution<double> : solve_by_substitution<float>)(items, form);
}

void cholesky_factors(const Items& items) {
  (items.is_float64 ? factorize_by_cholesky<double> : factorize_by_cholesky<float>)(items);
}

void cholesky_inverses(const Items& items) {
  (items.is_float64 ? invert_by_cholesky<double> : invert_by_cholesky<float>)(items);
}

}  // namespace emmex::ops::linalg
