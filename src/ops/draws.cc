#include "ops/draws.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/thread_pool.h"

namespace emmex::ops {
namespace {

constexpr std::int64_t kGrain = 1024;

Value draw_each(Inputs& in, const Shape& shape, Value parameter, const char* name,
                double (Generator::*draw)(double)) {
  const auto kernel = [=](ir::HostArrays given, ir::HostArrays out) {
    const auto results = out[0].elements<double>();
    const auto seeds = given[0].elements<std::uint64_t>();
    const auto parameters = given[1].elements<double>();
    parallel_ranges(std::ssize(results), kGrain, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i)
        results[i] = (Generator(seeds[i]).*draw)(parameters[i]);
    });
  };
  const Values inputs = {in.seeds(shape), broadcast_to(cast(parameter, DType::kFloat64), shape)};
  return stop_gradient(host(name, inputs, {{DType::kFloat64, shape}}, kernel)[0]);
}

// How a gamma draw moves with alpha while its quantile stays: the series of the distribution
// function, differentiated term by term and divided by the density.
double gamma_slope(double alpha, double x, double digamma_of_next) {
  constexpr double kNearlyNormal = 1e6;
  if (alpha > kNearlyNormal) return 1 + (x - alpha) / (2 * alpha);
  double slope = 0;
  double largest = 0;
  for (double term = x / alpha, next = alpha + 1; term > largest * 1e-17; ++next) {
    slope += term * (digamma_of_next - std::log(x));
    largest = std::max(largest, term);
    term *= x / next;
    digamma_of_next += 1 / next;
  }
  return slope;
}

Value gamma_slopes(Value alpha, Value x) {
  const auto kernel = [](ir::HostArrays in, ir::HostArrays out) {
    for (std::size_t i = 0; double& slope : out[0].elements<double>()) {
      slope = gamma_slope(in[0].elements<double>()[i], in[1].elements<double>()[i],
                          in[2].elements<double>()[i]);
      ++i;
    }
  };
  const Values inputs = {alpha, x, ir::map(ir::Opcode::kPolygamma, {alpha + 1, 0})};
  return host("gamma slopes", inputs, {{DType::kFloat64, x.shape()}}, kernel)[0];
}

void find_categories(ir::HostArrays in, ir::HostArrays out) {
  const std::int64_t classes = in[0].shape()[1];
  const std::int64_t count = in[1].shape()[1];
  const auto points = in[1].elements<double>();
  for (std::int64_t i = 0; i < std::ssize(points); ++i) {
    const auto bounds = in[0].elements<double>().subspan(i / count * classes, classes);
    const auto found = std::ranges::upper_bound(bounds, points[i] * bounds.back());
    out[0].elements<std::int64_t>()[i] =
        std::min<std::int64_t>(found - bounds.begin(), classes - 1);
  }
}

}  // namespace

std::uint64_t Generator::bits() {
  std::uint64_t z = state_ += 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

// Rejects the numbers below 2^64 mod bound, which would bias the result.
std::uint64_t Generator::below(std::uint64_t bound) {
  std::uint64_t drawn = bits();
  while (drawn < -bound % bound) drawn = bits();
  return drawn % bound;
}

double Generator::uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }

