// The factorizations by orthogonal transformations: LQ, eigensystems and the SVD.

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <span>
#include <vector>

#include "base/error.h"
#include "ops/linalg/lapack.h"
#include "ops/linalg/matrix.h"

namespace emmex::ops::linalg {
namespace {

// The workspace of one routine, for matrices of one shape.
template <class T>
class Workspace {
 public:
  /// Calls routine(work, lwork, info), and before its first call asks it for the size. Returns
  /// whether it succeeded.
  bool run(auto routine) {
    int status = 0;
    if (cells_.empty()) {
      T wanted = 0;
      const int query = -1;
      routine(&wanted, &query, &status);
      // A float may have rounded it down.
      const double size = (wanted * (1 + 0x1p-22)) + 1;
      if (size < 1 || size > std::numeric_limits<int>::max())
        fail("a matrix is too large for LAPACK's 32-bit sizes");
      cells_.resize(static_cast<std::size_t>(size));
    }
    const auto size = static_cast<int>(cells_.size());
    routine(cells_.data(), &size, &status);
    return status == 0;
  }

 private:
  std::vector<T> cells_;
};

template <class T>
double length_of(std::span<T> x) {
  const auto square = [](double element) { return element * element; };
  return std::sqrt(std::transform_reduce(x.begin(), x.end(), 0.0, std::plus(), square));
}

template <class T>
void check_finite(std::span<T> cells) {
  if (!std::isfinite(length_of(cells)))
    fail("a matrix has elements that are not finite, or too large");
}

template <class T>
std::span<const T> finite_matrix(const Items& items, std::int64_t item) {
  const std::span<const T> cells(items.in[0].at<T>(item), items.in[0].item_size);
  check_finite(cells);
  return cells;
}

template <class T>
void scale_by(std::span<T> x, double factor) {
  for (T& element : x) element *= static_cast<T>(factor);
}

// Of elements that are equal but for rounding the first counts, so that the sign of a vector such
// as (1, -1) depends on neither the dtype nor the processor.
template <class T>
double sign_of_largest(std::span<T> x) {
  T largest = 0;
  for (const T element : x) largest = std::max(largest, std::abs(element));
  largest *= 1 - (8 * std::numeric_limits<T>::epsilon());
  const auto first = std::ranges::find_if(x, [&](T y) { return std::abs(y) >= largest; });
  return first != x.end() && *first < 0 ? -1 : 1;
}

template <class T>
std::span<T> row_of(T* matrix, std::int64_t row, std::int64_t columns) {
  return {matrix + (row * columns), static_cast<std::size_t>(columns)};
}

template <class T>
void transpose_square(const T* source, std::int64_t side, T* target) {
  for (std::int64_t i = 0; i < side; ++i) {
    for (std::int64_t j = 0; j < side; ++j) target[(i * side) + j] = source[(j * side) + i];
  }
}

// The QR factorization of the transpose.
template <class T>
void find_lq_factors(const Items& items) {
  const int m = items.columns;
  const int n = items.rows;
  std::vector<T> scales(n);
  Workspace<T> factorizing;
  Workspace<T> expanding;
  for (std::int64_t item = items.begin; n > 0 && item < items.end; ++item) {
    T* const q = items.out[0].at<T>(item);
    std::copy_n(items.in[0].at<T>(item), items.in[0].item_size, q);
    factorizing.run([&](T* work, const int* size, int* status) {
      lapack<T>().geqrf(&m, &n, q, &m, scales.data(), work, size, status);
    });
    for (std::int64_t row = 0; row < n; ++row)
      std::copy_n(q + (row * m), row + 1, items.out[1].at<T>(item) + (row * n));
    expanding.run([&](T* work, const int* size, int* status) {
      lapack<T>().orgqr(&m, &n, &n, q, &m, scales.data(), work, size, status);
    });
  }
}

template <class T>
void find_symmetric_eigensystems(const Items& items) {
  const int n = items.rows;
  const bool has_vectors = items.out[1].data != nullptr;
  const int integer_count = 3 + (5 * n);
  std::vector<int> integers(integer_count);
  std::vector<T> copy(has_vectors ? 0 : items.in[0].item_size);
  Workspace<T> workspace;
  for (std::int64_t item = items.begin; n > 0 && item < items.end; ++item) {
    T* const a = has_vectors ? items.out[0].at<T>(item) : copy.data();
    T* const values = items.out[has_vectors ? 1 : 0].at<T>(item);
    std::ranges::copy(finite_matrix<T>(items, item), a);
    const bool has_converged = workspace.run([&](T* work, const int* size, int* status) {
      lapack<T>().syevd(has_vectors ? "V" : "N", "L", &n, a, &n, values, work, size,
                        integers.data(), &integer_count, status, 1, 1);
    });
    if (!has_converged) fail("the eigenvalues don't converge");
    for (int i = 0; has_vectors && i < n; ++i)
      scale_by(row_of(a, i, n), sign_of_largest(row_of(a, i, n)));
  }
}

template <class T>
void find_general_eigensystems(const Items& items) {
  // Rounding to float32 can part a double eigenvalue into a pair that is this far from real.
  constexpr double kMaxImaginaryShare = 1e-3;
  const int n = items.rows;
  const bool has_vectors = items.out[1].data != nullptr;
  std::vector<T> a(items.in[0].item_size);
  std::vector<T> imaginary(n);
  Workspace<T> workspace;
  for (std::int64_t item = items.begin; n > 0 && item < items.end; ++item) {
    const std::span<const T> matrix = finite_matrix<T>(items, item);
    T* const vectors = has_vectors ? items.out[0].at<T>(item) : nullptr;
    T* const values = items.out[has_vectors ? 1 : 0].at<T>(item);
    transpose_square(matrix.data(), n, a.data());
    const bool has_converged = workspace.run([&](T* work, const int* size, int* status) {
      lapack<T>().geev("N", has_vectors ? "V" : "N", &n, a.data(), &n, values, imaginary.data(),
                       nullptr, &n, vectors, &n, work, size, status, 1, 1);
    });
    if (!has_converged) fail("the eigenvalues don't converge");
    if (std::ranges::max(imaginary) > kMaxImaginaryShare * length_of(matrix))
      fail(ErrorKind::kNotImplemented, "complex eigenvalues are not supported");
    for (int i = 0; has_vectors && i < n; ++i) {
      const std::span<T> vector = row_of(vectors, i, n);
      // Such a pair has one vector, stored as its real part and then its imaginary one.
      if (imaginary[i] < 0) std::ranges::copy(row_of(vectors, i - 1, n), vector.begin());
      scale_by(vector, sign_of_largest(vector) / length_of(vector));
    }
  }
}

// The left vectors of the transpose are our right ones.
template <class T>
void find_singular_systems(const Items& items) {
  const int m = items.columns;
  const int n = items.rows;
  const bool has_vectors = items.out[1].data != nullptr;
  std::vector<T> a(items.in[0].item_size);
  std::vector<T> left_columns(items.out[0].item_size);
  std::vector<int> integers(8L * n);
  Workspace<T> workspace;
  for (std::int64_t item = items.begin; n > 0 && item < items.end; ++item) {
    T* const values = items.out[has_vectors ? 1 : 0].at<T>(item);
    T* const right = items.out[2].at<T>(item);
    std::ranges::copy(finite_matrix<T>(items, item), a.begin());
    const bool has_converged = workspace.run([&](T* work, const int* size, int* status) {
      lapack<T>().gesdd(has_vectors ? "S" : "N", &m, &n, a.data(), &m, values, right, &m,
                        left_columns.data(), &n, work, size, integers.data(), status, 1);
    });
    if (!has_converged) fail("the singular values don't converge");
    if (!has_vectors) continue;
    T* const left = items.out[0].at<T>(item);
    transpose_square(left_columns.data(), n, left);
    for (int i = 0; i < n; ++i) {
      const double sign = sign_of_largest(row_of(right, i, m));
      scale_by(row_of(right, i, m), sign);
      scale_by(row_of(left, i, n), sign);
    }
  }
}

}  // namespace

void lq_factors(const Items& items) {
  (items.is_float64 ? find_lq_factors<double> : find_lq_factors<float>)(items);
}

void symmetric_eigensystems(const Items& items) {
  (items.is_float64 ? find_symmetric_eigensystems<double>
                    : find_symmetric_eigensystems<float>)(items);
}

void general_eigensystems(const Items& items) {
  (items.is_float64 ? find_general_eigensystems<double> : find_general_eigensystems<float>)(items);
}

void singular_systems(const Items& items) {
  (items.is_float64 ? find_singular_systems<double> : find_singular_systems<float>)(items);
}

int solve_least_squares(std::span<double> a, int rows, int columns, std::span<double> b,
                        double cutoff, std::span<double> singular_values) {
  check_finite(a);
  const int longer = std::max(rows, columns);
  const auto count = static_cast<int>(b.size() / longer);
  // LAPACK would complain on stdout about a column that is not finite.
  std::vector<int> spoiled;
  for (int i = 0; i < count; ++i) {
    const std::span<double> column = row_of(b.data(), i, longer);
    if (std::ranges::all_of(column, [](double x) { return std::isfinite(x); })) continue;
    spoiled.push_back(i);
    std::ranges::fill(column, 0);
  }
  // It needs 11 for each singular value, and 3 more for each time that their number can be halved.
  std::vector<int> integers(singular_values.size() * (11 + (3 * 32)));
  int rank = 0;
  const bool has_converged =
      Workspace<double>().run([&](double* work, const int* size, int* status) {
        lapack<double>().gelsd(&rows, &columns, &count, a.data(), &rows, b.data(), &longer,
                               singular_values.data(), &cutoff, &rank, work, size, integers.data(),
                               status);
      });
  if (!has_converged) fail("the singular values don't converge");
  for (const int i : spoiled)
    std::ranges::fill(row_of(b.data(), i, longer), std::numeric_limits<double>::quiet_NaN());
  return rank;
}

}  // namespace emmex::ops::linalg
