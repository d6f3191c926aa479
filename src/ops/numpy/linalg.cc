// NumPy's linear algebra.

#include <cmath>

#include "emmex/ops/numpy_linalg.h"
#include "nn/norms.h"
#include "ops/linalg/factorizations.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using namespace linalg;
using enum ir::Reduction;
using np::Norm;

bool is_tall(Value a) { return a.shape()[batch_of(a).rank()] > a.shape().back(); }

// With one axis fewer than a, b holds vectors.
void solution_type(Types& t) {
  if (t[0] == DType::kUnknown || is_floating(t[0])) return same_types(t);
  t.equate({0, 1});
  t.unify(t.output(), DType::kFloat64);
}

Value lower_solve(Inputs& in) {
  const Value b = as_real(in[1]);
  return reshape(solve(as_real(in[0]), b.rank() == in[0].rank() - 1 ? with_axis(b, b.rank()) : b),
                 b.shape());
}

Values values_and_columns(const Values& system) { return {system[1], swap_last_axes(system[0])}; }

// With the chosen triangle below.
Value symmetric_operand(const np::Symmetric& p, Inputs& in) {
  side_of(in[0]);
  return as_real(p.UPLO == np::Half::kLower ? in[0] : swap_last_axes(in[0]));
}

Values lower_eigh(const np::Symmetric& p, Inputs& in) {
  return values_and_columns(symmetric_eigen(symmetric_operand(p, in)));
}

Value pseudo_inverse(Value a, Value cutoff) {
  if (is_tall(a)) return swap_last_axes(pseudo_inverse(swap_last_axes(a), cutoff));
  if (a.shape().size() == 0) return swap_last_axes(a);
  const Values factors = svd(widened(a));
  const Value values = with_axis(factors[1], a.rank() - 1);
  const Value limit = reshape(broadcast_to(cast(cutoff, values.dtype()), batch_of(a)),
                              batch_of(a).followed_by({1, 1})) *
                      slice_axis(values, a.rank() - 2, 0, 1);
  return matmul(swap_last_axes(factors[2]),
                where(values > limit, factors[0] / where(values > limit, values, 1), 0));
}

Value as_square(Value a, int row_axes) {
  const Shape sides = {a.shape().axes(0, row_axes).size(),
                       a.shape().axes(row_axes, a.rank()).size()};
  if (sides[0] != sides[1])
    fail("the first {} axes of shape {} must hold as many elements as the others", row_axes,
         a.shape());
  return reshape(widened(a), sides);
}

Value lower_tensorinv(const np::TensorInverse& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  const int split = static_cast<int>(std::min<std::int64_t>(p.ind, shape.rank()));
  return reshape(inverse(as_square(in[0], split)),
                 shape.axes(split, shape.rank()).followed_by(shape.axes(0, split)));
}

Value lower_tensorsolve(const np::TensorSolve& p, Inputs& in) {
  const ir::Axes moved = distinct_axes(p.a_axes, in[0].shape());
  ir::Axes order = ir::other_axes(in[0].rank(), moved);
  order.insert(order.end(), moved.begin(), moved.end());
  const Value a = transpose(in[0], order);
  // NumPy counts the result's axes from the end, so equal ranks leave it all of them.
  const int excess = a.rank() - in[1].rank();
  const int first = excess > 0 ? in[1].rank() : std::min(-excess, a.rank());
  const Shape shape = a.shape().axes(first, a.rank());
  return reshape(solve(reshape(as_real(a), {shape.size(), shape.size()}),
                       reshape(as_real(in[1]), {shape.size(), 1})),
                 shape);
}

Value matrix_norm(const Norm& p, Value x, const ir::Axes& axes) {
  const ir::Reduction extreme = p.ord > 0 ? kMax : kMin;
  if (p.flag != 2 && std::abs(p.ord) == 1)
    return reduce(extreme, sum(abs(x), {axes[0]}), {axes[1]});
  if (p.flag != 2 && std::isinf(p.ord)) return reduce(extreme, sum(abs(x), {axes[1]}), {axes[0]});
  if (std::abs(p.ord) != 2) fail(ErrorKind::kValue, "matrices have no norm of order {}", p.ord);
  ir::Axes order = ir::other_axes(x.rank(), axes);
  order.insert(order.end(), axes.begin(), axes.end());
  const Value matrices = transpose(x, order);
  // The factorization squares the elements.
  const Value unit = nn::unit_of(matrices, {x.rank() - 2, x.rank() - 1});
  const Value a = matrices / unit;
  const Value norm = reduce(p.flag == 2 ? kSum : extreme,
                            singular_values(is_tall(a) ? swap_last_axes(a) : a), {x.rank() - 2});
  return where(ir::equal(norm, 0), 0, norm) * reshape(unit, norm.shape());
}

