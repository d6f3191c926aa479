// Operators on the diagonals and triangles of matrices.

#include <algorithm>
#include <numeric>

#include "emmex/ops/numpy_creation.h"
#include "emmex/ops/numpy_layout.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

namespace np = op::np;

constexpr std::string_view kOffsetDoc = "The diagonal: above the main one if positive.";

// The diagonal becomes the last axis.
Value diagonal_across(Value x, std::int64_t offset, std::int64_t row_axis,
                      std::int64_t column_axis) {
  const ir::Axes plane = distinct_axes({row_axis, column_axis}, x.shape());
  ir::Axes order = ir::other_axes(x.rank(), plane);
  order.insert(order.end(), plane.begin(), plane.end());
  if (std::ranges::is_sorted(order) || x.shape().is_empty())
    return diagonal(transpose(x, order), offset);
  // Across other axes, that would copy the whole array first.
  const Dim row = clamp(-Dim(std::max(offset, -INT64_MAX)), 0, x.dim(plane[0]));
  const Dim column = clamp(offset, 0, x.dim(plane[1]));
  const Dim count = min(x.dim(plane[0]) - row, x.dim(plane[1]) - column);
  const Value rows = slice_axis(x, plane[0], row, row + count);
  const Value columns = iota(x.graph(), count) + size_value(x.graph(), column, DType::kInt64);
  const Value places =
      broadcast_to(along_axis(columns, plane[0], x.rank()), rows.shape().with(plane[1], 1));
  return index_axis(transpose(gather(rows, places, plane[1]), order), x.rank() - 1, 0);
}

Value lower_diag(const op::Diag& p, Inputs& in) {
  if (in[0].rank() == 1) return diagonal_matrix(in[0], p.k);
  const Value y = diagonal_across(in[0], p.k, p.axis1, p.axis2);
  if (y.dim(-1) == 0) fail("shape {} has no diagonal {}", in[0].shape(), p.k);
  return y;
}

Value lower_numpy_diag(const np::Offset& p, Inputs& in) {
  if (in[0].rank() == 1) return diagonal_matrix(in[0], p.k);
  check_rank(in[0], 2, "data");
  return diagonal(in[0], p.k);
}

// A vector counts as each row of a square matrix.
template <bool kLower>
Value lower_triangle(const np::Offset& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  const Dim columns = shape.dim(checked_axis(-1, shape));
  const Dim rows = shape.rank() > 1 ? shape.dim(shape.rank() - 2) : columns;
  const Value offsets = diagonal_offsets(in.graph(), rows, columns);
  return where(kLower ? offsets <= static_cast<double>(p.k) : offsets >= static_cast<double>(p.k),
               in[0], 0);
}

Value lower_tri(const np::Eye& p, Inputs& in) {
  const auto rows = std::max<std::int64_t>(p.N, 0);
  return diagonal_offsets(in.graph(), rows, std::max<std::int64_t>(p.M.value_or(rows), 0)) <=
         static_cast<double>(p.k);
}

Values lower_tril_indices(const np::TriangleIndices& given, Inputs& in) {
  np::TriangleIndices p = given;  // As in NumPy, a negative dimension counts as 0.
  p.n = std::max<std::int64_t>(p.n, 0);
  p.m = std::max<std::int64_t>(p.m, 0);
  // Rows grow by one element from the first that has any, until they are full.
  const std::int64_t k = std::clamp(p.k, -p.n, p.m);
  const std::int64_t first = std::clamp<std::int64_t>(-k, 0, p.n);
  const std::int64_t full = std::clamp(p.m - k - 1, first, p.n);
  const std::int64_t count = (full - first) * (first + full + 2 * k + 1) / 2 + (p.n - full) * p.m;
  const ir::Type type = {DType::kInt64, {count}};
  const auto list = [=](ir::HostArrays /*in*/, ir::HostArrays out) {
    auto rows = out[0].elements<std::int64_t>().begin();
    auto columns = out[1].elements<std::int64_t>().begin();
    for (std::int64_t row = first; row < p.n; ++row) {
      const std::int64_t length = std::min(row + k + 1, p.m);
      rows = std::fill_n(rows, length, row);
      std::iota(columns, columns + length, 0);
      columns += length;
    }
  };
  return in.graph().add_node(ir::Host{text("triangle {} {} {}", p.n, p.m, k), {type, type}, list},
                             {});
}

