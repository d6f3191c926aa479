// MXNet's own linear algebra, named after BLAS and LAPACK.

#include <algorithm>
#include <cmath>

#include "base/numpy_mode.h"
#include "emmex/ops/linalg.h"
#include "ops/linalg/factorizations.h"

namespace emmex::ops {
namespace {

using namespace linalg;
using op::Cholesky;
using op::DiagonalOffset;
using op::Gemm;
using op::Gemm2;
using op::Triangle;
using op::Triangular;

Value flipped_if(bool condition, Value a) {
  batch_of(a);
  return condition ? swap_last_axes(widened(a)) : widened(a);
}

Value with_legacy_rank(Value x) {
  return has_numpy_shapes() ? x : reshape(x, at_least_vector(x.shape()));
}

template <class P>
int row_axis(const P& p, const Shape& a, const Shape& b) {
  const int axis = checked_axis(p.axis, a);
  if (axis == a.rank() - 1 || b.rank() != a.rank())
    fail("A {} and B {} need one rank, and the rows an axis before the last", a, b);
  return axis;
}

template <class P>
void infer_gemm(const P& p, Shapes& s) {
  if (!s[0].has_rank() || !s[1].has_rank()) return;
  const int rows = row_axis(p, s[0], s[1]);
  const int columns = s[0].rank() - 1;
  // Lowering names any conflict.
  shapes_by_lowering(s);
  s.unify(s.output(),
          s[0].with(rows, s[0][p.transpose_a ? columns : rows]).with(columns, kUnknownDimension));
  s.unify(s.output(),
          s[1].with(columns, s[1][p.transpose_b ? rows : columns]).with(rows, kUnknownDimension));
}

template <class P>
Value scaled_matmul(const P& p, Inputs& in) {
  const int axis = row_axis(p, in[0].shape(), in[1].shape());
  const int rank = in[0].rank();
  const auto operand = [&](int i, bool transposes) {
    return flipped_if(transposes, move_axis(in[i], axis, rank - 2));
  };
  return move_axis(layer_matmul(operand(0, p.transpose_a), operand(1, p.transpose_b)), rank - 2,
                   axis) *
         p.alpha;
}

Value lower_gemm(const Gemm& p, Inputs& in) {
  const Value product = scaled_matmul(p, in);
  if (product.shape() != in[2].shape())
    fail("C is {}, but the product is {}", in[2].shape(), product.shape());
  return product + widened(in[2]) * p.beta;
}

// A large triangle goes in a few bands, each of which skips the zeros beside it.
Value lower_trmm(const Triangular& p, Inputs& in) {
  const Value a = flipped_if(p.transpose, triangle(in[0], p.lower));
  const Value b = flipped_if(false, in[1]);
  const auto product = [&](Value x, Value y) { return p.rightside ? matmul(y, x) : matmul(x, y); };
  const std::int64_t side = side_of(a);
  const int band_axis = a.rank() - (p.rightside ? 1 : 2);
  const int depth_axis = a.rank() - (p.rightside ? 2 : 1);
  const bool fits = b.rank() == a.rank() && b.dim(band_axis) == side && batch_of(a) == batch_of(b);
  const std::int64_t count = fits ? std::min<std::int64_t>(side / 96, 8) : 1;
  if (count < 2) return product(a, b) * p.alpha;
  const bool ends_at_diagonal = (p.lower != p.transpose) != p.rightside;
  Values bands;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto [begin, end] = std::pair(side * i / count, side * (i + 1) / count);
    const auto [first, last] = ends_at_diagonal ? std::pair(0L, end) : std::pair(begin, side);
    bands.push_back(
        product(slice_axis(slice_axis(a, band_axis, begin, end), depth_axis, first, last),
                slice_axis(b, band_axis, first, last)));
  }
  return concatenate(bands, band_axis) * p.alpha;
}

Value lower_trsm(const Triangular& p, Inputs& in) {
  return solve_triangular(widened(in[0]), widened(in[1]), {p.lower, p.transpose, p.rightside}) *
         p.alpha;
}

Value lower_potri(const Cholesky& p, Inputs& in) {
  return cholesky_inverse(flipped_if(!p.lower, in[0]));
}

Value diagonal_of(Value a, std::int64_t offset) {
  if (offset <= -side_of(a) || offset >= side_of(a))
    fail("matrices {} have no diagonal {}", a.shape(), offset);
  return diagonal(a, offset);
}

Value lower_sumlogdiag(Inputs& in) {
  return with_legacy_rank(
      reshape(sum(log(diagonal_of(widened(in[0]), 0)), {in[0].rank() - 2}), batch_of(in[0])));
}

// Where the triangle's elements lie in the flattened matrix.
Value triangle_places(const Triangle& p, ir::Graph& graph, std::int64_t side) {
  const bool is_lower = p.offset < 0 || (p.offset == 0 && p.lower);
  if (std::abs(p.offset) >= side) fail("a matrix of side {} has no diagonal {}", side, p.offset);
  const std::int64_t rows = side - std::abs(p.offset);
  // Row r starts at element r (r + 1) / 2.
  const Value element = iota(graph, rows * (rows + 1) / 2, DType::kFloat64);
  const Value row = floor((sqrt(element * 8 + 1) - 1) / 2);
  const Value column = element - row * (row + 1) / 2;
  const Value line = row + static_cast<double>(std::abs(p.offset));
  const auto width = static_cast<double>(side);
  return cast(is_lower ? line * width + column : column * width + line, DType::kInt64);
}

Value lower_extracttrian(const Triangle& p, Inputs& in) {
  const std::int64_t side = side_of(in[0]);
  return take(reshape(in[0], batch_of(in[0]).followed_by({side * side})),
              triangle_places(p, in.graph(), side), in[0].rank() - 2);
}

Value lower_maketrian(const Triangle& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  const int last = checked_axis(-1, shape);
  const auto rows = static_cast<std::int64_t>(std::sqrt(2 * static_cast<double>(shape[last])));
  if (rows * (rows + 1) / 2 != shape[last]) fail("{} elements don't fill a triangle", shape[last]);
  const Shape sides = Shape::filled(2, rows + std::abs(p.offset));
  const Value zeros = constant(in.graph(), {in[0].dtype(), shape.with(last, sides.size())}, 0);
  return reshape(scatter_set(zeros, triangle_places(p, in.graph(), sides[0]), in[0], last),
                 shape.without(last).followed_by(sides));
}

// All but one also have their name without the first underscore.
template <class P>
void add_linalg(Registry& ops, op::Function<P> name, std::string_view doc,
                const std::vector<InputRule>& inputs, const Params& params,
                std::type_identity_t<Hook<P, Values, Inputs&>> lower, Names aliases = {},
                const Outputs& outputs = Outputs(1)) {
  if (name.op() != op::linalg_syevd.op()) aliases.emplace_back(name.op().substr(1));
  ops.add(name, {.aliases = aliases,
                 .doc = doc,
                 .inputs = inputs,
                 .outputs = [=](const P&) { return outputs; },
                 .params = params,
                 .types = floating_types,
                 .lower = lower});
}

constexpr std::string_view kAlphaDoc = "Scales the product.";
constexpr std::string_view kTransposeDoc = "Transpose A first.";
constexpr std::string_view kLowerDoc = "Use the lower triangle, not the upper.";

template <class P>
Params gemm_params(const Params& own) {
  return Params{param(&P::transpose_a, "transpose_a", kTransposeDoc),
                param(&P::transpose_b, "transpose_b", "Transpose B first."),
                param(&P::alpha, "alpha", kAlphaDoc)} +
         own + Params{param(&P::axis, "axis", "The axis of the rows.")};
}

void add_matmuls(Registry& ops) {
  const Params triangular = {param(&Triangular::transpose, "transpose", kTransposeDoc),
                             param(&Triangular::rightside, "rightside", "Put A on the right of B."),
                             param(&Triangular::lower, "lower", kLowerDoc),
                             param(&Triangular::alpha, "alpha", kAlphaDoc)};
  add_linalg(ops, op::linalg_gemm, "alpha * A B + beta * C.", {"A", "B", "C"},
             gemm_params<Gemm>({param(&Gemm::beta, "beta", "Scales C.")}), lower_gemm);
  add_linalg(ops, op::linalg_gemm2, "alpha * A B.", {"A", "B"}, gemm_params<Gemm2>({}),
             scaled_matmul<Gemm2>);
  ops.declared(op::linalg_gemm.op()).infer_shapes =
      Hook<Gemm, void, Shapes&>(infer_gemm<Gemm>).erased;
  ops.declared(op::linalg_gemm2.op()).infer_shapes =
      Hook<Gemm2, void, Shapes&>(infer_gemm<Gemm2>).erased;
  add_linalg(ops, op::linalg_syrk, "alpha times the product of A and its transpose.", {"A"},
             {param(&op::Syrk::transpose, "transpose", kTransposeDoc),
              param(&op::Syrk::alpha, "alpha", kAlphaDoc)},
             [](const op::Syrk& p, Inputs& in) {
               return matmul(flipped_if(p.transpose, in[0]), flipped_if(!p.transpose, in[0])) *
                      p.alpha;
             });
  add_linalg(ops, op::linalg_trmm, "alpha times the product of a triangular A and B.", {"A", "B"},
             triangular, lower_trmm);
  add_linalg(ops, op::linalg_trsm, "alpha times the product of a triangular A's inverse and B.",
             {"A", "B"}, triangular, lower_trsm);
}

void add_factorizations(Registry& ops) {
  const Params side = {param(&Cholesky::lower, "lower", kLowerDoc).unlisted()};
  add_linalg(ops, op::linalg_potrf, "The Cholesky factor of a positive definite matrix.", {"A"},
             side, [](const Cholesky& p, Inputs& in) {
               return flipped_if(!p.lower, cholesky(flipped_if(!p.lower, in[0])));
             });
  add_linalg(ops, op::linalg_potri, "The inverse of the matrix whose Cholesky factor is A.", {"A"},
             side, lower_potri);
  add_linalg(ops, op::linalg_inverse, "The inverse matrix.", {"A"}, {},
             [](Inputs& in) { return inverse(widened(in[0])); }, {"_npi_inv"});
  add_linalg(
      ops, op::linalg_det, "The determinant.", {"A"}, {},
      [](Inputs& in) { return with_legacy_rank(determinant(widened(in[0]))); }, {"_npi_det"},
      first_of_outputs(3));
  add_linalg(
      ops, op::linalg_slogdet, "The determinant's sign, and the logarithm of its absolute value.",
      {"A"}, {},
      [](Inputs& in) {
        const Values parts = log_determinant(widened(in[0]));
        return Values{with_legacy_rank(parts[0]), with_legacy_rank(parts[1])};
      },
      {"_npi_slogdet"}, numbered_outputs(2));
  add_linalg(
      ops, op::linalg_gelqf, "Q with orthonormal rows and a lower triangular L, with A = L Q.",
      {"A"}, {}, [](Inputs& in) { return lq(widened(in[0])); }, {}, numbered_outputs(2));
  add_linalg(
      ops, op::linalg_syevd,
      "A symmetric matrix's eigenvectors as rows, and its ascending eigenvalues.", {"A"}, {},
      [](Inputs& in) { return symmetric_eigen(widened(in[0])); }, {}, numbered_outputs(2));
}

}  // namespace

