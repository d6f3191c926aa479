// Random integers, categorical samples and shuffles.

#include <cmath>
#include <unordered_set>

#include "base/element.h"
#include "base/thread_pool.h"
#include "emmex/ops/sampling.h"
#include "nn/precision.h"
#include "ops/draws.h"
#include "ops/sources.h"

namespace emmex::ops {
namespace {

using op::Multinomial;
using op::RandomInteger;
using op::UniqueZipfian;

void randint_type(const RandomInteger& p, Types& t) {
  if (p.dtype || t[t.output()] == DType::kUnknown)
    t.unify(t.output(), p.dtype.value_or(DType::kInt32));
  if (t[t.output()] != DType::kInt32 && t[t.output()] != DType::kInt64) {
    fail("dtype is {}, but must be int32 or int64", t[t.output()]);
  }
}

template <class T>
void draw_integers(const RandomInteger& p, std::uint64_t seed, const ir::HostArray& out) {
  const auto low = static_cast<std::uint64_t>(p.low);
  const std::uint64_t span = p.high - low;
  parallel_ranges(out.shape().size(), 1 << 14,
                  [=, results = out.elements<T>()](std::int64_t begin, std::int64_t end) {
                    for (std::int64_t i = begin; i < end; ++i)
                      results[i] = static_cast<T>(low + Generator(seed, i).below(span));
                  });
}

Value lower_randint(const RandomInteger& p, Inputs& in) {
  const DType dtype = in.output_dtype();
  const auto kernel = [=](ir::HostArrays seeds, ir::HostArrays out) {
    if (p.low >= p.high) fail("low is {}, but must be less than high, {}", p.low, p.high);
    if (static_cast<double>(p.low) < lowest_of(dtype) ||
        static_cast<double>(p.high - 1) > highest_of(dtype)) {
      fail("the range from {} to {} doesn't fit {}", p.low, p.high, dtype);
    }
    (dtype == DType::kInt32
         ? draw_integers<std::int32_t>
         : draw_integers<std::int64_t>)(p, seeds[0].elements<std::uint64_t>()[0], out[0]);
  };
  return ir::host(text("randint {} {}", p.low, p.high), {in.seeds({})},
                  {{dtype, source_shape(p.shape, in)}}, kernel)[0];
}

void infer_multinomial(const Multinomial& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const int axis = checked_axis(-1, s[0]);
  if (s[0][axis] > nn::position_capacity(p.dtype))
    fail("{} can't hold the positions of {} categories", p.dtype, s[0][axis]);
  for (int port = s.output(); port < s.port_count(); ++port) {
    s.unify(port, at_least_vector(s[0].without(axis).followed_by(p.shape)));
  }
}

void multinomial_types(const Multinomial& p, Types& t) {
  t.unify(t.output(), p.dtype);
  if (p.get_prob) t.equate({0, t.output(1)});
}

Values lower_categorical(const Multinomial& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  const Value weights = reshape(in[0], {shape.without(shape.rank() - 1).size(), shape.back()});
  const Value drawn = draw_categories(in, weights, p.shape.size());
  Values results = {reshape(drawn, in.output_shape())};
  if (p.get_prob)
    results.push_back(reshape(log(as_real(gather(weights, drawn, 1))), in.output_shape()));
  return results;
}

Values lower_zipfian(const UniqueZipfian& p, Inputs& in) {
  if (p.shape.rank() != 2 || p.shape[1] > p.range_max) {
    fail("shape is {}, but must be (rows, draws) with at most {} draws", p.shape, p.range_max);
  }
  const auto kernel = [p](ir::HostArrays seeds, ir::HostArrays out) {
    auto result = out[0].elements<std::int64_t>().begin();
    const double log_range = std::log(static_cast<double>(p.range_max));
    for (std::int64_t row = 0; row < p.shape[0]; ++row) {
      Generator generator(seeds[0].elements<std::uint64_t>()[row]);
      for (std::unordered_set<std::int64_t> seen; std::ssize(seen) < p.shape[1];
           ++out[1].elements<std::int64_t>()[row]) {
        const std::int64_t drawn = std::llround(std::exp(generator.uniform() * log_range)) - 1;
        if (seen.insert(drawn).second) *result++ = drawn;
      }
    }
  };
  return ir::host(text("zipfian {}", p.range_max), {in.seeds({p.shape[0]})},
                  {{DType::kInt64, p.shape}, {DType::kInt64, {p.shape[0]}}}, kernel);
}

Value lower_shuffle(Inputs& in) {
  const std::int64_t rows = in[0].shape()[checked_axis(0, in[0].shape())];
  return take(in[0], draw_distinct(in, rows, rows), 0);
}

}  // namespace

void add_choosing_ops(Registry& ops) {
  ops.add(op::random_randint,
          {.aliases = {"random_randint", "_npi_random_randint"},
           .doc = "Draws integers, each as likely as any other.",
           .inputs = {},
           .params =
               Params{required(&RandomInteger::low, "low", "The least value."),
                      required(&RandomInteger::high, "high", "The bound that no value reaches.")} +
               source_params<RandomInteger>(),
           .infer = infer_source<RandomInteger>,
           .types = randint_type,
           .lower = lower_randint});
  ops.add(op::sample_multinomial,
          {.aliases = {"sample_multinomial"},
           .doc = "Draws positions along the last axis, which holds their probabilities.",
           .outputs =
               [](const Multinomial& p) { return p.get_prob ? numbered_outputs(2) : Outputs(1); },
           .params = {param(&Multinomial::shape, "shape",
                            "The shape of the draws for each distribution.")
                          .at_least(0),
                      param(&Multinomial::get_prob, "get_prob",
                            "Also return the logarithm of each draw's probability."),
                      param(&Multinomial::dtype, "dtype", kDTypeDoc)},
           .infer = infer_multinomial,
           .types = multinomial_types,
           .lower = lower_categorical});
  ops.add(
      op::sample_unique_zipfian,
      {.doc =
           "Draws rows of distinct classes from a log-uniform distribution, and counts the tries.",
       .inputs = {},
       .outputs = [] { return numbered_outputs(2); },
       .params =
           {required(&UniqueZipfian::range_max, "range_max", "The number of classes.").at_least(1),
            param(&UniqueZipfian::shape, "shape", "The rows, and the draws in each.").at_least(0)},
       .types =
           [](Types& t) {
             for (const int i : {0, 1}) t.unify(t.output(i), DType::kInt64);
           },
       .lower = lower_zipfian});
  ops.add(op::shuffle, {.aliases = {"shuffle", "_npi_shuffle"},
                        .doc = "Puts the first axis in a random order.",
                        .infer = same_shapes,
                        .lower = lower_shuffle});
}

}  // namespace emmex::ops