// With `wrap`, the diagonal of a tall matrix starts again after a gap of one row.
Value lower_fill_diagonal(const np::FillDiagonal& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  if (shape.rank() < 2 || (shape.rank() > 2 && shape != Shape::filled(shape.rank(), shape[0])))
    fail(ErrorKind::kValue, "a is {}, but must be a matrix or have axes of equal size", shape);
  if (shape.size() == 0 || p.val.empty()) return in[0];
  std::int64_t step = 0;
  for (int axis = 1; axis <= shape.rank(); ++axis) step += shape.axes(axis, shape.rank()).size();
  const std::int64_t end = (p.wrap ? shape : shape.with(0, std::min(shape[0], shape[1]))).size();
  const Value turns = iota(in.graph(), (end + step - 1) / step);
  const Value values = take(table(in.graph(), p.val, in[0].dtype()),
                            modulo(turns, static_cast<double>(p.val.size())), 0);
  return reshape(scatter_set(flat(in[0]), turns * static_cast<double>(step), values, 0), shape);
}

Value lower_diagonal(const np::Diagonal& p, Inputs& in) {
  return diagonal_across(in[0], p.offset, p.axis1, p.axis2);
}

Value lower_trace(const np::Diagonal& p, Inputs& in) {
  const Value x = widened(lower_diagonal(p, in));
  return reshape(sum(x, {x.rank() - 1}), x.shape().without(x.rank() - 1));
}

template <class P>
Params plane_params() {
  return {param(&P::axis1, "axis1", "The axis of the rows."),
          param(&P::axis2, "axis2", "The axis of the columns.")};
}

}  // namespace

void add_diagonal_ops(Registry& ops) {
  const Params k = {param(&np::Offset::k, "k", kOffsetDoc)};
  const Params plane =
      Params{param(&np::Diagonal::offset, "offset", kOffsetDoc)} + plane_params<np::Diagonal>();
  ops.add(op::diag,
          {.doc = "The matrix with a vector as its diagonal, or the diagonal across two axes.",
           .params = Params{param(&op::Diag::k, "k", kOffsetDoc)} + plane_params<op::Diag>(),
           .lower = lower_diag});
  ops.add(np::diag, {.doc = "The matrix with a vector as its diagonal, or a matrix's diagonal.",
                     .params = k,
                     .lower = lower_numpy_diag});
  ops.add(np::diagflat, {.doc = "The matrix with the flattened input as its diagonal.",
                         .params = k,
                         .lower = [](const np::Offset& p, Inputs& in) {
                           return diagonal_matrix(flat(in[0]), p.k);
                         }});
  ops.add(
      np::tril,
      {.doc = "Zeroes the elements above a diagonal.", .params = k, .lower = lower_triangle<true>});
  ops.add(np::triu, {.doc = "Zeroes the elements below a diagonal.",
                     .params = k,
                     .lower = lower_triangle<false>});
  ops.add(np::tri, {.doc = "A matrix of ones up to a diagonal, and zeros above it.",
                    .inputs = {},
                    .params = {required(&np::Eye::N, "N", "The rows."),
                               param(&np::Eye::M, "M", "The columns; by default as many as rows."),
                               param(&np::Eye::k, "k", kOffsetDoc),
                               param(&np::Eye::dtype, "dtype", kDTypeDoc),
                               param(&np::Eye::ctx, "ctx", kContextDoc)},
                    .types = requested_type<np::Eye>,
                    .lower = lower_tri});
  ops.add(np::tril_indices,
          {.doc = "The rows and the columns of a matrix's elements up to a diagonal.",
           .inputs = {},
           .outputs = [] { return numbered_outputs(2); },
           .params = {required(&np::TriangleIndices::n, "n", "The rows.").at_most(1 << 30),
                      param(&np::TriangleIndices::k, "k", kOffsetDoc),
                      required(&np::TriangleIndices::m, "m", "The columns.")},
           .types =
               [](Types& t) {
                 for (const int port : {0, 1}) t.unify(port, DType::kInt64);
               },
           .lower = lower_tril_indices});
  ops.add(
      np::fill_diagonal,
      {.doc = "The input with other numbers on its main diagonal.",
       .inputs = {"a"},
       .params = {required(&np::FillDiagonal::val, "val", "The numbers, which repeat as needed."),
                  param(&np::FillDiagonal::wrap, "wrap",
                        "Go on in the lower rows of a tall matrix.")},
       .infer = same_shapes,
       .lower = lower_fill_diagonal});
  ops.add(np::diagonal, {.doc = "The diagonal across two axes, as the last axis.",
                         .params = plane,
                         .lower = lower_diagonal});
  ops.add(
      np::trace,
      {.doc = "The sum of the diagonal across two axes.", .params = plane, .lower = lower_trace});
}

}  // namespace emmex::ops