void add_linalg_blas_ops(Registry& ops) {
  constexpr std::string_view kOffsetDoc = "The diagonal: above the main one if positive.";
  constexpr double kMaxOffset = 1 << 30;
  const Params offset = {param(&DiagonalOffset::offset, "offset", kOffsetDoc)};
  const Params part = {
      param(&Triangle::offset, "offset", kOffsetDoc).at_least(-kMaxOffset).at_most(kMaxOffset),
      param(&Triangle::lower, "lower", "With offset 0, use the lower triangle.")};
  add_matmuls(ops);
  add_factorizations(ops);
  add_linalg(ops, op::linalg_sumlogdiag, "The sum of the logarithms of the diagonal.", {"A"}, {},
             lower_sumlogdiag);
  add_linalg(ops, op::linalg_extractdiag, "A diagonal of a square matrix.", {"A"}, offset,
             [](const DiagonalOffset& p, Inputs& in) { return diagonal_of(in[0], p.offset); });
  add_linalg(ops, op::linalg_makediag, "The square matrix that has the last axis as a diagonal.",
             {"A"}, offset, [](const DiagonalOffset& p, Inputs& in) {
               checked_axis(-1, in[0].shape());
               return diagonal_matrix(in[0], p.offset);
             });
  add_linalg(ops, op::linalg_extracttrian,
             "The triangle from a diagonal outwards: a lower one by rows, an upper one by columns.",
             {"A"}, part, lower_extracttrian);
  add_linalg(ops, op::linalg_maketrian,
             "The square matrix that has the last axis as such a triangle.", {"A"}, part,
             lower_maketrian);
}

}  // namespace emmex::ops
