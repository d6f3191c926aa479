#include "emmex/ops/creation.h"

#include <numbers>

#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Filled;
using op::Full;
using op::RandomNormal;
using op::RandomUniform;

// An extent of 0, or an empty shape, is left for the rest of the graph to decide.
template <class P>
void infer_shape(const P& p, Shapes& s) {
  if (p.shape.rank() == 0) return;
  Shape shape;
  for (const std::int64_t extent : p.shape) shape.push_back(extent == 0 ? kUnknownExtent : extent);
  s.unify(s.output(), shape);
}

template <class P>
DType dtype_in(const P& p) {
  return std::optional<DType>(p.dtype).value_or(DType::kFloat32);
}

template <class P>
void infer_dtype(const P& p, Types& t) {
  t.unify(t.output(), dtype_in(p));
}

Shape result_shape(const Inputs& in) {
  const Shape& shape = in.output_shape();
  if (shape.has_rank() && !shape.is_known())
    fail("nothing decides the open extents of shape {}", shape);
  return shape.has_rank() ? shape : Shape{1};
}

template <class P>
void add_source(Registry& ops, op::Function<P> name, Names aliases, std::string_view doc,
                std::vector<Param> params, const std::vector<Param>& last_params,
                std::type_identity_t<std::function<Values(const P&, Inputs&)>> lower) {
  params.insert(params.end(),
                {param(&P::shape, "shape", "The result's shape.").at_least(kUnknownExtent),
                 param(&P::ctx, "ctx", "The result's context, such as cpu(0)."),
                 param(&P::dtype, "dtype", "The result's dtype; float32 by default.")});
  params.insert(params.end(), last_params.begin(), last_params.end());
  ops.add(name, {.aliases = std::move(aliases),
                 .doc = doc,
                 .inputs = {},
                 .params = params,
                 .infer = infer_shape<P>,
                 .types = infer_dtype<P>,
                 .lower = lower});
}

auto filling_with(double value) {
  return [=](const Filled& p, Inputs& in) {
    return Values{constant(in.graph(), {p.dtype, result_shape(in)}, value)};
  };
}

Values lower_full(const Full& p, Inputs& in) {
  return {broadcast_to(in.scalar(&Full::value, p.dtype), result_shape(in))};
}

template <class P>
Value draw(const P& p, Inputs& in) {
  if (!is_floating(dtype_in(p)))
    fail("dtype is {}, but must be a floating-point type", dtype_in(p));
  return in.uniform(result_shape(in), dtype_in(p));
}

Values lower_uniform(const RandomUniform& p, Inputs& in) {
  const Value unit = draw(p, in);
  const Value low = in.scalar(&RandomUniform::low, unit.dtype());
  const Value high = in.scalar(&RandomUniform::high, unit.dtype());
  const auto narrow = [&](Value x) { return cast(x, dtype_in(p)); };
  // Rounding can reach the open end.
  const Value y = narrow(low + unit * (high - low));
  return {where(ir::equal(y, narrow(high)), narrow(low), y)};
}

// The Box-Muller transform.
Values lower_normal(const RandomNormal& p, Inputs& in) {
  const Value radius = sqrt(-2 * log(1 - draw(p, in)));
  const Value unit = radius * cos(draw(p, in) * (2 * std::numbers::pi));
  const Value scaled = unit * in.scalar(&RandomNormal::scale, unit.dtype());
  return {cast(scaled + in.scalar(&RandomNormal::loc, unit.dtype()), dtype_in(p))};
}

}  // namespace

void add_creation_ops(Registry& ops) {
  add_source(ops, op::zeros, {}, "An array of zeros.", {}, {}, filling_with(0));
  add_source(ops, op::ones, {}, "An array of ones.", {}, {}, filling_with(1));
  add_source(ops, op::full, {}, "An array with one number in every element.", {},
             {required(&Full::value, "value", "The number.").at_launch()}, lower_full);
  add_source(ops, op::random_uniform, {"uniform", "random_uniform"},
             "Draws from a uniform distribution.",
             {param(&RandomUniform::low, "low", "The least value.").at_launch(),
              param(&RandomUniform::high, "high", "The bound that no value reaches.").at_launch()},
             {}, lower_uniform);
  add_source(
      ops, op::random_normal, {"normal", "random_normal"}, "Draws from a normal distribution.",
      {param(&RandomNormal::loc, "loc", "The mean.").at_launch(),
       param(&RandomNormal::scale, "scale", "The standard deviation.").at_least(0).at_launch()},
      {}, lower_normal);
}

}  // namespace emmex::ops
