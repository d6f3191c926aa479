// NumPy's random distributions.

#include <algorithm>

#include "emmex/ops/numpy_random.h"
#include "ops/draws.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using np::Choice;
using np::Multinomial;
using Numbers = std::vector<std::optional<double>>;
using Draw = Value (*)(Inputs& in, const Shape& shape, const Values& parameters);

constexpr std::string_view kSizeDoc = "The result's shape.";
// A size that starts with this goes in front of the parameters' shape.
constexpr std::int64_t kPrepends = -2;

Numbers numbers_of(const np::Uniform& p) { return {p.low, p.high}; }
Numbers numbers_of(const np::Normal& p) { return {p.loc, p.scale}; }
Numbers numbers_of(const np::Gamma& p) { return {p.shape, p.scale}; }
Numbers numbers_of(const np::Located& p) { return {p.loc, p.scale}; }
Numbers numbers_of(const np::Scaled& p) { return {p.scale}; }
Numbers numbers_of(const np::Shaped& p) { return {p.a}; }
Numbers numbers_of(const np::PowerLaw& p) { return {p.a}; }
Numbers numbers_of(const np::Bernoulli& p) { return {p.prob ? p.prob : p.logit}; }

Value positive(Value x, std::string_view name) {
  return provided(x > 0, x, text("{} must be positive", name), ErrorKind::kValue);
}
Value checked_scale(Value x) {
  return provided(x >= 0, x, "scale must not be negative", ErrorKind::kValue);
}

// Strictly between 0 and 1.
Value open_unit(Inputs& in, const Shape& shape, const Values& p) {
  return maximum(in.uniform(shape, p[0].dtype()), 0x1p-25);
}
Value waiting_time(Inputs& in, const Shape& shape, const Values& p) {
  return -log(open_unit(in, shape, p));
}

Value uniform(Inputs& in, const Shape& shape, const Values& p) {
  return stop_gradient(draw_uniform(in, {in.output_dtype(), shape}, p[0], p[1]));
}
Value normal(Inputs& in, const Shape& shape, const Values& p) {
  return p[0] + checked_scale(p[1]) * in.normal(shape, p[0].dtype());
}
Value gamma(Inputs& in, const Shape& shape, const Values& p) {
  return draw_gamma(in, shape, positive(p[0], "shape")) *
         cast(positive(p[1], "scale"), DType::kFloat64);
}
Value gumbel(Inputs& in, const Shape& shape, const Values& p) {
  return p[0] - checked_scale(p[1]) * log(waiting_time(in, shape, p));
}
Value exponential(Inputs& in, const Shape& shape, const Values& p) {
  return checked_scale(p[0]) * waiting_time(in, shape, p);
}
Value rayleigh(Inputs& in, const Shape& shape, const Values& p) {
  return checked_scale(p[0]) * sqrt(2 * waiting_time(in, shape, p));
}
Value pareto(Inputs& in, const Shape& shape, const Values& p) {
  return expm1(waiting_time(in, shape, p) / positive(p[0], "a"));
}
Value weibull(Inputs& in, const Shape& shape, const Values& p) {
  return ir::pow(waiting_time(in, shape, p), 1 / positive(p[0], "a"));
}
Value power_law(Inputs& in, const Shape& shape, const Values& p) {
  return ir::pow(open_unit(in, shape, p), 1 / positive(p[0], "a"));
}

Value logistic(Inputs& in, const Shape& shape, const Values& p) {
  const Value unit = open_unit(in, shape, p);
  return p[0] + checked_scale(p[1]) * log(unit / (1 - unit));
}

Value laplace(Inputs& in, const Shape& shape, const Values& p) {
  return p[0] + checked_scale(p[1]) * (waiting_time(in, shape, p) - waiting_time(in, shape, p));
}

Value from_probability(Inputs& in, const Shape& shape, const Values& p) {
  return in.uniform(shape, p[0].dtype()) <
         provided((p[0] >= 0) & (p[0] <= 1), p[0], "prob must be from 0 to 1", ErrorKind::kValue);
}

Value from_logit(Inputs& in, const Shape& shape, const Values& p) {
  return in.uniform(shape, p[0].dtype()) < sigmoid(p[0]);
}

Value drawn(Draw draw, const Numbers& numbers, const std::optional<Shape>& size, bool prepends_size,
            Inputs& in) {
  const DType dtype = in.output_dtype() == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const Values scalars = in.scalars(dtype);
  Values parameters;
  Shape shape;
  for (int inputs = 0; const std::optional<double> number : numbers) {
    parameters.push_back(number ? scalars[parameters.size() - inputs] : cast(in[inputs], dtype));
    inputs += number ? 0 : 1;
    shape = ir::broadcast_shapes(shape, parameters.back().shape());
  }
  if (!size) return draw(in, shape, parameters);
  const bool is_marked = size->rank() > 0 && (*size)[0] == kPrepends;
  const Shape dimensions = size->axes(is_marked ? 1 : 0, size->rank());
  if (std::ranges::any_of(dimensions, [](std::int64_t dimension) { return dimension < 0; }))
    fail("size {} has a negative dimension", *size);
  if (prepends_size || is_marked) return draw(in, dimensions.followed_by(shape), parameters);
  if (ir::broadcast_shapes(shape, *size) != *size)
    fail("parameters of shape {} don't broadcast to size {}", shape, *size);
  return draw(in, *size, parameters);
}

