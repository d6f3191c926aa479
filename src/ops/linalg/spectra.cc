// The factorisations that iterate: Jacobi's rotations, and shifted QR steps.

#include <algorithm>
#include <cmath>
#include <complex>
#include <numeric>
#include <tuple>

#include "base/error.h"
#include "ops/linalg/matrix.h"

namespace emmex::ops::linalg {
namespace {

constexpr int kMaxSweeps = 100;
constexpr double kPrecision = 0x1p-52;

double dot(std::span<const double> x, std::span<const double> y) {
  return std::inner_product(x.begin(), x.end(), y.begin(), 0.0);
}

void scale(std::span<double> x, double factor) {
  for (double& element : x) element *= factor;
}

double sign_of_largest(std::span<const double> x) {
  return *std::ranges::max_element(x, {}, [](double element) { return std::abs(element); }) < 0 ? -1
                                                                                                : 1;
}

void check_finite(const Matrix& a) {
  if (!std::isfinite(dot(a.cells, a.cells)))
    fail("a matrix has elements that are not finite, or too large");
}

struct Rotation {
  /// The Jacobi rotation that diagonalizes the symmetric matrix (first, both; both, second).
  Rotation(double first, double second, double both) {
    const double ratio = (second - first) / (2 * both);
    const double tangent = std::copysign(1.0, ratio) / (std::abs(ratio) + std::hypot(1.0, ratio));
    cosine = 1 / std::hypot(1.0, tangent);
    sine = tangent * cosine;
  }
  void turn(double& x, double& y) const {
    std::tie(x, y) = std::pair(cosine * x - sine * y, sine * x + cosine * y);
  }
  void turn_rows(Matrix& a, std::int64_t i, std::int64_t j) const {
    for (std::int64_t k = 0; k < a.columns; ++k) turn(a(i, k), a(j, k));
  }

  double cosine;
  double sine;
};

// Visits each pair of rows until `improve` finds nothing to do for any.
void sweep(std::int64_t rows, auto improve) {
  bool has_changed = true;
  for (int round = 0; has_changed && round < kMaxSweeps; ++round) {
    has_changed = false;
    for (std::int64_t i = 0; i < rows; ++i) {
      for (std::int64_t j = i + 1; j < rows; ++j) has_changed = improve(i, j) || has_changed;
    }
  }
}

// Sorts a row of values, and the rows of the matrices with them.
void sort_system(Matrix& values, std::initializer_list<Matrix*> matrices, auto comes_first) {
  for (auto value = values.cells.begin(); value != values.cells.end(); ++value) {
    const auto best = std::min_element(value, values.cells.end(), comes_first);
    if (best == value) continue;
    std::iter_swap(value, best);
    for (Matrix* const matrix : matrices)
      std::ranges::swap_ranges(matrix->row(value - values.cells.begin()),
                               matrix->row(best - values.cells.begin()));
  }
}

// Starts from the axis that the rows above have least of.
void complete_basis(Matrix& a, std::int64_t row) {
  std::vector<double> taken(a.columns);
  for (std::int64_t i = 0; i < row * a.columns; ++i)
    taken[i % a.columns] += a.cells[i] * a.cells[i];
  const std::int64_t axis = std::ranges::min_element(taken) - taken.begin();
  for (std::int64_t k = 0; k < a.columns; ++k) {
    a(row, k) = k == axis ? 1 : 0;
    for (std::int64_t above = 0; above < row; ++above) a(row, k) -= a(above, axis) * a(above, k);
  }
}

using Complex = std::complex<double>;
using ComplexMatrix = std::vector<std::vector<Complex>>;

// The Schur form: a = q t q*, with t upper triangular.
struct Schur {
  ComplexMatrix t;
  ComplexMatrix q;

  // The similarity on two neighbouring axes whose left side takes (x, y) to (r, 0).
  void rotate(std::size_t k, Complex x, Complex y) {
    if (y == 0.0) return;
    const double length = std::hypot(std::abs(x), std::abs(y));
    const Complex c = x / length;
    const Complex s = y / length;
    const auto mix = [](Complex& u, Complex& v, Complex by_u, Complex by_v) {
      std::tie(u, v) = std::pair(by_u * u + by_v * v, conj(by_u) * v - conj(by_v) * u);
    };
    for (std::size_t j = 0; j < t.size(); ++j) {
      mix(t[k][j], t[k + 1][j], conj(c), conj(s));
    }
    for (std::size_t i = 0; i < t.size(); ++i) {
      mix(t[i][k], t[i][k + 1], c, s);
      mix(q[i][k], q[i][k + 1], c, s);
    }
  }

