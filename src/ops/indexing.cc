// Operators that take elements by an array of indices.

#include "emmex/ops/selection.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Embedding;
using op::IndexMode;
using op::Pick;
using op::Take;

// The Gather primitive clips.
Value indices_for(IndexMode mode, Value given, std::int64_t extent) {
  if (mode == IndexMode::kRaise) fail(ErrorKind::kNotImplemented, "mode 'raise' is not supported");
  const Value indices = cast(given, DType::kInt64);
  if (mode == IndexMode::kClip) return indices;
  const auto count = static_cast<double>(extent);
  const Value remainder = indices - indices / count * count;
  return where(remainder < 0, remainder + count, remainder);
}

Shape taken_shape(const Shape& data, const Shape& indices, int axis) {
  return data.axes(0, axis).followed_by(indices).followed_by(data.axes(axis + 1, data.rank()));
}

Value taken(Value data, Value indices, int axis) {
  const Value found = gather(data, along_axis(indices, axis, data.rank()), axis);
  return reshape(found, taken_shape(data.shape(), indices.shape(), axis));
}

Values lower_take(const Take& p, Inputs& in) {
  const int axis = checked_axis(p.axis, in[0].shape());
  return {taken(in[0], indices_for(p.mode, in[1], in[0].shape()[axis]), axis)};
}

int axis_of(const Pick& p, const Shape& data) {
  if (!p.axis) fail("axis must not be None");
  return checked_axis(*p.axis, data);
}

// The indices may keep the axis, with extent 1.
void infer_pick(const Pick& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const int axis = axis_of(p, s[0]);
  const Shape kept = s[0].with(axis, 1);
  const Shape dropped = at_least_vector(s[0].without(axis));
  s.unify(1, s[1].rank() == s[0].rank() ? kept : dropped);
  s.unify(s.output(), p.keepdims ? kept : dropped);
}

Values lower_pick(const Pick& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  const int axis = axis_of(p, shape);
  const Value indices = indices_for(p.mode, reshape(in[1], shape.with(axis, 1)), shape[axis]);
  return {reshape(gather(in[0], indices, axis), in.output_shape())};
}

void infer_embedding(const Embedding& p, Shapes& s) {
  s.unify("weight", {p.input_dim, p.output_dim});
  if (s[0].has_rank()) s.unify(s.output(), s[0].followed_by({p.output_dim}));
}

// `dtype` decides only where the table's is unknown.
void embedding_types(const Embedding& p, Types& t) {
  t.equate({1, t.output()});
  if (t[1] != DType::kUnknown) return;
  t.unify(1, p.dtype);
  t.unify(t.output(), p.dtype);
}

Values lower_embedding(const Embedding& p, Inputs& in) {
  const auto rule = [](const Values&, Value, Value) -> Values {
    fail(ErrorKind::kNotImplemented, "Embedding: sparse_grad is not supported");
  };
  const Value rows = taken(in[1], in[0], 0);
  return {p.sparse_grad ? with_gradient(rows, {in[1]}, rule) : rows};
}

}  // namespace

void add_indexing_ops(Registry& ops) {
  constexpr std::string_view kModeDoc = "What becomes of an index that is out of range.";
  ops.add(op::take,
          {.doc = "Takes whole slices along an axis, one for each index.",
           .inputs = {"a", "indices"},
           .params = {param(&Take::axis, "axis", "The axis."),
                      param(&Take::mode, "mode", kModeDoc).one_of({"clip", "wrap", "raise"})},
           .types = free_second_type,
           .lower = lower_take});
  ops.add(op::pick,
          {.aliases = {"choose_element_0index"},
           .doc = "Takes one element along an axis for each position along the others.",
           .inputs = {"data", "index"},
           .params = {param(&Pick::axis, "axis", "The axis."),
                      param(&Pick::keepdims, "keepdims", "Leave that axis with extent 1."),
                      param(&Pick::mode, "mode", kModeDoc).one_of({"clip", "wrap"})},
           .infer = infer_pick,
           .types = free_second_type,
           .lower = lower_pick});
  ops.add(op::embedding,
          {.doc = "Looks each index up in a table of vectors.",
           .inputs = {"data", weight("weight")},
           .params = {required(&Embedding::input_dim, "input_dim", "The table's rows.").at_least(1),
                      required(&Embedding::output_dim, "output_dim", "The length of each vector.")
                          .at_least(1),
                      param(&Embedding::dtype, "dtype", "The table's dtype."),
                      param(&Embedding::sparse_grad, "sparse_grad",
                            "Give the table a row_sparse gradient.")},
           .infer = infer_embedding,
           .types = embedding_types,
           .lower = lower_embedding});
}

}  // namespace emmex::ops
