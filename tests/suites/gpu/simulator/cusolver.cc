// cuSOLVER, with LAPACK's conventions. Vectors come out with the signs that the host never gives.

#include <cusolverDn.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/linalg/matrix.h"
#include "suites/gpu/simulator/machine.h"

using namespace emmex;
using namespace emmex::simulator;

// NOLINTBEGIN(readability-identifier-naming): these are cuSOLVER's names.
struct cusolverDnContext {
  CUstream stream = nullptr;
};

namespace {

constexpr int kWorkspaceSize = 100;

template <class T>
T* on_host(const T* address, int count) {
  return reinterpret_cast<T*>(resolve(address, count * sizeof(T)));
}

// Column-major, with no gaps.
struct Columns {
  Columns(const double* address, int row_count, int column_count, int leading)
      : cells(on_host(address, row_count * column_count)), rows(row_count), columns(column_count) {
    require(leading == rows, "a leading dimension is the number of rows");
  }
  double& operator()(int row, int column) const { return cells[column * rows + row]; }

  std::vector<double> copy() const { return {cells, cells + (rows * columns)}; }
  void negate() const { std::transform(cells, cells + (rows * columns), cells, std::negate()); }

  // For the host's kernels, which see it transposed.
  ops::linalg::Items as_input(std::vector<double>& copied, std::array<double*, 3> results) const {
    const auto array_of = [](double* data, int size) {
      return ops::linalg::Items::Array{reinterpret_cast<std::byte*>(data), size};
    };
    return {.end = 1,
            .rows = columns,
            .columns = rows,
            .is_float64 = true,
            .in = {array_of(copied.data(), rows * columns)},
            .out = {array_of(results[0], columns * columns), array_of(results[1], columns),
                    array_of(results[2], rows * columns)}};
  }

  // Applies 1 - scale v v', for the v that is 1 at row k and below that `vectors`' column k.
  void reflect(const Columns& vectors, int k, double scale, int first_column) const {
    for (int j = first_column; j < columns; ++j) {
      double product = (*this)(k, j);
      for (int i = k + 1; i < rows; ++i) product += vectors(i, k) * (*this)(i, j);
      (*this)(k, j) -= scale * product;
      for (int i = k + 1; i < rows; ++i) (*this)(i, j) -= scale * product * vectors(i, k);
    }
  }