Value lower_norm(const Norm& p, Inputs& in) {
  const Value x = as_real(in[0]);
  const ir::Axes axes = p.axis ? distinct_axes(*p.axis, x.shape()) : ir::all_axes(x.rank());
  const Shape shape = p.keepdims ? ir::reduced(x.shape(), axes)
                                 : ir::permuted(x.shape(), ir::other_axes(x.rank(), axes));
  if (p.flag == -2 || p.flag == 1) return reshape(nn::l2_norm(x, axes), shape);
  if (axes.size() == 2) return reshape(matrix_norm(p, x, axes), shape);
  if (axes.size() != 1 || p.flag == 2)
    fail(ErrorKind::kValue, "this norm is not defined over {} axes", axes.size());
  return reshape(nn::lp_norm(x, axes, {p.ord}), shape);
}

Values lower_qr(Inputs& in) {
  const Value a = widened(in[0]);
  const int last = batch_of(a).rank() + 1;
  const std::int64_t side = std::min(a.shape()[last - 1], a.shape()[last]);
  const Value square_part = slice_axis(a, last, 0, side);
  if (a.shape().size() == 0) return {square_part, slice_axis(a, last - 1, 0, side)};
  const Values factors = lq(swap_last_axes(square_part));
  const Value rest = matmul(factors[0], slice_axis(a, last, side, a.shape()[last]));
  return {swap_last_axes(factors[0]), concatenate({swap_last_axes(factors[1]), rest}, last)};
}

double epsilon_of(const np::MatrixRank& p, DType dtype) {
  if (dtype == DType::kFloat64) return p.finfo_eps64 > 0 ? p.finfo_eps64 : 0x1p-52;
  return p.finfo_eps32 > 0 ? p.finfo_eps32 : 0x1p-23;
}

// As in NumPy, a vector has rank 1 unless it is all zeros.
Value lower_rank(const np::MatrixRank& p, Inputs& in) {
  const Value a = stop_gradient(widened(in[0]));
  if (a.rank() < 2) return total(cast(not_equal(a, 0), DType::kInt64)) > 0;
  if (a.shape().size() == 0) return constant(in.graph(), {DType::kInt64, batch_of(a)}, 0);
  const Value values = singular_values(is_tall(a) ? swap_last_axes(a) : a);
  const auto longer = static_cast<double>(std::max(a.shape().back(), a.shape()[a.rank() - 2]));
  const Value limit =
      in.size() == 2 ? with_axis(cast(in[1], a.dtype()), in[1].rank())
                     : slice_axis(values, a.rank() - 2, 0, 1) * (longer * epsilon_of(p, a.dtype()));
  const Value counts = cast(values > limit, DType::kInt64);
  return reshape(sum(counts, {counts.rank() - 1}), counts.shape().without(counts.rank() - 1));
}

void add_ranks(Registry& ops) {
  using np::MatrixRank;
  const Params hermitian = {param(&MatrixRank::hermitian, "hermitian", kNoEffect)};
  ops.add(np::matrix_rank, {.doc = "The number of singular values above a tolerance.",
                            .inputs = {"M", "tol"},
                            .params = hermitian,
                            .types = fixed_type<DType::kInt64>,
                            .lower = lower_rank});
  ops.add(
      np::matrix_rank_none_tol,
      {.doc = "The number of singular values that rounding doesn't explain.",
       .inputs = {"M"},
       .params = Params{param(&MatrixRank::finfo_eps32, "finfoEps32", "The epsilon of float32."),
                        param(&MatrixRank::finfo_eps64, "finfoEps64", "That of float64.")} +
                 hermitian,
       .types = fixed_type<DType::kInt64>,
       .lower = lower_rank});
}

template <int kCount>
Outputs several() {
  return numbered_outputs(kCount);
}

}  // namespace