  // With Wilkinson's shift, which every tenth step disturbs to break a cycle.
  void step(std::size_t first, std::size_t last, int count) {
    const Complex half = (t[last - 1][last - 1] - t[last][last]) / 2.0;
    const Complex root = std::sqrt(half * half + t[last - 1][last] * t[last][last - 1]);
    const Complex shift =
        t[last][last] +
        (std::abs(half + root) < std::abs(half - root) ? half + root : half - root) +
        (count % 10 == 0 ? std::abs(t[last][last - 1]) : 0);
    rotate(first, t[first][first] - shift, t[first + 1][first]);
    for (std::size_t k = first + 1; k < last; ++k) rotate(k, t[k][k - 1], t[k + 1][k - 1]);
  }
};

Schur schur_form(const Matrix& a, double negligible) {
  const auto side = static_cast<std::size_t>(a.rows);
  const ComplexMatrix zeros(side, std::vector<Complex>(side));
  Schur form = {zeros, zeros};
  for (std::size_t i = 0; i < side; ++i) {
    std::copy_n(&a.cells[i * side], side, form.t[i].begin());
    form.q[i][i] = 1;
  }
  for (std::size_t column = 0; column + 2 < side; ++column) {
    for (std::size_t row = side - 2; row > column; --row)
      form.rotate(row, form.t[row][column], form.t[row + 1][column]);
  }
  for (std::size_t last = side - 1; last > 0; --last) {
    for (int count = 1; std::abs(form.t[last][last - 1]) > negligible; ++count) {
      if (count > 10 * kMaxSweeps) fail("the eigenvalues don't converge");
      std::size_t first = last - 1;
      while (first > 0 && std::abs(form.t[first][first - 1]) > negligible) --first;
      form.step(first, last, count);
    }
  }
  return form;
}

void find_eigenvector(const Schur& form, std::size_t index, double negligible,
                      std::span<double> result) {
  std::vector<Complex> y(index + 1);
  y[index] = 1;
  for (std::size_t i = index; i-- > 0;) {
    const Complex gap = form.t[index][index] - form.t[i][i];
    y[i] = std::inner_product(y.begin(), y.end(), form.t[i].begin(), Complex()) /
           (std::abs(gap) > negligible ? gap : negligible);
  }
  std::vector<Complex> x;
  for (const auto& row : form.q)
    x.push_back(std::inner_product(y.begin(), y.end(), row.begin(), Complex()));
  const Complex largest = std::ranges::max(x, {}, [](Complex z) { return std::abs(z); });
  std::ranges::transform(x, result.begin(), [&](Complex z) { return (z / largest).real(); });
  scale(result, 1 / std::sqrt(dot(result, result)));
}

}  // namespace

Matrices symmetric_eigensystem(Matrix a) {
  check_finite(a);
  const double negligible = kPrecision * std::sqrt(dot(a.cells, a.cells)) / 16;
  Matrix vectors = Matrix::identity(a.rows);
  sweep(a.rows, [&](std::int64_t i, std::int64_t j) {
    if (std::abs(a(i, j)) <= negligible) return false;
    const Rotation rotation(a(i, i), a(j, j), a(i, j));
    rotation.turn_rows(a, i, j);
    rotation.turn_rows(vectors, i, j);
    for (std::int64_t k = 0; k < a.rows; ++k) rotation.turn(a(k, i), a(k, j));
    a(i, j) = a(j, i) = 0;
    return true;
  });
  Matrix values(1, a.rows);
  for (std::int64_t i = 0; i < a.rows; ++i) {
    values.cells[i] = a(i, i);
    scale(vectors.row(i), sign_of_largest(vectors.row(i)));
  }
  sort_system(values, {&vectors}, std::less());
  return {vectors, values};
}

Matrices general_eigensystem(const Matrix& a) {
  // Rounding to float32 can part a double eigenvalue into a pair that is this far from real.
  constexpr double kMaxImaginaryShare = 1e-3;
  check_finite(a);
  Matrices system = {Matrix(a.rows, a.rows), Matrix(1, a.rows)};
  if (a.rows == 0) return system;
  const double size = std::sqrt(dot(a.cells, a.cells)) + 1e-280;
  const Schur form = schur_form(a, kPrecision * size);
  for (std::int64_t i = 0; i < a.rows; ++i) {
    if (std::abs(form.t[i][i].imag()) > kMaxImaginaryShare * size)
      fail(ErrorKind::kNotImplemented, "complex eigenvalues are not supported");
    system[1].cells[i] = form.t[i][i].real();
    find_eigenvector(form, i, kPrecision * size, system[0].row(i));
  }
  return system;
}

// One-sided Jacobi (Hestenes): rotates the rows until they are orthogonal.
Matrices singular_system(Matrix a) {
  check_finite(a);
  const double negligible = kPrecision * std::sqrt(dot(a.cells, a.cells));
  Matrix left = Matrix::identity(a.rows);
  sweep(a.rows, [&](std::int64_t i, std::int64_t j) {
    const double first = dot(a.row(i), a.row(i));
    const double second = dot(a.row(j), a.row(j));
    const double both = dot(a.row(i), a.row(j));
    if (std::abs(both) <= 4 * kPrecision * std::sqrt(first) * std::sqrt(second) ||
        std::sqrt(std::min(first, second)) <= negligible)
      return false;
    const Rotation rotation(first, second, both);
    rotation.turn_rows(a, i, j);
    rotation.turn_rows(left, i, j);
    return true;
  });
  Matrix values(1, a.rows);
  for (std::int64_t i = 0; i < a.rows; ++i) values.cells[i] = std::sqrt(dot(a.row(i), a.row(i)));
  sort_system(values, {&left, &a}, std::greater());
  for (std::int64_t i = 0; i < a.rows; ++i) {
    if (values.cells[i] <= negligible) complete_basis(a, i);
    const double sign = sign_of_largest(a.row(i));
    scale(a.row(i), sign / std::sqrt(dot(a.row(i), a.row(i))));
    scale(left.row(i), sign);
  }
  return {left, values, a};
}

}  // namespace emmex::ops::linalg
