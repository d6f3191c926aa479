// The shape of the residuals depends on the matrix's rank, so this operator is opaque.

#include <algorithm>
#include <limits>

#include "array/families.h"
#include "emmex/ops/numpy_elementwise.h"
#include "emmex/ops/numpy_layout.h"
#include "emmex/ops/numpy_linalg.h"
#include "emmex/ops/numpy_products.h"
#include "emmex/ops/numpy_reduction.h"
#include "ir/numerics.h"
#include "ops/linalg/matrix.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using np::LeastSquares;

// As in LAPACK, a cut-off outside the open range from 0 to 1 means the rounding error.
double cutoff_of(const LeastSquares& p, const NDArray& a) {
  const bool is_double = a.dtype() == DType::kFloat64;
  const double given = is_double ? p.finfo_eps64 : p.finfo_eps32;
  const double epsilon = given > 0 ? given : is_double ? 0x1p-52 : 0x1p-23;
  if (p.new_default) return epsilon * static_cast<double>(std::ranges::max(a.shape()));
  return p.rcond > 0 && p.rcond < 1 ? p.rcond : epsilon / 2;
}

struct Fit {
  NDArray x;
  NDArray singular_values;
  std::int64_t rank = 0;
};

// In float64 whatever the dtype, as in NumPy: float32's noise would pass for singular values.
Fit fitted(const NDArray& a, const NDArray& b, double cutoff, Context context) {
  const auto [rows, columns, count] = std::array{a.shape()[0], a.shape()[1], b.shape()[1]};
  const std::int64_t longer = std::max(rows, columns);
  if (a.size() == 0) {
    return {NDArray::zeros({columns, count}, a.dtype(), context),
            NDArray::zeros({0}, a.dtype(), context)};
  }
  if (longer * std::max(count, std::min(rows, columns)) > std::numeric_limits<int>::max())
    fail("A {} and B {} are too large for LAPACK's 32-bit sizes", a.shape(), b.shape());
  std::vector<double> matrix = np::transpose(a).to_vector<double>();
  const std::vector<double> given = b.to_vector<double>();
  // LAPACK needs at least one right-hand side.
  std::vector<double> sides(longer * std::max<std::int64_t>(count, 1));
  for (std::int64_t i = 0; i < rows * count; ++i)
    sides[(i % count * longer) + (i / count)] = given[i];
  std::vector<double> values(std::min(rows, columns));
  const int rank = linalg::solve_least_squares(matrix, static_cast<int>(rows),
                                               static_cast<int>(columns), sides, cutoff, values);
  std::vector<double> x(columns * count);
  for (std::int64_t i = 0; i < columns * count; ++i)
    x[i] = sides[(i % count * longer) + (i / count)];
  return {NDArray::from({columns, count}, x, context).as_type(a.dtype()),
          NDArray::from({std::ssize(values)}, values, context).as_type(a.dtype()), rank};
}

OpaqueResult solved(const LeastSquares& p, const std::vector<NDArray>& arrays, Context context) {
  const NDArray& a = arrays[0];
  const NDArray& given = arrays[1];
  const int rank_of_b = given.shape().rank();
  if (a.shape().rank() != 2 || rank_of_b < 1 || rank_of_b > 2 || given.shape()[0] != a.shape()[0])
    fail("A is {} and B is {}, but a matrix and a vector or matrix of as many rows are needed",
         a.shape(), given.shape());
  const auto [rows, columns] = std::pair(a.shape()[0], a.shape()[1]);
  const NDArray b = given.view({rows, rank_of_b == 1 ? 1 : given.shape()[1]});
  const auto [x, values, rank] = fitted(a, b, cutoff_of(p, a), context);
  const bool is_trivial = a.size() == 0 || b.size() == 0;
  const NDArray misses = is_trivial ? b : np::subtract(b, np::matmul(a, x));
  const NDArray residuals = rank == columns && rows > columns
                                ? np::sum(np::square(misses), {.axis = Shape{0}})
                                : NDArray::zeros({0}, a.dtype(), context);
  return {{x.view(given.shape().with(0, columns)), residuals,
           NDArray::full({}, static_cast<double>(rank), DType::kInt64, context), values}};
}

OpaqueResult run_least_squares(const LeastSquares& p, OpaqueInputs& in) {
  const DType dtype = in.arrays[0].dtype();
  if (!ir::is_16_bit_float(dtype)) return solved(p, in.arrays, in.context);
  OpaqueResult result =
      solved(p, {in.arrays[0].as_type(DType::kFloat32), in.arrays[1].as_type(DType::kFloat32)},
             in.context);
  for (NDArray& output : result.outputs) {
    if (is_floating(output.dtype())) output = output.as_type(dtype);
  }
  return result;
}

}  // namespace

void add_least_squares_op(Registry& ops) {
  ops.add(np::lstsq,
          {.doc = "The x that brings A x closest to B, the squares that remain, and A's rank and "
                  "singular values.",
           .inputs = {"A", "B"},
           .outputs = [] { return numbered_outputs(4); },
           .params = {param(&LeastSquares::rcond, "rcond",
                            "Smaller shares of the largest singular value count as zero."),
                      param(&LeastSquares::finfo_eps32, "finfoEps32", "The epsilon of float32."),
                      param(&LeastSquares::finfo_eps64, "finfoEps64", "That of float64."),
                      param(&LeastSquares::new_default, "new_default",
                            "Take epsilon times the longer side for rcond.")},
           .types =
               [](Types& t) {
                 t.equate({0, 1, t.output(0), t.output(1), t.output(3)});
                 check_floating(t, 0);
                 t.unify(t.output(2), DType::kInt64);
               },
           .run = run_least_squares})
      .has_dynamic_shape = true;
}

}  // namespace emmex::ops
