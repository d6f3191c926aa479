// MXNet's matmuls: FullyConnected, dot and batch_dot.

#include "emmex/ops/matrix.h"

#include "ops/registry.h"

namespace emmex::ops {
namespace {

using Dense = op::FullyConnected;
using op::Dot;

void infer_dense(const Dense& p, Shapes& s) {
  // MXNet also accepts the bias as a column.
  if (!p.no_bias && s["bias"] != Shape{p.num_hidden, 1}) s.unify("bias", {p.num_hidden});
  if (!s[0].has_rank()) return;
  const Shape x = p.flatten || s[0].rank() == 0 ? flattened(s[0]) : s[0];
  s.unify("weight", {p.num_hidden, x.dim(x.rank() - 1)});
  s.unify("output", x.with(x.rank() - 1, p.num_hidden));
  if (x.rank() > 1) s.equate_axis(0, s.output(), 0);
}

// The bias is added before the rows get their shape back, so that it fuses into the matmul.
Values lower_dense(const Dense& p, Inputs& in) {
  const Shape& result = in.output_shape();
  const Value x = reshape(in[0], {result.axes(0, result.rank() - 1).count(), in[1].dim(1)});
  const Value y = layer_matmul(x, swap_last_axes(in[1]));
  return {reshape(p.no_bias ? y : y + along_axis(in[2], 1, 2), result)};
}

struct Factor {
  /// The axes that stay, by the axis that is summed over.
  Value matrix;
  Shape kept;
};

Factor factor_of(Value x, bool sums_first_axis) {
  const int axis = checked_axis(sums_first_axis ? 0 : -1, x.shape());
  const Shape kept = x.shape().without(axis);
  if (!sums_first_axis) return {reshape(x, {kept.count(), x.dim(axis)}), kept};
  return {swap_last_axes(reshape(x, {x.dim(axis), kept.count()})), kept};
}

Values lower_dot(const Dot& p, Inputs& in) {
  const Factor a = factor_of(in[0], p.transpose_a);
  const Factor b = factor_of(in[1], !p.transpose_b);
  if (a.matrix.dim(1) != b.matrix.dim(1)) {
    fail("lhs {} and rhs {} differ in the axis to sum over: {} against {}", in[0].shape(),
         in[1].shape(), a.matrix.dim(1), b.matrix.dim(1));
  }
  return {reshape(matmul(a.matrix, swap_last_axes(b.matrix)),
                  at_least_vector(a.kept.followed_by(b.kept)))};
}

Values lower_batch_dot(const Dot& p, Inputs& in) {
  if (in[0].rank() < 3 || in[1].rank() < 3) {
    fail("lhs {} and rhs {} must have at least 3 axes", in[0].shape(), in[1].shape());
  }
  return {matmul(p.transpose_a ? swap_last_axes(in[0]) : in[0],
                 p.transpose_b ? swap_last_axes(in[1]) : in[1])};
}

// As in MXNet, nothing follows until the dimensions to sum over are known.
void infer_dot(const Dot& p, Shapes& s) {
  if (s[0].rank() == 0 || s[1].rank() == 0) return;
  const int a = p.transpose_a ? 0 : s[0].rank() - 1;
  const int b = p.transpose_b ? s[1].rank() - 1 : 0;
  if (s[0].dim(a) >= 0 && s[1].dim(b) >= 0)
    s.unify(s.output(), at_least_vector(s[0].without(a).followed_by(s[1].without(b))));
  shapes_by_lowering(s);
}

void infer_batch_dot(const Dot& p, Shapes& s) {
  const int rank = s[0].rank();
  if (rank >= 3 && s[1].rank() == rank && s[0].axes(rank - 2, rank).is_known() &&
      s[1].axes(rank - 2, rank).is_known()) {
    s.unify(s.output(), s[0].without(rank - (p.transpose_a ? 2 : 1))
                            .followed_by({s[1].dim(rank - (p.transpose_b ? 2 : 1))}));
  }
  shapes_by_lowering(s);
}

void add_dot(Registry& ops, op::Function<Dot> name, const char* alias, std::string_view doc,
             void (*infer)(const Dot&, Shapes&), Values (*lower)(const Dot&, Inputs&)) {
  ops.add(name,
          {.aliases = {alias},
           .doc = doc,
           .inputs = {"lhs", "rhs"},
           .params = {param(&Dot::transpose_a, "transpose_a", "Transpose lhs first."),
                      param(&Dot::transpose_b, "transpose_b", "Transpose rhs first."),
                      param(&Dot::forward_stype, "forward_stype", "The result's storage type.")
                          .one_of({"csr", "default", "row_sparse"})},
           .infer = infer,
           .lower = lower});
}

}  // namespace

void add_matrix_ops(Registry& ops) {
  add_dot(ops, op::dot, "_sparse_dot",
          "Sums products over the last axis of lhs and the first of rhs.", infer_dot, lower_dot);
  add_dot(ops, op::batch_dot, "_npx_batch_dot",
          "Multiplies the matrices in the last two axes, pair by pair.", infer_batch_dot,
          lower_batch_dot);
  ops.add(
      op::fully_connected,
      {.aliases = {"_npx_fully_connected", "_sparse_FullyConnected"},
       .doc = "Multiplies data by the transposed weight and adds the bias.",
       .inputs = {"data", weight("weight"), unless(&Dense::no_bias, weight("bias"))},
       .params = {required(&Dense::num_hidden, "num_hidden", "Width of the output.").at_least(1),
                  param(&Dense::no_bias, "no_bias", "Leave the bias input out."),
                  param(&Dense::flatten, "flatten",
                        "First merge all axes but the batch into one.")},
       .infer = infer_dense,
       .lower = lower_dense});
}

}  // namespace emmex::ops
