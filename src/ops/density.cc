// The probability density operators.

#include <numbers>

#include "emmex/ops/sampling.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Density;
using LogDensity = Value (*)(Value x, const Values& p);

Value uniform_density(Value x, const Values& p) {
  return broadcast_to(-log(p[1] - p[0]), x.shape());
}

Value normal_density(Value x, const Values& p) {
  return -0.5 * square((x - p[0]) / p[1]) -
         log(p[1] * (std::numbers::sqrt2 / std::numbers::inv_sqrtpi));
}

// Here beta is a rate, whereas the gamma sampler's is a scale.
Value gamma_density(Value x, const Values& p) {
  return p[0] * log(p[1]) + (p[0] - 1) * log(x) - p[1] * x - log_gamma(p[0]);
}

Value exponential_density(Value x, const Values& p) { return log(p[0]) - p[0] * x; }
Value poisson_density(Value x, const Values& p) { return x * log(p[0]) - log_gamma(x + 1) - p[0]; }

Value negative_binomial_density(Value x, const Values& p) {
  return log_gamma(x + p[0]) - log_gamma(x + 1) - log_gamma(p[0]) + p[0] * log(p[1]) +
         x * log1p(-p[1]);
}

Value dispersed_density(Value x, const Values& p) {
  return negative_binomial_density(x, {1 / p[1], 1 / (p[0] * p[1] + 1)});
}

Value dirichlet(Value x, const Values& p) {
  const int last = x.rank() - 1;
  return sum((p[0] - 1) * log(x) - log_gamma(p[0]), {last}) + log_gamma(sum(p[0], {last}));
}

// The samples have the parameters' axes, and any others before the last `event_rank`.
Value density(const Density& p, Inputs& in, LogDensity log_density, int event_rank) {
  const Shape& shape = in[0].shape();
  const int last = shape.rank() - event_rank;
  Values parameters;
  for (int i = 1; i < in.size(); ++i) {
    const int first = in[i].rank() - event_rank;
    const ir::Axes draws = ir::axis_range(first, last);
    if (first < 0 || ir::permuted(shape, ir::other_axes(shape.rank(), draws)) != in[i].shape()) {
      fail("parameters of shape {} don't suit sample {}", in[i].shape(), shape);
    }
    parameters.push_back(reshape(widened(in[i]), ir::reduced(shape, draws)));
  }
  const Value y =
      reshape(log_density(widened(in[0]), parameters), at_least_vector(shape.axes(0, last)));
  return p.is_log ? y : exp(y);
}

void add_density(Registry& ops, op::Function<Density> name, std::string_view distribution,
                 const std::vector<InputRule>& inputs, LogDensity log_density, int event_rank = 0) {
  ops.add(name, {.aliases = {std::string(name.op().substr(1))},
                 .doc = text("The density of {} at each sample.", distribution),
                 .inputs = inputs,
                 .params = {param(&Density::is_log, "is_log", "Return the density's logarithm.")},
                 .types = floating_types,
                 .lower = [=](const Density& p, Inputs& in) {
                   return density(p, in, log_density, event_rank);
                 }});
}

}  // namespace

void add_density_ops(Registry& ops) {
  add_density(ops, op::pdf_uniform, "a uniform distribution", {"sample", "low", "high"},
              uniform_density);
  add_density(ops, op::pdf_normal, "a normal distribution", {"sample", "mu", "sigma"},
              normal_density);
  add_density(ops, op::pdf_gamma, "a gamma distribution with rate beta",
              {"sample", "alpha", "beta"}, gamma_density);
  add_density(ops, op::pdf_exponential, "an exponential distribution", {"sample", "lam"},
              exponential_density);
  add_density(ops, op::pdf_poisson, "a Poisson distribution", {"sample", "lam"}, poisson_density);
  add_density(ops, op::pdf_negative_binomial, "a negative binomial distribution",
              {"sample", "k", "p"}, negative_binomial_density);
  add_density(ops, op::pdf_generalized_negative_binomial,
              "a negative binomial distribution of given mean and dispersion",
              {"sample", "mu", "alpha"}, dispersed_density);
  add_density(ops, op::pdf_dirichlet, "a Dirichlet distribution", {"sample", "alpha"}, dirichlet,
              1);
}

}  // namespace emmex::ops
