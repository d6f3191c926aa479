// Operators on the diagonals and triangles of matrices.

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
  return diagonal(transpose(x, order), offset);
}

Value lower_diag(const op::Diag& p, Inputs& in) {
  if (in[0].rank() == 1) return diagonal_matrix(in[0], p.k);
  const Value y = diagonal_across(in[0], p.k, p.axis1, p.axis2);
  if (y.shape().back() == 0) fail("shape {} has no diagonal {}", in[0].shape(), p.k);
  return y;
}

Value lower_numpy_diag(const np::Offset& p, Inputs& in) {
  if (in[0].rank() == 1) return diagonal_matrix(in[0], p.k);
  check_rank(in[0], 2, "data");
  return diagonal(in[0], p.k);
}

// A vector counts as each row of a square matrix.
Value lower_tril(const np::Offset& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  const std::int64_t columns = shape[checked_axis(-1, shape)];
  const std::int64_t rows = shape.rank() > 1 ? shape[shape.rank() - 2] : columns;
  return where(diagonal_offsets(in.graph(), rows, columns) <= static_cast<double>(p.k), in[0], 0);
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
  ops.add(np::tril,
          {.doc = "Zeroes the elements above a diagonal.", .params = k, .lower = lower_tril});
  ops.add(np::diagonal, {.doc = "The diagonal across two axes, as the last axis.",
                         .params = plane,
                         .lower = lower_diagonal});
  ops.add(
      np::trace,
      {.doc = "The sum of the diagonal across two axes.", .params = plane, .lower = lower_trace});
}

}  // namespace emmex::ops
