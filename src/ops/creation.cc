// Operators that create arrays: constants, ranges and identity matrices.

#include "emmex/ops/creation.h"

#include <algorithm>
#include <cmath>

#include "base/numpy_mode.h"
#include "emmex/ops/numpy_creation.h"
#include "ops/sources.h"

namespace emmex::ops {
namespace {

using op::Arange;
using op::ArangeLike;
using op::Eye;
using op::Filled;
using op::Full;
using op::Linspace;
using op::UntypedZeros;

template <int kValue>
Value lower_filled(const Filled& p, Inputs& in) {
  if (!in.output_shape().is_known())
    fail("shape {} leaves dimensions open; a scalar or an empty array needs NumPy shapes", p.shape);
  return constant(in.graph(), {p.dtype, in.output_shape()}, kValue);
}

Value lower_full(const Full& p, Inputs& in) {
  return broadcast_to(in.scalar(&Full::value, p.dtype), source_shape(p.shape, in));
}

void untyped_zeros_type(const UntypedZeros& p, Types& t) {
  if (p.dtype >= 0) t.unify(t.output(), dtype_from_code(static_cast<int>(p.dtype)));
}

Value lower_untyped_zeros(const UntypedZeros& p, Inputs& in) {
  const bool is_open = in.output_dtype() == DType::kUnknown;
  return constant(in.graph(),
                  {is_open ? DType::kFloat32 : in.output_dtype(), source_shape(p.shape, in)}, 0);
}

Value lower_set_value(Inputs& in) {
  if (!in.output_shape().is_known()) fail("it needs an array to write to");
  return broadcast_to(in.scalar(&op::SetValue::src, in.output_dtype()), in.output_shape());
}

void infer_arange(const Arange& p, Shapes& s) {
  if (p.step == 0) fail("step must not be 0");
  if (p.infer_range && !p.stop) return s.unify(s.output(), {kUnknownDimension});
  const double steps = std::ceil((p.stop ? *p.stop - p.start : p.start) / p.step);
  if (!(steps < 0x1p62)) fail("the range from {} in steps of {} is too long", p.start, p.step);
  s.unify(s.output(), {Shape{static_cast<std::int64_t>(std::max(steps, 0.0)), p.repeat}.size()});
}

void infer_legacy_arange(const Arange& p, Shapes& s) {
  infer_arange(p, s);
  if (s[s.output()][0] == 0 && !has_numpy_shapes()) {
    fail("the range from {} to {} in steps of {} is empty", p.stop ? p.start : 0,
         p.stop.value_or(p.start), p.step);
  }
}

// As in NumPy, an integer dtype truncates the start and the step.
Value progression(ir::Graph& graph, const ir::Type& type, double start, double step,
                  std::int64_t repeat) {
  Value index = iota(graph, type.shape.count());
  if (repeat > 1) index = index / static_cast<double>(repeat);
  if (is_floating(type.dtype)) index = cast(index, DType::kFloat64);
  return reshape(index * step + start, type.shape);
}

Value lower_arange(const Arange& p, Inputs& in) {
  const double start = p.stop || p.infer_range ? p.start : 0;
  return progression(in.graph(), {p.dtype, in.output_shape()}, start, p.step, p.repeat);
}

void infer_arange_like(const ArangeLike& p, Shapes& s) {
  if (!p.axis) return shape_of_data(s);
  if (s[0].has_rank()) s.unify(s.output(), {s[0].dim(checked_axis(*p.axis, s[0]))});
}

Value lower_arange_like(const ArangeLike& p, Inputs& in) {
  return progression(in.graph(), {in[0].dtype(), in.output_shape()}, p.start, p.step, p.repeat);
}

Value lower_eye(const Eye& p, Inputs& in) {
  return eye(in.graph(), {in.output_dtype(), {p.N, p.M > 0 ? p.M : p.N}}, p.k);
}

Value lower_shape_array(Inputs& in) { return size_vector(in.graph(), in[0].shape()); }

Value lower_size_array(Inputs& in) {
  return flat(size_value(in.graph(), in[0].shape().count(), DType::kInt64));
}

Value lower_index_array(const op::IndexArray& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  ir::Axes axes = p.axes ? ir::Axes() : ir::all_axes(shape.rank());
  for (const std::int64_t axis : p.axes.value_or(Shape()))
    axes.push_back(checked_axis(axis, shape));
  Values indices;
  for (const int axis : axes) {
    indices.push_back(broadcast_to(positions(in.graph(), shape, axis, DType::kInt64), shape));
  }
  if (indices.empty()) return constant(in.graph(), {DType::kInt64, shape.followed_by({0})}, 0);
  return stack(indices, shape.rank());
}

void add_filled(Registry& ops, op::Function<Filled> name, std::string_view doc,
                Value (*lower)(const Filled&, Inputs&)) {
  ops.add(name, {.doc = doc,
                 .inputs = {},
                 .params = source_params<Filled>(),
                 .infer = infer_source<Filled>,
                 .types = requested_type<Filled>,
                 .lower = lower});
}

void add_arange(Registry& ops, op::Function<Arange> name, void (*infer)(const Arange&, Shapes&)) {
  ops.add(
      name,
      {.doc = "Numbers at equal steps, from the start up to the stop.",
       .inputs = {},
       .params =
           Params{required(&Arange::start, "start", "The first number; without a stop, the stop."),
                  param(&Arange::stop, "stop", "The number to stop before."),
                  param(&Arange::step, "step", "The distance between numbers."),
                  param(&Arange::repeat, "repeat", "The copies of each number.").at_least(1),
                  param(&Arange::infer_range, "infer_range",
                        "Without a stop, let the rest of the graph decide the length.")} +
           context_and_dtype<Arange>(),
       .infer = infer,
       .types = requested_type<Arange>,
       .lower = lower_arange});
}

void add_constants(Registry& ops) {
  add_filled(ops, op::zeros, "An array of zeros.", lower_filled<0>);
  add_filled(ops, op::ones, "An array of ones.", lower_filled<1>);
  ops.add(op::full, {.aliases = {"_npi_full"},
                     .doc = "An array with one number in every element.",
                     .inputs = {},
                     .params = source_params<Full>() +
                               Params{required(&Full::value, "value", "The number.").at_launch()},
                     .infer = infer_source<Full>,
                     .types = requested_type<Full>,
                     .lower = lower_full});
  ops.add(op::zeros_without_dtype,
          {.doc = "Zeros whose dtype the rest of the graph may decide.",
           .inputs = {},
           .params = {param(&UntypedZeros::shape, "shape", "The result's shape.")
                          .at_least(kUnknownDimension),
                      param(&UntypedZeros::ctx, "ctx", kContextDoc),
                      param(&UntypedZeros::dtype, "dtype", "The dtype's code, or -1.")
                          .at_least(-1)
                          .at_most(kDTypeCount)},
           .infer = infer_source<UntypedZeros>,
           .types = untyped_zeros_type,
           .lower = lower_untyped_zeros});
  ops.add(op::set_value,
          {.doc = "Overwrites the output array with one number.",
           .inputs = {},
           .params = {required(&op::SetValue::src, "src", "The number.").at_launch()},
           .infer = [](Shapes&) {},
           .lower = lower_set_value});
}

void add_descriptions(Registry& ops) {
  ops.add(op::shape_array, {.aliases = {"_npx_shape_array"},
                            .doc = "The input's dimensions, as int64.",
                            .infer =
                                [](Shapes& s) {
                                  if (s[0].has_rank()) s.unify(s.output(), {s[0].rank()});
                                },
                            .types = fixed_type<DType::kInt64>,
                            .lower = lower_shape_array});
  ops.add(op::size_array, {.doc = "The input's number of elements, as int64.",
                           .infer = [](Shapes& s) { s.unify(s.output(), {1}); },
                           .types = fixed_type<DType::kInt64>,
                           .lower = lower_size_array});
  ops.add(op::index_array, {.doc = "Each element's own index, along a new last axis.",
                            .params = {param(&op::IndexArray::axes, "axes",
                                             "The axes whose indices to return; all by default.")},
                            .types = fixed_type<DType::kInt64>,
                            .lower = lower_index_array});
}

}  // namespace

void infer_source_shape(const Shape& requested, Shapes& s) {
  s.unify(s.output(), from_frontend(requested));
}

Shape source_shape(const Shape& requested, const Inputs& in) {
  const Shape& shape = in.output_shape();
  if (shape.is_known()) return shape;
  if (!shape.has_rank()) return {1};
  if (!requested.is_known()) fail("nothing decides the open dimensions of shape {}", shape);
  return requested;
}

Value evenly_spaced(ir::Graph& graph, double start, double stop, std::int64_t count,
                    bool endpoint) {
  const auto steps = static_cast<double>(std::max<std::int64_t>(endpoint ? count - 1 : count, 1));
  const Value index = iota(graph, count, DType::kFloat64);
  return where(ir::equal(index, steps), stop, index * ((stop - start) / steps) + start);
}

void add_creation_ops(Registry& ops) {
  add_constants(ops);
  add_descriptions(ops);
  add_arange(ops, op::arange, infer_legacy_arange);
  add_arange(ops, op::np::arange, infer_arange);
  ops.add(
      op::arange_like,
      {.aliases = {"_npx_arange_like"},
       .doc = "Numbers at equal steps, as many as the input or one of its axes holds.",
       .params = {param(&ArangeLike::start, "start", "The first number."),
                  param(&ArangeLike::step, "step", "The distance between numbers."),
                  param(&ArangeLike::repeat, "repeat", "The copies of each number.").at_least(1),
                  param(&ArangeLike::ctx, "ctx", kNoEffect),
                  param(&ArangeLike::axis, "axis",
                        "The axis to count along; by default the result has the input's shape.")},
       .infer = infer_arange_like,
       .lower = lower_arange_like});
  ops.add(op::linspace,
          {.aliases = {"_npi_linspace"},
           .doc = "A number of evenly spaced numbers.",
           .inputs = {},
           .params =
               Params{required(&Linspace::start, "start", "The first number."),
                      required(&Linspace::stop, "stop", "The end of the range."),
                      required(&Linspace::num, "num", "How many.").at_least(0),
                      param(&Linspace::endpoint, "endpoint", "Whether the last one is the stop.")} +
               context_and_dtype<Linspace>(),
           .types = requested_type<Linspace>,
           .lower = [](const Linspace& p, Inputs& in) {
             return evenly_spaced(in.graph(), p.start, p.stop, p.num, p.endpoint);
           }});
  ops.add(op::eye,
          {.doc = "A matrix with ones on one diagonal and zeros elsewhere.",
           .inputs = {},
           .params = Params{required(&Eye::N, "N", "The rows.").at_least(0),
                            param(&Eye::M, "M", "The columns; 0 for as many as rows.").at_least(0),
                            param(&Eye::k, "k", "The diagonal: above the main one if positive.")} +
                     context_and_dtype<Eye>(),
           .types = requested_type<Eye>,
           .lower = lower_eye});
}

}  // namespace emmex::ops
