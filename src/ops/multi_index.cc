// Operators whose indices name positions along several axes at once.

#include "base/element.h"
#include "emmex/ops/numpy_selection.h"
#include "emmex/ops/selection.h"
#include "nn/indexing.h"
#include "nn/precision.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Ravel;
using op::ScatterNd;

Value lower_gather_nd(Inputs& in) {
  const Value y = nn::index(in[0], nn::checked_tuples(in[1], 0, in[0].shape()));
  return reshape(y, at_least_vector(y.shape()));
}

Value scattered(Value base, Value values, Value tuples) {
  const Values indices = nn::checked_tuples(tuples, 0, base.shape());
  const Shape needed = indices[0].shape().followed_by(
      base.shape().axes(static_cast<int>(indices.size()), base.rank()));
  if (at_least_vector(values.shape()) != at_least_vector(needed)) {
    fail("the values are {}, but indices {} into shape {} need {}", values.shape(), tuples.shape(),
         base.shape(), needed);
  }
  return nn::index_put(base, indices, values);
}

// A vector of indices names slices of the first axis.
template <nn::Scatter kHow>
Value lower_indexed_write(Inputs& in) {
  const Value tuples = in[1].rank() < 2 ? with_axis(flat(in[1]), 0) : in[1];
  check_rank(tuples, 2, "ind");
  return nn::index_put(in[0], nn::checked_tuples(tuples, 0, in[0].shape()), in[2], kHow);
}

Value lower_advanced_indexing(Inputs& in) {
  return nn::index(in[0], nn::checked_tuples(with_axis(in[1], 0), 0, in[0].shape()));
}

void advanced_indexing_types(Types& t) {
  if (t[1] == DType::kBool)
    fail(ErrorKind::kNotImplemented, "indices of bool are not supported; use boolean_mask");
  free_second_type(t);
}

void add_numpy_indexing(Registry& ops) {
  ops.add(op::np::index_add, {.doc = "a, with values added to the slices that ind names.",
                              .inputs = {"a", "ind", "val"},
                              .infer = shape_of_data,
                              .types = type_of_data,
                              .lower = lower_indexed_write<nn::Scatter::kAdd>});
  ops.add(op::np::index_update, {.doc = "a, with values in the place of the slices that ind names.",
                                 .inputs = {"a", "ind", "val"},
                                 .infer = shape_of_data,
                                 .types = type_of_data,
                                 .lower = lower_indexed_write<nn::Scatter::kReplace>});
  ops.add(op::np::advanced_indexing, {.doc = "A slice of the first axis for each index.",
                                      .inputs = {"data", "indices"},
                                      .types = advanced_indexing_types,
                                      .lower = lower_advanced_indexing});
}

void infer_scatter(const ScatterNd& p, Shapes& s) {
  s.unify(s.output(), p.shape);
  if (s.input_count() == 3) s.unify(0, p.shape);
}

Value lower_scatter_nd(const ScatterNd& p, Inputs& in) {
  return scattered(constant(in.graph(), {in[0].dtype(), p.shape}, 0), in[0], in[1]);
}

Value lower_index_copy(Inputs& in) {
  check_rank(in[1], 1, "index_vector");
  return scattered(in[0], in[2], with_axis(in[1], 0));
}

// The first dimension never matters, so it may be unknown.
void check_ravel_shape(const Shape& shape) {
  if (shape.rank() == 0 || shape.without(0).size() <= 0)
    fail("shape is {}, but needs dimensions above 0", shape);
}

void ravel_types(const Ravel& p, Types& t) {
  if (t[0] == DType::kUnknown || !p.shape.is_known()) return same_types(t);
  t.unify(t.output(), nn::dtype_for_positions(t[0], p.shape.size()));
}

