#include "ops/linalg/factorizations.h"

#include <algorithm>

#include "base/thread_pool.h"
#include "ops/linalg/matrix.h"

namespace emmex::ops::linalg {
namespace {

Value flipped(Value a) { return swap_last_axes(a); }
Value as_column(Value vectors) { return with_axis(vectors, vectors.rank()); }
Value as_row(Value vectors) { return with_axis(vectors, vectors.rank() - 1); }

// Runs a function for each item of the batch, whose results have these shapes.
Values for_each_matrix(const char* name, Values inputs, const std::vector<Shape>& shapes,
                       Matrices (*function)(Matrices)) {
  const Shape batch = batch_of(inputs[0]);
  const DType dtype = inputs[0].dtype();
  const auto kernel = [function, rank = batch.rank()](ir::HostArrays in, ir::HostArrays out) {
    parallel_ranges(
        in[0].shape().axes(0, rank).size(), 1 + 256 / (in[0].shape().back() + 1),
        [&](std::int64_t begin, std::int64_t end) {
          for (std::int64_t item = begin; item < end; ++item) {
            Matrices operands;
            for (const ir::HostArray& array : in) {
              std::vector<double>& cells =
                  operands.emplace_back(array.shape()[rank], array.shape().back()).cells;
              std::ranges::copy(array.elements<double>().subspan(item * cells.size(), cells.size()),
                                cells.begin());
            }
            for (int i = 0; const Matrix& result : function(std::move(operands)))
              std::ranges::copy(result.cells,
                                out[i++].elements<double>().data() + item * result.cells.size());
          }
        });
  };
  std::vector<ir::Type> types;
  types.reserve(shapes.size());
  for (const Shape& shape : shapes) types.push_back({DType::kFloat64, batch.followed_by(shape)});
  for (Value& input : inputs) input = cast(input, DType::kFloat64);
  Values results = host(name, inputs, types, kernel);
  for (Value& result : results) result = cast(result, dtype);
  return results;
}

Matrix scalar(double number) {
  Matrix result(1, 1);
  result.cells[0] = number;
  return result;
}

// The solution, or zeros, and then the sign and the logarithm of the determinant.
Values eliminated(Value a, Value b) {
  const std::int64_t side = side_of(a);
  if (batch_of(a) != batch_of(b) || b.shape()[b.rank() - 2] != side)
    fail("matrices {} don't suit right-hand sides {}", a.shape(), b.shape());
  return for_each_matrix("solve", {a, b}, {{side, b.shape().back()}, {}, {}}, [](Matrices in) {
    const Determinant determinant = solve_in_place(std::move(in[0]), in[1]);
    return Matrices{std::move(in[1]), scalar(determinant.sign), scalar(determinant.log_size)};
  });
}

Value solve_or_zeros(Value a, Value b) {
  return with_gradient(eliminated(a, b)[0], {a, b}, [](const Values& in, Value x, Value grad) {
    const Value by_b = solve_or_zeros(flipped(in[0]), grad);
    return Values{-matmul(by_b, flipped(x)), by_b};
  });
}

// Attaches to each result a gradient rule that sees its gradient, and zeros for the other results'.
Values with_joint_gradient(const Values& results, Value a,
                           Value (*rule)(const Values& results, const Values& grads)) {
  Values operands = results;
  operands.insert(operands.begin(), a);
  Values wrapped;
  for (std::size_t i = 0; i < results.size(); ++i) {
    wrapped.push_back(with_gradient(results[i], operands, [=](const Values& in, Value, Value grad) {
      const Values factors(in.begin() + 1, in.end());
      Values grads;
      for (const Value result : factors) grads.push_back(zeros_like(result));
      grads[i] = grad;
      return Values{rule(factors, grads)};
    }));
  }
  return wrapped;
}

// Element (i, j) over values[i] - values[j]; 0 for equal values, whose vectors are undetermined.
Value over_gaps(Value a, Value values) {
  const Value gaps = as_column(values) - as_row(values);
  return where(ir::equal(gaps, 0), 0, a / gaps);
}

Shape wide_sides(Value a) {
  const Shape sides = a.shape().axes(batch_of(a).rank(), a.rank());
  if (sides[0] > sides[1]) fail("matrices {} must not have more rows than columns", a.shape());
  return sides;
}

Value svd_gradient(const Values& factors, const Values& grads) {
  const Value values = factors[1];
  const Value right = factors[2];
  const auto turning = [&](int i) {
    const Value product = matmul(factors[i], flipped(grads[i]));
    return over_gaps(flipped(product) - product, square(values));
  };
  const Value middle =
      turning(0) * as_row(values) + diagonal_matrix(grads[1]) + as_column(values) * turning(2);
  const Value outside = grads[2] - matmul(matmul(grads[2], flipped(right)), right);
  return matmul(flipped(factors[0]), matmul(middle, right) + where(as_column(values) > 0,
                                                                   outside / as_column(values), 0));
}

}  // namespace

Shape batch_of(Value matrices) {
  if (matrices.rank() < 2) fail("shape {} must have at least 2 axes", matrices.shape());
  return matrices.shape().axes(0, matrices.rank() - 2);
}

std::int64_t side_of(Value matrices) {
  const std::int64_t side = matrices.shape()[batch_of(matrices).rank()];
  if (side != matrices.shape().back()) fail("matrices {} must be square", matrices.shape());
  return side;
}

Value identity_like(Value a) {
  return broadcast_to(
      cast(ir::equal(diagonal_offsets(a.graph(), side_of(a), side_of(a)), 0), a.dtype()),
      a.shape());
}

Value triangle(Value a, bool is_lower) {
  const Value offsets = diagonal_offsets(a.graph(), side_of(a), side_of(a));
  return where(is_lower ? offsets <= 0 : offsets >= 0, a, 0);
}

Value mirrored(Value a) {
  return where(diagonal_offsets(a.graph(), side_of(a), side_of(a)) <= 0, a, flipped(a));
}

Value solve(Value a, Value b) {
  return provided(not_equal(eliminated(a, b)[1], 0), solve_or_zeros(a, b), "a matrix is singular");
}

Value inverse(Value a) { return solve(a, identity_like(a)); }

// A singular matrix gets no gradient, as in MXNet.
Values log_determinant(Value a) {
  const Values results = eliminated(a, slice_axis(a, checked_axis(-1, a.shape()), 0, 0));
  return {stop_gradient(results[1]),
          with_gradient(results[2], {a}, [](const Values& in, Value, Value grad) {
            return Values{as_column(as_column(grad)) *
                          solve_or_zeros(flipped(in[0]), identity_like(in[0]))};
          })};
}

Value determinant(Value a) {
  const Values parts = log_determinant(cast(a, DType::kFloat64));
  return parts[0] * exp(parts[1]);
}

Value cholesky(Value a) {
  const Value factor =
      for_each_matrix("cholesky", {a}, {Shape::filled(2, side_of(a))},
                      [](Matrices in) { return Matrices{cholesky_factor(in[0])}; })[0];
  return with_gradient(factor, {a}, [](const Values&, Value lower, Value grad) {
    const Value upper = flipped(lower);
    return Values{solve(upper, flipped(solve(upper, mirrored(matmul(upper, grad))))) / 2};
  });
}

Values lq(Value a) {
  const Shape sides = wide_sides(a);
  const Values factors = for_each_matrix("lq", {a}, {sides, sides.with(1, sides[0])},
                                         [](Matrices in) { return lq_factors(std::move(in[0])); });
  return with_joint_gradient(factors, a, [](const Values& f, const Values& grads) {
    const Value middle =
        mirrored(matmul(flipped(f[1]), grads[1]) - matmul(grads[0], flipped(f[0])));
    return solve(flipped(f[1]), grads[0] + matmul(middle, f[0]));
  });
}

Values symmetric_eigen(Value a) {
  const std::int64_t side = side_of(a);
  const Values system =
      for_each_matrix("symmetric_eigen", {mirrored(a)}, {{side, side}, {side}},
                      [](Matrices in) { return symmetric_eigensystem(std::move(in[0])); });
  return with_joint_gradient(system, a, [](const Values& f, const Values& grads) {
    const Value turning = over_gaps(matmul(grads[0], flipped(f[0])), f[1]);
    return matmul(
        matmul(flipped(f[0]), (turning + flipped(turning)) / 2 + diagonal_matrix(grads[1])), f[0]);
  });
}

Values general_eigen(Value a) {
  const std::int64_t side = side_of(a);
  return for_each_matrix("eig", {stop_gradient(a)}, {{side, side}, {side}},
                         [](Matrices in) { return general_eigensystem(in[0]); });
}

Values svd(Value a) {
  const Shape sides = wide_sides(a);
  return with_joint_gradient(
      for_each_matrix("svd", {a}, {sides.with(1, sides[0]), {sides[0]}, sides},
                      [](Matrices in) { return singular_system(std::move(in[0])); }),
      a, svd_gradient);
}

}  // namespace emmex::ops::linalg
