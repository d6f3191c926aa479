#include "ops/draws.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "base/rounding.h"
#include "base/thread_pool.h"

namespace emmex::ops {
namespace {

constexpr std::int64_t kGrain = 1024;

template <class Sampler>
void sample_each(ir::HostArrays in, ir::HostArrays out) {
  const auto results = out[0].elements<double>();
  const std::uint64_t seed = in[0].elements<std::uint64_t>()[0];
  const auto parameters = in[1].elements<double>();
  const std::int64_t step = parameters.size() > 1 ? 1 : 0;
  parallel_ranges(std::ssize(results), kGrain, [&](std::int64_t begin, std::int64_t end) {
    Sampler sampler(parameters[begin * step]);
    for (std::int64_t i = begin; i < end; ++i) {
      if (i > begin && step > 0 && parameters[i] != parameters[i - 1])
        sampler = Sampler(parameters[i]);
      Generator generator(seed, i);
      results[i] = sampler(generator);
    }
  });
}

Value draw_each(Inputs& in, const Shape& shape, Value parameter, const char* name,
                ir::HostFunction kernel) {
  parameter = cast(parameter, DType::kFloat64);
  if (parameter.rank() > 0) parameter = broadcast_to(parameter, shape);
  return stop_gradient(
      host(name, {in.seeds({}), parameter}, {{DType::kFloat64, shape}}, std::move(kernel))[0]);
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

// In lanes of a fixed number, which compilers vectorize at -O2.
template <class T>
double total_of(std::span<const T> weights) {
  std::array<double, 8> lanes{};
  for (; weights.size() >= lanes.size(); weights = weights.subspan(lanes.size())) {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] += weights[i];
  }
  return std::accumulate(weights.begin(), weights.end(),
                         std::accumulate(lanes.begin(), lanes.end(), 0.0));
}

// Like upper_bound, but it never returns the end, and has no branch to mispredict.
std::int64_t first_above(std::span<const double> bounds, double point) {
  std::int64_t first = 0;
  for (std::int64_t left = std::ssize(bounds); left > 1; left -= left / 2)
    first += static_cast<std::int64_t>(!(point < bounds[first + (left / 2) - 1])) * (left / 2);
  return first;
}

// Few draws don't pay for a running sum of all weights, so they search sums of blocks first.
template <class T>
void find_categories(std::span<const T> weights, std::span<const double> points,
                     std::vector<double>& bounds, std::int64_t* found) {
  const std::size_t block = points.size() * 64 < weights.size() ? 128 : 1;
  const auto block_at = [&](std::size_t i) {
    return weights.subspan(i * block, std::min(block, weights.size() - (i * block)));
  };
  bounds.resize(block == 1 ? weights.size() : divided_up(weights.size(), block));
  double total = 0;
  for (std::size_t i = 0; i < bounds.size(); ++i)
    bounds[i] = total += block == 1 ? weights[i] : total_of(block_at(i));
  for (const double share : points) {
    const std::int64_t number = first_above(bounds, share * total);
    if (block == 1) {
      *found++ = number;
      continue;
    }
    double rest = (share * total) - (number > 0 ? bounds[number - 1] : 0);
    const std::span<const T> own = block_at(number);
    // If rounding leaves a rest, it goes to the last weight that isn't zero.
    std::size_t chosen = own.size() - 1;
    for (std::size_t i = 0; i < own.size() && rest >= 0; ++i) {
      if (own[i] > 0) chosen = i;
      rest -= own[i];
    }
    *found++ = static_cast<std::int64_t>((number * block) + chosen);
  }
}

template <class T>
void find_all_categories(ir::HostArrays in, ir::HostArrays out) {
  const std::int64_t classes = in[0].shape()[1];
  const std::int64_t count = in[1].shape()[1];
  parallel_ranges(in[0].shape()[0], (16 * kGrain / (classes + count)) + 1,
                  [&](std::int64_t begin, std::int64_t end) {
                    std::vector<double> bounds;
                    for (std::int64_t row = begin; row < end; ++row)
                      find_categories<T>(in[0].elements<T>().subspan(row * classes, classes),
                                         in[1].elements<double>().subspan(row * count, count),
                                         bounds, &out[0].elements<std::int64_t>()[row * count]);
                  });
}

// A few of many seldom repeat, and are drawn again if they do. Others start a Fisher-Yates shuffle.
void find_distinct(std::int64_t limit, Generator generator, std::span<std::int64_t> results) {
  if (std::ssize(results) < limit / 64) {
    std::unordered_set<std::int64_t> seen(results.size());
    for (auto next = results.begin(); next != results.end();) {
      *next = static_cast<std::int64_t>(generator.below(limit));
      if (seen.insert(*next).second) ++next;
    }
    return;
  }
  std::vector<std::int64_t> more(std::ssize(results) < limit ? limit : 0);
  const std::span all = more.empty() ? results : std::span(more);
  std::iota(all.begin(), all.end(), 0);
  for (std::int64_t i = 0; i < std::ssize(results); ++i) {
    std::swap(all[i], all[i + generator.below(limit - i)]);
    results[i] = all[i];
  }
}

}  // namespace

Value draw_binomial(Inputs& in, const Shape& shape, Value trials, Value chance) {
  const auto spread = [&](Value x) { return broadcast_to(cast(x, DType::kFloat64), shape); };
  const auto kernel = [](ir::HostArrays given, ir::HostArrays out) {
    const std::uint64_t seed = given[0].elements<std::uint64_t>()[0];
    const auto counts = given[1].elements<double>();
    const auto chances = given[2].elements<double>();
    const auto results = out[0].elements<double>();
    parallel_ranges(std::ssize(results), kGrain, [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i)
        results[i] = Generator(seed, i).binomial(counts[i], chances[i]);
    });
  };
  return stop_gradient(host("binomial", {in.seeds({}), spread(trials), spread(chance)},
                            {{DType::kFloat64, shape}}, kernel)[0]);
}

Value draw_gamma(Inputs& in, const Shape& shape, Value alpha) {
  const Value each = broadcast_to(cast(alpha, DType::kFloat64), shape);
  return with_gradient(draw_each(in, shape, alpha, "gamma", sample_each<GammaSampler>), {each},
                       [](const Values& operands, Value x, Value grad) {
                         return Values{grad * gamma_slopes(operands[0], x)};
                       });
}

Value draw_poisson(Inputs& in, const Shape& shape, Value mean) {
  return draw_each(in, shape, mean, "poisson", sample_each<PoissonSampler>);
}

Value draw_categories(Inputs& in, Value weights, std::int64_t count) {
  if (weights.shape()[1] == 0) fail("there are no categories to draw from");
  const Shape shape = {weights.shape()[0], count};
  weights = as_real(stop_gradient(weights));
  return host("categories", {weights, in.uniform(shape, DType::kFloat64)}, {{DType::kInt64, shape}},
              weights.dtype() == DType::kFloat64 ? find_all_categories<double>
                                                 : find_all_categories<float>)[0];
}

Value draw_distinct(Inputs& in, std::int64_t limit, std::int64_t count) {
  return host(text("distinct {}", limit), {in.seeds({})}, {{DType::kInt64, {count}}},
              [limit](ir::HostArrays seed, ir::HostArrays out) {
                find_distinct(limit, Generator(seed[0].elements<std::uint64_t>()[0]),
                              out[0].elements<std::int64_t>());
              })[0];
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
