#include "ops/linalg/factorizations.h"

#include <algorithm>
#include <limits>

#include "base/rounding.h"
#include "base/thread_pool.h"
#include "ops/linalg/lapack.h"

namespace emmex::ops::linalg {
namespace {

Value flipped(Value a) { return swap_last_axes(a); }
Value as_column(Value vectors) { return with_axis(vectors, vectors.rank()); }
Value as_row(Value vectors) { return with_axis(vectors, vectors.rank() - 1); }

// The column minus the row of each element. float32 holds it for any matrix that fits in memory,
// and has the fastest kernels.
Value offsets_in(Value square) {
  const Value index = iota(square.graph(), side_of(square), DType::kFloat32);
  return as_row(index) - as_column(index);
}

void share_out(ir::HostArrays in, ir::HostArrays out,
               const std::function<void(const Items&)>& kernel) {
  // About the multiply-adds that are worth waking another thread for.
  constexpr std::int64_t kGrainWork = 50'000;
  const Shape& shape = in[0].shape();
  const std::int64_t count = shape.axes(0, shape.rank() - 2).size();
  if (count == 0) return;
  Items all = {.rows = static_cast<int>(shape[shape.rank() - 2]),
               .columns = static_cast<int>(shape.back()),
               .is_float64 = in[0].type->dtype == DType::kFloat64,
               .is_alone = count == 1};
  const auto array_of = [&](const ir::HostArray& array) {
    const std::int64_t item_size = array.shape().size() / count;
    if (item_size > std::numeric_limits<int>::max())
      fail("matrices {} are too large for LAPACK's 32-bit sizes", array.shape());
    return Items::Array{array.data, item_size};
  };
  std::ranges::transform(in, all.in.begin(), array_of);
  std::ranges::transform(out, all.out.begin(), array_of);
  const std::int64_t work = 200 + ((all.in[0].item_size + all.in[1].item_size) * all.rows);
  parallel_ranges(count, std::max(kGrainWork / work, divided_up(count, kMostLapackCalls)),
                  [&](std::int64_t begin, std::int64_t end) {
                    Items items = all;
                    items.begin = begin;
                    items.end = end;
                    kernel(items);
                  });
}

// Runs a kernel on each item of the batch, whose results have these shapes. Those that are single
// numbers are float64, and the others have the first input's dtype.
Values for_each_matrix(std::string name, Values inputs, const std::vector<Shape>& shapes,
                       const std::function<void(const Items&)>& kernel) {
  const Shape batch = batch_of(inputs[0]);
  const DType given = inputs[0].dtype();
  const bool is_tiny = inputs[0].shape()[batch.rank()] <= kMostTinyRows;
  const DType dtype = given == DType::kFloat32 && !is_tiny ? given : DType::kFloat64;
  std::vector<ir::Type> types;
  types.reserve(shapes.size());
  for (const Shape& shape : shapes)
    types.push_back({shape.rank() == 0 ? DType::kFloat64 : dtype, batch.followed_by(shape)});
  for (Value& input : inputs) input = cast(input, dtype);
  Values results =
      host(std::move(name), inputs, types,
           [kernel](ir::HostArrays in, ir::HostArrays out) { share_out(in, out, kernel); });
  for (Value& result : results)
    result = result.rank() == batch.rank() ? result : cast(result, given);
  return results;
}

// The shape of one matrix of right-hand sides.
Shape right_sides(Value a, Value b, bool is_on_right) {
  const std::int64_t side = side_of(a);
  if (batch_of(a) != batch_of(b) || b.shape()[b.rank() - (is_on_right ? 1 : 2)] != side)
    fail("matrices {} don't suit right-hand sides {}", a.shape(), b.shape());
  return b.shape().axes(b.rank() - 2, b.rank());
}

// The solution, or zeros, and then the sign and the logarithm of the determinant.
Values eliminated(Value a, Value b) {
  return for_each_matrix("solve", {a, b}, {right_sides(a, b, false), {}, {}}, solve_systems);
}

Value solve_or_zeros(Value a, Value b) {
  return with_gradient(eliminated(a, b)[0], {a, b}, [](const Values& in, Value x, Value grad) {
    const Value by_b = solve_or_zeros(flipped(in[0]), grad);
    return Values{-matmul(by_b, flipped(x)), by_b};
  });
}

// In float64, since the determinant's rounding error is its logarithm's absolute one. A singular
// matrix gets no gradient, as in MXNet.
Values precise_log_determinant(Value a) {
  const Values results = eliminated(a, slice_axis(a, checked_axis(-1, a.shape()), 0, 0));
  return {stop_gradient(results[1]),
          with_gradient(results[2], {a}, [](const Values& in, Value, Value grad) {
            const Value inverse = solve_or_zeros(flipped(in[0]), identity_like(in[0]));
            return Values{
                cast(as_column(as_column(grad)) * cast(inverse, grad.dtype()), in[0].dtype())};
          })};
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
  return broadcast_to(cast(ir::equal(offsets_in(a), 0), a.dtype()), a.shape());
}

Value triangle(Value a, bool is_lower) {
  const Value offsets = offsets_in(a);
  return where(is_lower ? offsets <= 0 : offsets >= 0, a, 0);
}

Value mirrored(Value a) { return where(offsets_in(a) <= 0, a, flipped(a)); }

Value solve(Value a, Value b) {
  return provided(not_equal(eliminated(a, b)[1], 0), solve_or_zeros(a, b), "a matrix is singular");
}

Value inverse(Value a) { return solve(a, identity_like(a)); }

Value solve_triangular(Value a, Value b, TriangularForm form) {
  const std::string name =
      text("triangular_solve {}{}{}", form.is_lower ? "lower" : "upper",
           form.is_transposed ? " transposed" : "", form.is_on_right ? " right" : "");
  const Value solution =
      for_each_matrix(name, {a, b}, {right_sides(a, b, form.is_on_right)},
                      [form](const Items& items) { solve_triangular_systems(items, form); })[0];
  return with_gradient(solution, {a, b}, [form](const Values& in, Value x, Value grad) {
    const Value by_b =
        solve_triangular(in[0], grad, {form.is_lower, !form.is_transposed, form.is_on_right});
    const auto [first, second] =
        form.is_transposed == form.is_on_right ? std::pair(by_b, x) : std::pair(x, by_b);
    const Value product =
        form.is_on_right ? matmul(flipped(first), second) : matmul(first, flipped(second));
    return Values{triangle(-product, form.is_lower), by_b};
  });
}

Values log_determinant(Value a) {
  const Values parts = precise_log_determinant(a);
  return {cast(parts[0], a.dtype()), cast(parts[1], a.dtype())};
}

Value determinant(Value a) {
  const Values parts = precise_log_determinant(a);
  return parts[0] * exp(parts[1]);
}

Value cholesky(Value a) {
  const Value factor =
      for_each_matrix("cholesky", {a}, {Shape::filled(2, side_of(a))}, cholesky_factors)[0];
  return with_gradient(factor, {a}, [](const Values&, Value lower, Value grad) {
    const Value middle = mirrored(matmul(flipped(lower), grad)) / 2;
    return Values{solve_triangular(lower, solve_triangular(lower, middle, {.is_on_right = true}),
                                   {.is_transposed = true})};
  });
}

Value cholesky_inverse(Value lower) {
  const Value result = for_each_matrix("cholesky_inverse", {lower},
                                       {Shape::filled(2, side_of(lower))}, cholesky_inverses)[0];
  return with_gradient(result, {lower}, [](const Values& in, Value inverse, Value grad) {
    const Value product = matmul(inverse, grad + flipped(grad));
    return Values{triangle(
        -solve_triangular(in[0], product, {.is_transposed = true, .is_on_right = true}), true)};
  });
}

Values lq(Value a) {
  const Shape sides = wide_sides(a);
  const Values factors = for_each_matrix("lq", {a}, {sides, sides.with(1, sides[0])}, lq_factors);
  return with_joint_gradient(factors, a, [](const Values& f, const Values& grads) {
    const Value middle =
        mirrored(matmul(flipped(f[1]), grads[1]) - matmul(grads[0], flipped(f[0])));
    return solve_triangular(f[1], grads[0] + matmul(middle, f[0]), {.is_transposed = true});
  });
}

Values symmetric_eigen(Value a) {
  const std::int64_t side = side_of(a);
  const Values system = for_each_matrix("symmetric_eigen", {mirrored(a)}, {{side, side}, {side}},
                                        symmetric_eigensystems);
  return with_joint_gradient(system, a, [](const Values& f, const Values& grads) {
    const Value turning = over_gaps(matmul(grads[0], flipped(f[0])), f[1]);
    return matmul(
        matmul(flipped(f[0]), (turning + flipped(turning)) / 2 + diagonal_matrix(grads[1])), f[0]);
  });
}

Value symmetric_eigenvalues(Value a) {
  const Value values = for_each_matrix("symmetric_eigenvalues", {mirrored(a)}, {{side_of(a)}},
                                       symmetric_eigensystems)[0];
  return with_gradient(values, {a}, [](const Values& in, Value, Value grad) {
    const Value vectors = symmetric_eigen(in[0])[0];
    return Values{matmul(flipped(vectors), as_column(grad) * vectors)};
  });
}

Values general_eigen(Value a) {
  const std::int64_t side = side_of(a);
  return for_each_matrix("eig", {stop_gradient(a)}, {{side, side}, {side}}, general_eigensystems);
}

Value general_eigenvalues(Value a) {
  return for_each_matrix("eigvals", {stop_gradient(a)}, {{side_of(a)}}, general_eigensystems)[0];
}

Values svd(Value a) {
  const Shape sides = wide_sides(a);
  return with_joint_gradient(
      for_each_matrix("svd", {a}, {sides.with(1, sides[0]), {sides[0]}, sides}, singular_systems),
      a, svd_gradient);
}

Value singular_values(Value a) {
  const Value values =
      for_each_matrix("singular_values", {a}, {{wide_sides(a)[0]}}, singular_systems)[0];
  return with_gradient(values, {a}, [](const Values& in, Value, Value grad) {
    const Values factors = svd(in[0]);
    return Values{matmul(flipped(factors[0]), as_column(grad) * factors[2])};
  });
}

}  // namespace emmex::ops::linalg
