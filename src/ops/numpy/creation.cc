// NumPy's operators that create arrays.

#include <numbers>

#include "emmex/ops/numpy_creation.h"
#include "ops/sources.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using op::Filled;

template <int kValue>
Value lower_filled(const Filled& p, Inputs& in) {
  return constant(in.graph(), {p.dtype, in.output_shape()}, kValue);
}

Value lower_identity(const Filled& p, Inputs& in) {
  if (p.shape.rank() != 2) fail("shape is {}, but must have 2 axes", p.shape);
  return ir::equal(diagonal_offsets(in.graph(), p.shape[0], p.shape[1]), 0);
}

Value lower_eye(const np::Eye& p, Inputs& in) {
  return eye(in.graph(), {in.output_dtype(), {p.N, p.M.value_or(p.N)}}, p.k);
}

Value lower_full_like(Inputs& in) {
  return broadcast_to(in.scalar(&np::FullLike::fill_value, in.output_dtype()), in[0].shape());
}

Value lower_logspace(const np::Logspace& p, Inputs& in) {
  return ir::pow(p.base, evenly_spaced(in.graph(), p.start, p.stop, p.num, p.endpoint));
}

Value lower_indices(const np::Indices& p, Inputs& in) {
  if (p.dimensions.rank() == 0) return constant(in.graph(), {p.dtype, {0}}, 0);
  Values grids;
  for (const int axis : ir::all_axes(p.dimensions.rank())) {
    grids.push_back(broadcast_to(positions(in.graph(), p.dimensions, axis, p.dtype), p.dimensions));
  }
  return stack(grids, 0);
}

Value lower_diag_indices(Inputs& in) {
  const Shape& shape = in[0].shape();
  if (shape.rank() < 2 || shape != Shape::filled(shape.rank(), shape[0])) {
    fail(ErrorKind::kValue, "data is {}, but needs 2 or more axes of equal size", shape);
  }
  return broadcast_to(iota(in.graph(), shape[0]), {shape.rank(), shape[0]});
}

void add_filled(Registry& ops, op::Function<Filled> name, std::string_view doc,
                Value (*lower)(const Filled&, Inputs&)) {
  ops.add(name, {.doc = doc,
                 .inputs = {},
                 .params = source_params<Filled>(),
                 .infer = [](const Filled& p, Shapes& s) { s.unify(s.output(), p.shape); },
                 .types = requested_type<Filled>,
                 .lower = lower});
}

// Each window is a sum of cosines with these weights.
void add_window(Registry& ops, op::Function<np::Window> name, std::string_view doc, double level,
                double first, double second) {
  const auto lower = [=](const np::Window& p, Inputs& in) {
    if (!p.M) fail("M must not be None");
    if (*p.M <= 1) return constant(in.graph(), {p.dtype, {*p.M == 1 ? 1 : 0}}, 1);
    const Value angle = evenly_spaced(in.graph(), 0, 2 * std::numbers::pi, *p.M, true);
    return level - first * cos(angle) + second * cos(2 * angle);
  };
  ops.add(name, {.doc = doc,
                 .inputs = {},
                 .params = Params{param(&np::Window::M, "M", "The number of points.")} +
                           context_and_dtype<np::Window>(),
                 .types = requested_type<np::Window>,
                 .lower = lower});
}

}  // namespace

void add_numpy_creation_ops(Registry& ops) {
  add_filled(ops, np::zeros, "An array of zeros.", lower_filled<0>);
  add_filled(ops, np::ones, "An array of ones.", lower_filled<1>);
  add_filled(ops, np::identity, "A matrix with ones on its main diagonal.", lower_identity);
  add_window(ops, np::blackman, "The Blackman window.", 0.42, 0.5, 0.08);
  add_window(ops, np::hamming, "The Hamming window.", 0.54, 0.46, 0);
  add_window(ops, np::hanning, "The Hann window.", 0.5, 0.5, 0);
  ops.add(
      np::eye,
      {.doc = "A matrix with ones on one diagonal and zeros elsewhere.",
       .inputs = {},
       .params =
           Params{required(&np::Eye::N, "N", "The rows.").at_least(0),
                  param(&np::Eye::M, "M", "The columns; by default as many as rows.").at_least(0),
                  param(&np::Eye::k, "k", "The diagonal: above the main one if positive.")} +
           context_and_dtype<np::Eye>(),
       .types = requested_type<np::Eye>,
       .lower = lower_eye});
  ops.add(
      np::full_like,
      {.doc = "An array of the input's shape, with one number in every element.",
       .inputs = {"a"},
       .params =
           Params{required(&np::FullLike::fill_value, "fill_value", "The number.").at_launch()} +
           context_and_dtype<np::FullLike>(),
       .infer = same_shapes,
       .types = requested_or_data_type<np::FullLike>,
       .lower = lower_full_like});
  ops.add(
      np::logspace,
      {.doc = "Powers with evenly spaced exponents.",
       .inputs = {},
       .params = Params{required(&np::Logspace::start, "start", "The first exponent."),
                        required(&np::Logspace::stop, "stop", "The end of the exponents' range."),
                        required(&np::Logspace::num, "num", "How many.").at_least(0),
                        param(&np::Logspace::endpoint, "endpoint",
                              "Whether the last exponent is the stop."),
                        param(&np::Logspace::base, "base", "The base.")} +
                 context_and_dtype<np::Logspace>(),
       .types = requested_type<np::Logspace>,
       .lower = lower_logspace});
  ops.add(
      np::indices,
      {.doc = "For each axis of a grid, the index of each point along it.",
       .inputs = {},
       .params = {required(&np::Indices::dimensions, "dimensions", "The grid's shape.").at_least(0),
                  param(&np::Indices::dtype, "dtype", kDTypeDoc),
                  param(&np::Indices::ctx, "ctx", kContextDoc)},
       .types = requested_type<np::Indices>,
       .lower = lower_indices});
  ops.add(np::diag_indices_from, {.doc = "The indices of the input's main diagonal.",
                                  .types = fixed_type<DType::kInt64>,
                                  .lower = lower_diag_indices});
}

}  // namespace emmex::ops