void add_numpy_linalg_ops(Registry& ops) {
  constexpr std::string_view kPinvDoc =
      "The pseudo-inverse, without the singular values below rcond times the largest.";
  const Params half = {
      param(&np::Symmetric::UPLO, "UPLO", "The triangle to read.").one_of({"L", "U"})};
  ops.add(np::cholesky, {.doc = "The Cholesky factor of a positive definite matrix.",
                         .inputs = {"A"},
                         .params = {param(&np::Cholesky::lower, "lower",
                                          "Return the lower factor, not its transpose.")
                                        .new_in_2()},
                         .types = floating_types,
                         .lower = [](const np::Cholesky& p, Inputs& in) {
                           const Value factor = cholesky(widened(in[0]));
                           return p.lower ? factor : swap_last_axes(factor);
                         }});
  ops.add(np::qr,
          {.doc = "Orthonormal columns, and the upper triangle that they are multiplied by.",
           .inputs = {"A"},
           .outputs = several<2>,
           .types = floating_types,
           .lower = lower_qr});
  add_ranks(ops);
  ops.add(np::svd, {.doc = "For a matrix that is not tall: U, the descending singular "
                           "values, and V transposed.",
                    .inputs = {"A"},
                    .outputs = several<3>,
                    .types = floating_types,
                    .lower = [](Inputs& in) {
                      Values factors = svd(widened(in[0]));
                      factors[0] = swap_last_axes(factors[0]);
                      return factors;
                    }});
  ops.add(
      np::solve,
      {.doc = "x in A x = B.", .inputs = {"A", "B"}, .types = solution_type, .lower = lower_solve});
  ops.add(np::eig,
          {.doc = "The eigenvalues, which must be real, and the eigenvectors as columns.",
           .inputs = {"A"},
           .outputs = several<2>,
           .types = floating_result,
           .lower = [](Inputs& in) { return values_and_columns(general_eigen(as_real(in[0]))); }});
  ops.add(np::eigvals, {.doc = "The eigenvalues, which must be real.",
                        .inputs = {"A"},
                        .types = floating_result,
                        .lower = [](Inputs& in) { return general_eigenvalues(as_real(in[0])); }});
  ops.add(np::eigh,
          {.doc = "A symmetric matrix's ascending eigenvalues, and its eigenvectors as columns.",
           .inputs = {"A"},
           .outputs = several<2>,
           .params = half,
           .types = floating_result,
           .lower = lower_eigh});
  ops.add(np::eigvalsh, {.doc = "A symmetric matrix's ascending eigenvalues.",
                         .inputs = {"A"},
                         .params = half,
                         .types = floating_result,
                         .lower = [](const np::Symmetric& p, Inputs& in) {
                           return symmetric_eigenvalues(symmetric_operand(p, in));
                         }});
  ops.add(np::pinv, {.doc = kPinvDoc,
                     .inputs = {"A", "rcond"},
                     .params = {param(&np::PseudoInverse::hermitian, "hermitian", kNoEffect)},
                     .types = label_types,
                     .lower = [](Inputs& in) { return pseudo_inverse(in[0], in[1]); }});
  ops.add(
      np::pinv_scalar_rcond,
      {.doc = kPinvDoc,
       .inputs = {"A"},
       .params = {param(&np::ScalarPseudoInverse::rcond, "rcond", "The cut-off.").at_launch(),
                  param(&np::ScalarPseudoInverse::hermitian, "hermitian", kNoEffect)},
       .types = floating_types,
       .lower = [](Inputs& in) { return pseudo_inverse(in[0], in.scalars(DType::kFloat64)[0]); }});
  ops.add(np::tensorinv, {.doc = "The inverse with respect to tensordot.",
                          .inputs = {"a"},
                          .params = {param(&np::TensorInverse::ind, "ind",
                                           "The number of first axes that make the rows.")
                                         .at_least(1)},
                          .types = floating_types,
                          .lower = lower_tensorinv});
  ops.add(
      np::tensorsolve,
      {.doc = "x in tensordot(a, x) = b.",
       .inputs = {"a", "b"},
       .params = {param(&np::TensorSolve::a_axes, "a_axes", "Axes of a to move to the end first.")},
       .types = solution_type,
       .lower = lower_tensorsolve});
  ops.add(
      np::norm,
      {.doc = "A norm of vectors or of matrices.",
       .outputs = [] { return first_of_outputs(4); },
       .params =
           {param(&Norm::ord, "ord", "The norm's order."),
            param(&Norm::axis, "axis", "The one or two axes; all by default."),
            param(&Norm::keepdims, "keepdims", kKeepdimsDoc),
            param(
                &Norm::flag, "flag",
                "1 or -2 for the Frobenius norm, and 2 for the nuclear norm, whatever the order.")},
       .types = floating_result,
       .lower = lower_norm});
}

}  // namespace emmex::ops
