// Operators that are meant for sparse arrays. These are their dense forms and their rules for
// shapes; array/sparse has the kernels.

#include "emmex/ops/sparse.h"

#include "ops/registry.h"

namespace emmex::ops {
namespace {

Value lower_retain(Inputs& in) {
  check_rank(in[1], 1, "indices");
  const Shape& shape = in[0].shape();
  const std::int64_t rows = shape[checked_axis(0, shape)];
  const auto numbers = [&](std::int64_t count, double value) {
    return ir::constant(in[0].graph(), {DType::kFloat32, {count}}, value);
  };
  const Value uses =
      add_rows(numbers(rows, 0), cast(in[1], DType::kInt64), numbers(in[1].shape()[0], 1));
  return where(reshape(uses, Shape::filled(shape.rank(), 1).with(0, rows)) > 0, in[0], 0);
}

void infer_getnnz(const op::GetNnz& p, Shapes& s) {
  const Shape matrix = s.with_rank(0, 2);
  s.unify(s.output(), {p.axis ? matrix[1 - checked_axis(*p.axis, matrix)] : 1});
}

void infer_edge_id(Shapes& s) {
  s.with_rank(0, 2);
  s.with_rank(1, 1);
  s.equate(1, 2);
  s.equate(1, s.output());
}

Value needs_csr(Inputs& /*in*/) { fail("data must be a csr array"); }

}  // namespace

void add_sparse_ops(Registry& ops) {
  ops.add(op::sparse_retain, {.doc = "Keeps the given rows, as a row_sparse array.",
                              .inputs = {"data", "indices"},
                              .infer = shape_of_data,
                              .types = free_second_type,
                              .lower = lower_retain});
  ops.add(op::getnnz, {.doc = "Counts the stored values of a csr array.",
                       .params = {param(&op::GetNnz::axis, "axis",
                                        "1 for each row's, 0 for each column's; by default, all.")},
                       .infer = infer_getnnz,
                       .types = fixed_type<DType::kInt64>,
                       .lower = needs_csr});
  ops.add(
      op::edge_id,
      {.doc = "The stored value of a csr array at each row u and column v, or -1 if it has none.",
       .inputs = {"data", "u", "v"},
       .infer = infer_edge_id,
       .types = type_of_data,
       .lower = needs_csr});
  ops.add(op::dgl_adjacency, {.doc = "A csr array with a one in the place of each stored value.",
                              .infer = same_shapes,
                              .types = fixed_type<DType::kFloat32>,
                              .lower = needs_csr});
}

}  // namespace emmex::ops