  double* cells;
  int rows;
  int columns;
};

cusolverStatus_t ask_for_workspace(int* size) {
  *size = kWorkspaceSize;
  return CUSOLVER_STATUS_SUCCESS;
}

// The work gives the status.
cusolverStatus_t run(const char* name, cusolverDnHandle_t handle, const double* workspace,
                     int* status, std::function<int()> work) {
  const Call call(name);
  launch(handle->stream, [=, device = handle->stream->device] {
    if (workspace != nullptr) use_workspace(device, workspace, kWorkspaceSize * sizeof(double), 0);
    *on_host(status, 1) = work();
  });
  return CUSOLVER_STATUS_SUCCESS;
}

}  // namespace

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle) {
  *handle = new cusolverDnContext;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDpotrf_bufferSize(cusolverDnHandle_t, cublasFillMode_t, int, double*,
                                             int, int* size) {
  return ask_for_workspace(size);
}
cusolverStatus_t cusolverDnDgetrf_bufferSize(cusolverDnHandle_t, int, int, double*, int,
                                             int* size) {
  return ask_for_workspace(size);
}
cusolverStatus_t cusolverDnDgeqrf_bufferSize(cusolverDnHandle_t, int, int, double*, int,
                                             int* size) {
  return ask_for_workspace(size);
}
cusolverStatus_t cusolverDnDgesvd_bufferSize(cusolverDnHandle_t, int, int, int* size) {
  return ask_for_workspace(size);
}
cusolverStatus_t cusolverDnDorgqr_bufferSize(cusolverDnHandle_t, int, int, int, const double*, int,
                                             const double*, int* size) {
  return ask_for_workspace(size);
}
cusolverStatus_t cusolverDnDsyevd_bufferSize(cusolverDnHandle_t, cusolverEigMode_t,
                                             cublasFillMode_t, int, const double*, int,
                                             const double*, int* size) {
  return ask_for_workspace(size);
}

cusolverStatus_t cusolverDnDpotrf(cusolverDnHandle_t handle, cublasFillMode_t part, int n,
                                  double* data, int leading, double* workspace, int /*size*/,
                                  int* status) {
  return run(__func__, handle, workspace, status, [=] {
    const Columns a(data, n, n, leading);
    const auto upper = [&](int i, int j) -> double& {
      return part == CUBLAS_FILL_MODE_UPPER ? a(i, j) : a(j, i);
    };
    for (int k = 0; k < n; ++k) {
      if (upper(k, k) <= 0) return k + 1;
      const double root = std::sqrt(upper(k, k));
      for (int j = k; j < n; ++j) upper(k, j) /= root;
      for (int j = k + 1; j < n; ++j) {
        for (int i = k + 1; i <= j; ++i) upper(i, j) -= upper(k, i) * upper(k, j);
      }
    }
    return 0;
  });
}

cusolverStatus_t cusolverDnDgetrf(cusolverDnHandle_t handle, int m, int n, double* data,
                                  int leading, double* workspace, int* pivots, int* status) {
  return run(__func__, handle, workspace, status, [=] {
    const Columns a(data, m, n, leading);
    for (int k = 0; k < n; ++k) {
      const auto size_of = [](double x) { return std::abs(x); };
      const int best = static_cast<int>(
          std::ranges::max_element(&a(k, k), &a(0, k) + m, {}, size_of) - &a(0, k));
      on_host(pivots, n)[k] = best + 1;
      if (a(best, k) == 0) return k + 1;
      for (int j = 0; j < n; ++j) std::swap(a(k, j), a(best, j));
      for (int i = k + 1; i < m; ++i) {
        a(i, k) /= a(k, k);
        for (int j = k + 1; j < n; ++j) a(i, j) -= a(i, k) * a(k, j);
      }
    }
    return 0;
  });
}

cusolverStatus_t cusolverDnDgetrs(cusolverDnHandle_t handle, cublasOperation_t form, int n,
                                  int count, const double* factors, int leading, const int* pivots,
                                  double* sides, int sides_leading, int* status) {
  if (form != CUBLAS_OP_N) return CUSOLVER_STATUS_NOT_SUPPORTED;
  return run(__func__, handle, nullptr, status, [=] {
    const Columns a(factors, n, n, leading);
    const Columns b(sides, n, count, sides_leading);
    for (int j = 0; j < count; ++j) {
      for (int k = 0; k < n; ++k) std::swap(b(k, j), b(on_host(pivots, n)[k] - 1, j));
      for (int i = 0; i < n; ++i) {
        for (int k = 0; k < i; ++k) b(i, j) -= a(i, k) * b(k, j);
      }
      for (int i = n - 1; i >= 0; --i) {
        for (int k = i + 1; k < n; ++k) b(i, j) -= a(i, k) * b(k, j);
        b(i, j) /= a(i, i);
      }
    }
    return 0;
  });
}

cusolverStatus_t cusolverDnDgeqrf(cusolverDnHandle_t handle, int m, int n, double* data,
                                  int leading, double* scales, double* workspace, int /*size*/,
                                  int* status) {
  return run(__func__, handle, workspace, status, [=] {
    const Columns a(data, m, n, leading);
    for (int k = 0; k < n; ++k) {
      double rest = 0;
      for (int i = k + 1; i < m; ++i) rest = std::hypot(rest, a(i, k));
      const double diagonal =
          rest == 0 ? a(k, k) : -std::copysign(std::hypot(a(k, k), rest), a(k, k));
      const double scale = on_host(scales, n)[k] = rest == 0 ? 0 : (diagonal - a(k, k)) / diagonal;
      for (int i = k + 1; i < m && rest != 0; ++i) a(i, k) /= a(k, k) - diagonal;
      a(k, k) = diagonal;
      a.reflect(a, k, scale, k + 1);
    }
    return 0;
  });
}

cusolverStatus_t cusolverDnDorgqr(cusolverDnHandle_t handle, int m, int n, int count, double* data,
                                  int leading, const double* scales, double* workspace,
                                  int /*size*/, int* status) {
  return run(__func__, handle, workspace, status, [=] {
    const Columns q(data, m, n, leading);
    std::vector<double> copy = q.copy();
    Columns vectors = q;
    vectors.cells = copy.data();
    for (int i = 0; i < m * n; ++i) q.cells[i] = i % m == i / m ? 1 : 0;
    for (int k = count - 1; k >= 0; --k) q.reflect(vectors, k, on_host(scales, count)[k], 0);
    return 0;
  });
}

cusolverStatus_t cusolverDnDsyevd(cusolverDnHandle_t handle, cusolverEigMode_t, cublasFillMode_t,
                                  int n, double* data, int leading, double* values,
                                  double* workspace, int /*size*/, int* status) {
  return run(__func__, handle, workspace, status, [=] {
    const Columns a(data, n, n, leading);
    std::vector<double> copy = a.copy();
    ops::linalg::symmetric_eigensystems(a.as_input(copy, {a.cells, on_host(values, n)}));
    a.negate();
    return 0;
  });
}

cusolverStatus_t cusolverDnDgesvd(cusolverDnHandle_t handle, signed char left_form,
                                  signed char right_form, int m, int n, double* data, int leading,
                                  double* values, double* u, int u_leading, double* vt,
                                  int vt_leading, double* workspace, int /*size*/, double* /*rest*/,
                                  int* status) {
  if (m < n || left_form != 'S' || right_form != 'S') return CUSOLVER_STATUS_INVALID_VALUE;
  return run(__func__, handle, workspace, status, [=] {
    const Columns a(data, m, n, leading);
    const Columns left(u, m, n, u_leading);
    const Columns right(vt, n, n, vt_leading);
    std::vector<double> copy = a.copy();
    std::vector<double> right_rows = right.copy();
    ops::linalg::singular_systems(
        a.as_input(copy, {right_rows.data(), on_host(values, n), left.cells}));
    left.negate();
    for (int i = 0; i < n * n; ++i) right(i / n, i % n) = -right_rows[i];
    return 0;
  });
}
// NOLINTEND(readability-identifier-naming)
