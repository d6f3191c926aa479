// Operators that take elements by an array of indices.

#include "nn/indexing.h"

#include "emmex/ops/selection.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Embedding;
using op::IndexMode;
using op::Pick;
using op::Take;

// The Gather primitive clips indices, so the other modes are applied first.
Value indices_for(IndexMode mode, Value given, const Dim& dimension) {
  const Value indices = cast(given, DType::kInt64);
  if (mode == IndexMode::kRaise)
    return nn::checked_indices(indices, dimension, {.error = ErrorKind::kGeneral});
  return mode == IndexMode::kClip ? indices : modulo(indices, dimension);
}

Value lower_take(const Take& p, Inputs& in) {
  const int axis = checked_axis(p.axis, in[0].shape());
  return take(in[0], indices_for(p.mode, in[1], in[0].dim(axis)), axis);
}

int axis_of(const Pick& p, const Shape& data) {
  if (!p.axis) fail("axis must not be None");
  return checked_axis(*p.axis, data);
}

// The indices may keep the axis, with size 1.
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
  const Value indices = indices_for(p.mode, reshape(in[1], shape.with(axis, 1)), shape.dim(axis));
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

Value lower_embedding(Inputs& in) { return take(in[1], in[0], 0); }

void add_embedding(Registry& ops, op::Function<Embedding> name, Names aliases) {
  ops.add(name,
          {.aliases = std::move(aliases),
           .doc = "Looks each index up in a table of vectors.",
           .inputs = {"data", weight("weight")},
           .params = {required(&Embedding::input_dim, "input_dim", "The table's rows.").at_least(1),
                      required(&Embedding::output_dim, "output_dim", "The length of each vector.")
                          .at_least(1),
                      param(&Embedding::dtype, "dtype", "The table's dtype."),
                      param(&Embedding::sparse_grad, "sparse_grad",
                            "Give the table a row_sparse gradient."),
                      param(&Embedding::deterministic, "deterministic", kNoEffect).unlisted()},
           .infer = infer_embedding,
           .types = embedding_types,
           .lower = lower_embedding});
}

Value lower_batch_take(Inputs& in) {
  const Shape& shape = in[0].shape();
  if (shape.rank() < 2 || shape.without(shape.rank() - 1).count() != in[1].shape().count()) {
    fail("indices {} must have an item for each row of a {}", in[1].shape(), shape);
  }
  return reshape(gather(in[0], reshape(in[1], shape.with(shape.rank() - 1, 1)), shape.rank() - 1),
                 in[1].shape());
}

Value lower_fill_element(Inputs& in) {
  check_rank(in[0], 2, "lhs");
  const Shape column = {in[0].dim(0), 1};
  return scatter_set(in[0], nn::checked_indices(reshape(in[2], column), in[0].dim(1)),
                     reshape(in[1], column), 1);
}

void infer_one_hot(const op::OneHot& p, Shapes& s) {
  if (s[0].has_rank()) s.unify(s.output(), s[0].followed_by({p.depth}));
}

Value lower_one_hot(const op::OneHot& p, Inputs& in) {
  const Value on = constant(in.graph(), {p.dtype, {}}, p.on_value);
  const int axis = in[0].rank();
  if (p.depth < 16) return where(nn::one_hot(in[0], p.depth, axis), on, p.off_value);
  // A long row is faster filled than compared.
  const Value places = with_axis(cast(stop_gradient(in[0]), DType::kInt64), axis);
  const Value is_inside = (places >= 0) & (places < static_cast<double>(p.depth));
  return scatter_set(
      constant(in.graph(), {p.dtype, in[0].shape().followed_by({p.depth})}, p.off_value), places,
      where(is_inside, on, p.off_value), axis);
}

void infer_onehot_encode(Shapes& s) {
  s.unify(0, {s.with_rank(1, 2)[0]});
  s.equate(1, s.output());
}

}  // namespace

void add_indexing_ops(Registry& ops) {
  constexpr std::string_view kModeDoc = "What becomes of an index that is out of range.";
  ops.add(op::take,
          {.aliases = {"_npi_take"},
           .doc = "Takes whole slices along an axis, one for each index.",
           .inputs = {"a", "indices"},
           .params = {param(&Take::axis, "axis", "The axis."),
                      param(&Take::mode, "mode", kModeDoc).one_of({"clip", "wrap", "raise"})},
           .types = free_second_type,
           .lower = lower_take});
  ops.add(op::pick, {.aliases = {"choose_element_0index", "_npx_pick"},
                     .doc = "Takes one element along an axis for each position along the others.",
                     .inputs = {"data", "index"},
                     .params = {param(&Pick::axis, "axis", "The axis."),
                                param(&Pick::keepdims, "keepdims", "Leave that axis with size 1."),
                                param(&Pick::mode, "mode", kModeDoc).one_of({"clip", "wrap"})},
                     .infer = infer_pick,
                     .types = free_second_type,
                     .lower = lower_pick});
  add_embedding(ops, op::embedding, {"_npx_embedding", "_sparse_Embedding"});
  add_embedding(ops, op::sparse_embedding, {});
  ops.add(op::batch_take, {.doc = "Takes one element from each row.",
                           .inputs = {"a", "indices"},
                           .types = free_second_type,
                           .lower = lower_batch_take});
  ops.add(op::fill_element_0index,
          {.doc = "Replaces one element in each row of lhs: the one in column rhs, by mhs.",
           .inputs = {"lhs", "mhs", "rhs"},
           .infer = shape_of_data,
           .lower = lower_fill_element});
  ops.add(op::one_hot,
          {.aliases = {"_npx_one_hot"},
           .doc = "For each index, a vector that stands out at that position.",
           .inputs = {"indices"},
           .params = {required(&op::OneHot::depth, "depth", "The vectors' length.").at_least(0),
                      param(&op::OneHot::on_value, "on_value", "The value at the index."),
                      param(&op::OneHot::off_value, "off_value", "The value elsewhere."),
                      param(&op::OneHot::dtype, "dtype", kDTypeDoc)},
           .infer = infer_one_hot,
           .types = requested_type<op::OneHot>,
           .lower = lower_one_hot});
  ops.add(op::onehot_encode,
          {.doc = "A matrix like rhs, with a one in each row at the column in lhs.",
           .inputs = {"lhs", "rhs"},
           .infer = infer_onehot_encode,
           .types = [](Types& t) { t.equate({1, t.output()}); },
           .lower = [](Inputs& in) { return nn::one_hot(in[0], in[1].shape()[1], 1); }});
}

}  // namespace emmex::ops