double Generator::normal() {
  const double radius = std::sqrt(-2 * std::log(uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

// Marsaglia and Tsang, 2000.
double Generator::gamma(double shape) {
  if (!(shape > 0) || std::isinf(shape)) return shape >= 0 ? shape : NAN;
  const double boost = shape < 1 ? std::pow(uniform(), 1 / shape) : 1;
  const double d = (shape < 1 ? shape + 1 : shape) - 1.0 / 3;
  while (true) {
    const double x = normal();
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(uniform()) < x * x / 2 + d * (1 - v + std::log(v))) return d * v * boost;
  }
}

// Small means multiply uniform numbers; the others use Hörmann's transformed rejection, 1993.
double Generator::poisson(double mean) {
  if (!(mean >= 0) || std::isinf(mean)) return mean >= 0 ? mean : NAN;
  if (mean < 10) {
    int count = 0;
    const double limit = std::exp(-mean);
    double product = uniform();
    for (; product > limit; ++count) product *= uniform();
    return count;
  }
  const double b = 0.931 + 2.53 * std::sqrt(mean);
  const double a = 0.02483 * b - 0.059;
  while (true) {
    const double u = uniform() - 0.5;
    const double v = uniform();
    const double edge = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / edge + b) * u + mean + 0.43);
    if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0 || (edge < 0.013 && v > edge)) continue;
    int sign = 0;
    const double height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
    if (std::log(height) <= k * std::log(mean) - mean - lgamma_r(k + 1, &sign)) return k;
  }
}

// The median of that many uniform numbers has a beta distribution, and settles half of the trials.
double Generator::binomial(double trials, double chance) {
  constexpr double kFew = 16;
  if (!(trials >= 0 && trials < 0x1p53 && chance >= 0 && chance <= 1)) return NAN;
  double left = std::floor(trials);
  double count = 0;
  while (left > kFew) {
    const double below = std::floor(left / 2) + 1;
    const double first = gamma(below);
    const double median = first / (first + gamma(left + 1 - below));
    if (median >= chance) {
      left = below - 1;
      chance /= median;
    } else {
      count += below;
      left -= below;
      chance = (chance - median) / (1 - median);
    }
  }
  for (int trial = 0; trial < static_cast<int>(left); ++trial) count += uniform() < chance ? 1 : 0;
  return count;
}

Value draw_binomial(Inputs& in, const Shape& shape, Value trials, Value chance) {
  const auto spread = [&](Value x) { return broadcast_to(cast(x, DType::kFloat64), shape); };
  const auto kernel = [](ir::HostArrays given, ir::HostArrays out) {
    for (std::size_t i = 0; double& result : out[0].elements<double>()) {
      result = Generator(given[0].elements<std::uint64_t>()[i])
                   .binomial(given[1].elements<double>()[i], given[2].elements<double>()[i]);
      ++i;
    }
  };
  return stop_gradient(host("binomial", {in.seeds(shape), spread(trials), spread(chance)},
                            {{DType::kFloat64, shape}}, kernel)[0]);
}

Value draw_gamma(Inputs& in, const Shape& shape, Value alpha) {
  const Value each = broadcast_to(cast(alpha, DType::kFloat64), shape);
  return with_gradient(draw_each(in, shape, each, "gamma", &Generator::gamma), {each},
                       [](const Values& operands, Value x, Value grad) {
                         return Values{grad * gamma_slopes(operands[0], x)};
                       });
}

Value draw_poisson(Inputs& in, const Shape& shape, Value mean) {
  return draw_each(in, shape, mean, "poisson", &Generator::poisson);
}

Value draw_categories(Inputs& in, Value weights, std::int64_t count) {
  if (weights.shape()[1] == 0) fail("there are no categories to draw from");
  const Shape shape = {weights.shape()[0], count};
  const Value bounds = running_sum(cast(stop_gradient(weights), DType::kFloat64), 1);
  return host("categories", {bounds, in.uniform(shape, DType::kFloat64)}, {{DType::kInt64, shape}},
              find_categories)[0];
}

// In 16 bits so many draws round to the open end that they get a second try.
Value draw_uniform(Inputs& in, const ir::Type& type, Value low, Value high) {
  Value result = cast(low, type.dtype);
  for (int attempt = size_of(type.dtype) == 2 ? 2 : 1; attempt > 0; --attempt) {
    const Value y = cast(low + in.uniform(type.shape, low.dtype()) * (high - low), type.dtype);
    result = where(ir::equal(y, cast(high, type.dtype)), result, y);
  }
  return result;
}

}  // namespace emmex::ops
