#pragma once

// The host kernels of the factorizations, in float32 or float64. Matrices are row-major, so LAPACK
// sees each transposed.

#include <array>
#include <cstdint>
#include <span>

#include "ir/primitives.h"

namespace emmex::ops::linalg {

/// Matrices with at most this many rows are factorized in float64, which costs no more there. They
/// are eliminated by plain loops, since a call of LAPACK would take longer than the work.
inline constexpr int kMostTinyRows = 8;

/// One thread's part of a batch. Results start as zeros.
struct Items {
  /// A batch of matrices, vectors or numbers.
  struct Array {
    std::byte* data = nullptr;
    std::int64_t item_size = 0;

    template <class T>
    T* at(std::int64_t item) const {
      return reinterpret_cast<T*>(data) + (item * item_size);
    }
  };

  std::int64_t begin = 0;
  std::int64_t end = 0;
  /// Of the first input's matrices.
  int rows = 0;
  int columns = 0;
  bool is_float64 = false;
  /// Whether the batch is one matrix, which leaves the other threads free.
  bool is_alone = false;
  /// Those that the kernel wasn't given are null.
  std::array<Array, 2> in{};
  std::array<Array, 3> out{};

  bool is_tiny() const { return rows <= kMostTinyRows; }
};

/// Which system a triangular matrix poses.
struct TriangularForm {
  /// The triangle that is read.
  bool is_lower = true;
  bool is_transposed = false;
  /// x a = b, and not a x = b.
  bool is_on_right = false;
};

/// From a and b: x in a x = b, or zeros if a is singular. Then, as float64, the determinant's sign
/// and the logarithm of its absolute value.
void solve_systems(const Items& items);
/// From a and b, x. Throws if a is singular.
void solve_triangular_systems(const Items& items, TriangularForm form);
/// The lower factor; reads only the lower triangle.
void cholesky_factors(const Items& items);
/// From a lower Cholesky factor, the inverse of the matrix that it stands for.
void cholesky_inverses(const Items& items);
/// Q and L, for a matrix that is not tall, with LAPACK's signs.
void lq_factors(const Items& items);

// Each vector has the sign that makes its largest element positive. Given only one result, these
// compute only the values.

/// The eigenvectors as rows, and the ascending eigenvalues.
void symmetric_eigensystems(const Items& items);
/// The same for any matrix, in LAPACK's order; throws if an eigenvalue is not real.
void general_eigensystems(const Items& items);
/// For a matrix that is not tall: the left vectors as rows, the descending singular values, and the
/// right vectors as rows.
void singular_systems(const Items& items);

/// Overwrites the first elements of each column of b with those of the shortest x that brings a x
/// closest to it, and returns a's rank. Here a and b are column-major, and b's columns are as long
/// as a's longer side. Singular values up to `cutoff` times the largest count as zero.
int solve_least_squares(std::span<double> a, int rows, int columns, std::span<double> b,
                        double cutoff, std::span<double> singular_values);

}  // namespace emmex::ops::linalg