template <class P, int kCount>
bool takes_inputs(const P& p) {
  return std::ranges::count(numbers_of(p), std::optional<double>()) >= kCount;
}

template <class P>
void drawn_type(const P& p, Types& t) {
  if constexpr (requires { p.dtype; }) {
    t.unify(t.output(), p.dtype);
  } else if (t[t.output()] == DType::kUnknown) {
    t.unify(t.output(), DType::kFloat32);
  }
  for (int port = t.output(1); port < t.port_count(); ++port) t.unify(port, DType::kFloat32);
}

template <class P>
Params common_params() {
  Params params = {param(&P::size, "size", kSizeDoc).at_least(kPrepends)};
  const Param context = param(&P::ctx, "ctx", kContextDoc);
  params.push_back(std::is_same_v<P, np::PowerLaw> ? Param(context).new_in_2() : context);
  if constexpr (requires { &P::dtype; }) params.push_back(param(&P::dtype, "dtype", kDTypeDoc));
  return params;
}

template <class P>
void add_distribution(Registry& ops, op::Function<P> name, std::string_view distribution, Draw draw,
                      Params params, int outputs = 2) {
  const bool prepends_size = name.op().ends_with("_n");
  std::vector<InputRule> inputs = {when(takes_inputs<P, 1>, "input1")};
  if (params.size() == 2) inputs.push_back(when(takes_inputs<P, 2>, "input2"));
  for (Param& number : params) number = std::move(number).at_launch();
  ops.add(
      name,
      {.doc = text("Draws from {} distribution{}. A parameter that is None comes as an input.",
                   distribution,
                   prepends_size ? ", with the size in front of the parameters' shape" : ""),
       .inputs = inputs,
       .outputs = [=](const P&) { return first_of_outputs(outputs); },
       .params = params + common_params<P>(),
       .types = drawn_type<P>,
       .lower = [=](const P& p,
                    Inputs& in) { return drawn(draw, numbers_of(p), p.size, prepends_size, in); }});
}

template <class P>
Params location_and_scale() {
  return {required(&P::loc, "loc", "The centre."), required(&P::scale, "scale", "The spread.")};
}

// With weights and without replacement, it is an exponential race whose rates are the weights.
Value lower_choice(const Choice& p, Inputs& in) {
  if (!p.a) check_rank(in[0], 1, "a");
  const std::int64_t count = p.a ? *p.a : in[0].shape()[0];
  const Shape shape = p.size.value_or(Shape());
  if (p.weighted && in.values().back().shape() != Shape{count})
    fail("the weights are {}, but there are {} items", in.values().back().shape(), count);
  if (count == 0 && shape.size() > 0) fail("there is nothing to choose from");
  if (!p.replace && shape.size() > count)
    fail("{} items can't give {} without replacement", count, shape.size());
  if (!p.weighted) {
    return p.replace ? floor(in.uniform(shape, DType::kFloat64) * static_cast<double>(count))
                     : reshape(draw_distinct(in, count, shape.size()), shape);
  }
  if (p.replace)
    return reshape(draw_categories(in, with_axis(in.values().back(), 0), shape.size()), shape);
  const Value weights = cast(in.values().back(), DType::kFloat64);
  return reshape(
      ir::apply(ir::Sort{0, false, shape.size()}, {waiting_time(in, {count}, {weights}) / weights}),
      shape);
}

// Each outcome takes its share of the trials that the earlier ones left.
void share_out(std::int64_t trials, std::span<const double> bounds, Generator& generator,
               std::int64_t* counts) {
  double below = 0;
  for (const double bound : bounds) {
    const double chance = bound > below ? (bound < 1 ? (bound - below) / (1 - below) : 1) : 0;
    *counts = static_cast<std::int64_t>(generator.binomial(static_cast<double>(trials), chance));
    trials -= *counts++;
    below = std::max(below, bound);
  }
  *counts = trials;
}

// The last outcome has whatever probability the others leave.
void count_outcomes(std::int64_t trials, ir::HostArrays in, ir::HostArrays out) {
  constexpr std::int64_t kMostSingleTrials = 1 << 12;
  const auto bounds = in[0].elements<double>().first(in[0].shape()[0] - 1);
  if (!bounds.empty() && !(bounds.back() <= 1 + 1e-6))
    fail(ErrorKind::kValue, "the probabilities before the last add up to more than 1");
  std::int64_t* counts = out[0].elements<std::int64_t>().data();
  for (const std::uint64_t seed : in[1].elements<std::uint64_t>()) {
    Generator generator(seed);
    if (trials > kMostSingleTrials) {
      share_out(trials, bounds, generator, counts);
    } else {
      for (std::int64_t trial = 0; trial < trials; ++trial)
        ++counts[std::ranges::upper_bound(bounds, generator.uniform()) - bounds.begin()];
    }
    counts += bounds.size() + 1;
  }
}