Value lower_ravel(const Ravel& p, Inputs& in) {
  check_ravel_shape(p.shape);
  if (in[0].rank() < 1 || in[0].shape()[0] != p.shape.rank())
    fail("data {} needs a row for each axis of shape {}", in[0].shape(), p.shape);
  const Value indices = cast(in[0], DType::kInt64);
  Value position = index_axis(indices, 0, 0);
  for (int axis = 1; axis < p.shape.rank(); ++axis)
    position = position * static_cast<double>(p.shape[axis]) + index_axis(indices, 0, axis);
  return reshape(position, at_least_vector(position.shape()));
}

Value lower_unravel(const Ravel& p, Inputs& in) {
  check_ravel_shape(p.shape);
  const bool fits_int32 = !is_floating(in[0].dtype()) && highest_of(in[0].dtype()) <= INT32_MAX &&
                          p.shape.without(0).size() <= INT32_MAX;
  // float64 divides whole numbers below 2^53 exactly, and several times faster than int64.
  const bool fits_float64 = is_floating(in[0].dtype()) && p.shape.is_known() &&
                            p.shape[0] <= (std::int64_t{1} << 53) / p.shape.without(0).size();
  const DType wide = fits_float64 ? DType::kFloat64 : DType::kInt64;
  const auto whole = [=](Value x) { return fits_float64 ? ir::trunc(x) : x; };
  Values indices(p.shape.rank(), whole(cast(in[0], fits_int32 ? DType::kInt32 : wide)));
  for (int axis = p.shape.rank() - 1; axis > 0; --axis) {
    const auto size = static_cast<double>(p.shape[axis]);
    const Value quotient = whole(indices[0] / size);
    const Value rest = indices[0] - quotient * size;
    indices[axis] = where(rest < 0, rest + size, rest);
    indices[0] = quotient;
  }
  for (Value& index : indices) index = cast(index, in.output_dtype());
  return stack(indices, 0);
}

}  // namespace

void add_multi_index_ops(Registry& ops) {
  add_numpy_indexing(ops);
  const Params result_shape = {
      required(&ScatterNd::shape, "shape", "The result's shape.").at_least(0)};
  const Params indexed_shape = {param(&Ravel::shape, "shape", "The shape that is indexed.")};
  ops.add(
      op::gather_nd,
      {.aliases = {"_npi_gather_nd", "_npx_gather_nd"},
       .doc = "Takes elements or slices; row i of the indices names their positions along axis i.",
       .inputs = {"data", "indices"},
       .types = free_second_type,
       .lower = lower_gather_nd});
  ops.add(op::scatter_nd, {.doc = "Zeros, with the data where gather_nd would read it.",
                           .inputs = {"data", "indices"},
                           .params = result_shape,
                           .infer = infer_scatter,
                           .types = free_second_type,
                           .lower = lower_scatter_nd});
  ops.add(op::scatter_set_nd, {.aliases = {"_npi_scatter_set_nd"},
                               .doc = "lhs, with rhs where gather_nd would read it.",
                               .inputs = {"lhs", "rhs", "indices"},
                               .params = result_shape,
                               .infer = infer_scatter,
                               .types = [](Types& t) { t.equate({0, 1, t.output()}); },
                               .lower = [](Inputs& in) { return scattered(in[0], in[1], in[2]); }});
  ops.add(op::index_copy, {.doc = "The old tensor, with the new one's rows at the given positions.",
                           .inputs = {"old_tensor", "index_vector", "new_tensor"},
                           .infer = shape_of_data,
                           .types = free_second_type,
                           .lower = lower_index_copy});
  ops.add(op::ravel_multi_index,
          {.aliases = {"ravel_multi_index"},
           .doc = "Turns columns of indices into positions in the flattened array.",
           .params = indexed_shape,
           .types = ravel_types,
           .lower = lower_ravel});
  ops.add(op::unravel_index,
          {.aliases = {"unravel_index"},
           .doc = "Turns positions in the flattened array into columns of indices.",
           .params = indexed_shape,
           .lower = lower_unravel});
}

}  // namespace emmex::ops