Value lower_multinomial(const Multinomial& p, Inputs& in) {
  const Value probabilities =
      p.pvals ? table(in.graph(), *p.pvals, DType::kFloat64) : cast(in[0], DType::kFloat64);
  check_rank(probabilities, 1, "pvals");
  const Shape shape = p.size.value_or(Shape());
  if (probabilities.shape()[0] == 0)
    return constant(in.graph(), {DType::kInt64, shape.followed_by({0})}, 0);
  return host(text("multinomial {}", p.n), {running_sum(probabilities, 0), in.seeds(shape)},
              {{DType::kInt64, shape.followed_by(probabilities.shape())}},
              [trials = p.n](ir::HostArrays given, ir::HostArrays out) {
                count_outcomes(trials, given, out);
              })[0];
}

void add_discrete(Registry& ops) {
  using np::Bernoulli;
  ops.add(
      np::bernoulli,
      {.doc = "Draws ones and zeros. Without prob and logit, either comes as an input.",
       .inputs = {when(takes_inputs<Bernoulli, 1>, "input1")},
       .params = Params{required(&Bernoulli::prob, "prob", "The probability of a one.").at_launch(),
                        required(&Bernoulli::logit, "logit", "Its log odds instead.").at_launch()} +
                 common_params<Bernoulli>() +
                 Params{required(&Bernoulli::is_logit, "is_logit", "Whether log odds are given.")},
       .types = drawn_type<Bernoulli>,
       .lower = [](const Bernoulli& p, Inputs& in) {
         return drawn(p.is_logit ? from_logit : from_probability, numbers_of(p), p.size, false, in);
       }});
  ops.add(
      np::choice,
      {.doc = "Draws positions in a vector.",
       .inputs = {when(
                      +[](const Choice& p) { return !p.a || p.weighted; }, "input1"),
                  when(
                      +[](const Choice& p) { return !p.a && p.weighted; }, "input2")},
       .params = {required(&Choice::a, "a",
                           "The vector's length, or None if it is the first input.")
                      .at_least(0),
                  required(&Choice::size, "size", kSizeDoc).at_least(0),
                  param(&Choice::ctx, "ctx", kContextDoc),
                  param(&Choice::replace, "replace", "Let a position come more than once."),
                  param(&Choice::weighted, "weighted",
                        "Take the probabilities as the last input.")},
       .infer = [](const Choice& p, Shapes& s) { s.unify(s.output(), p.size.value_or(Shape())); },
       .types = fixed_type<DType::kInt64>,
       .lower = lower_choice});
  ops.add(np::multinomial,
          {.doc = "Counts how often each outcome comes in n trials.",
           .inputs = {when(
               +[](const Multinomial& p) { return !p.pvals; }, "a")},
           .params =
               {required(&Multinomial::n, "n", "The number of trials.").at_least(0).at_most(0x1p52),
                param(&Multinomial::pvals, "pvals",
                      "The outcomes' probabilities, or None if they are an input."),
                param(&Multinomial::size, "size", "The shape of the experiments.").at_least(0)},
           .types = fixed_type<DType::kInt64>,
           .lower = lower_multinomial});
}

}  // namespace

void add_numpy_random_ops(Registry& ops) {
  constexpr std::string_view kShapeDoc = "The distribution's shape.";
  const Params bounds = {required(&np::Uniform::low, "low", "The least value."),
                         required(&np::Uniform::high, "high", "The bound that no value reaches.")};
  const Params scale = {param(&np::Scaled::scale, "scale", "The spread.")};
  add_discrete(ops);
  for (const auto name : {np::uniform, np::uniform_n})
    add_distribution(ops, name, "a uniform", uniform, bounds, 1);
  for (const auto name : {np::normal, np::normal_n})
    add_distribution(ops, name, "a normal", normal, location_and_scale<np::Normal>());
  add_distribution(ops, np::gamma, "a gamma", gamma,
                   {required(&np::Gamma::shape, "shape", kShapeDoc),
                    required(&np::Gamma::scale, "scale", "Its scale.")},
                   1);
  add_distribution(ops, np::laplace, "a Laplace", laplace, location_and_scale<np::Normal>(), 1);
  add_distribution(ops, np::gumbel, "a Gumbel", gumbel, location_and_scale<np::Located>());
  add_distribution(ops, np::logistic, "a logistic", logistic, location_and_scale<np::Located>());
  add_distribution(ops, np::exponential, "an exponential", exponential, scale);
  add_distribution(ops, np::rayleigh, "a Rayleigh", rayleigh, scale);
  add_distribution(ops, np::pareto, "a Lomax (Pareto II)", pareto,
                   {param(&np::Shaped::a, "a", kShapeDoc)});
  add_distribution(ops, np::weibull, "a Weibull", weibull, {param(&np::Shaped::a, "a", kShapeDoc)});
  add_distribution(ops, np::power_law, "a power", power_law,
                   {param(&np::PowerLaw::a, "a", kShapeDoc)}, 1);
}

}  // namespace emmex::ops
