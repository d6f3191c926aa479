// Operators on sequences: masking, reversal, interleaved attention and the Hawkes process.

#include "emmex/ops/sequence.h"

#include <cmath>

#include "ops/limits.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Attention;
using op::Sequence;
using op::SequenceMask;

template <class P>
void infer_lengths(const P& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  if (s[0].rank() < 2) fail("data is {}, but needs a time axis and a batch axis", s[0]);
  if (p.use_sequence_length) s.unify(1, {s[0].dim(static_cast<int>(1 - p.axis))});
}

template <class P>
void infer_same_steps(const P& p, Shapes& s) {
  shape_of_data(s);
  infer_lengths(p, s);
}

void infer_last(const Sequence& p, Shapes& s) {
  infer_lengths(p, s);
  if (s[0].has_rank()) s.unify(s.output(), s[0].without(static_cast<int>(p.axis)));
}

Value lengths_of(const Inputs& in, int time_axis) {
  return along_axis(cast(in[1], DType::kInt64), 1 - time_axis, in[0].rank());
}

Value lower_last(const Sequence& p, Inputs& in) {
  const int axis = static_cast<int>(p.axis);
  if (!p.use_sequence_length) return index_axis(in[0], axis, in[0].dim(axis) - 1);
  return reshape(gather(in[0], lengths_of(in, axis) - 1, axis), in.output_shape());
}

Value lower_mask(const SequenceMask& p, Inputs& in) {
  if (!p.use_sequence_length) return in[0];
  const int axis = static_cast<int>(p.axis);
  return where(positions(in.graph(), in[0].shape(), axis, DType::kInt64) < lengths_of(in, axis),
               in[0], p.value);
}

Value lower_sequence_reverse(const Sequence& p, Inputs& in) {
  const int axis = static_cast<int>(p.axis);
  if (!p.use_sequence_length) return flip(in[0], axis);
  const Value step = positions(in.graph(), in[0].shape(), axis, DType::kInt64);
  const Value length = lengths_of(in, axis);
  return gather(in[0], where(step < length, length - 1 - step, step), axis);
}

template <class P>
void add_sequence(Registry& ops, op::Function<P> name, Names aliases, std::string_view doc,
                  const Params& own, void (*infer)(const P&, Shapes&),
                  Value (*lower)(const P&, Inputs&)) {
  ops.add(name, {.aliases = std::move(aliases),
                 .doc = doc,
                 .inputs = {"data", when(&P::use_sequence_length, "sequence_length")},
                 .params = Params{param(&P::use_sequence_length, "use_sequence_length",
                                        "Take each sequence's length as a second input.")} +
                           own +
                           Params{param(&P::axis, "axis",
                                        "The time axis; the other of the first two is the batch.")
                                      .at_least(0)
                                      .at_most(1)},
                 .infer = infer,
                 .types = free_second_type,
                 .lower = lower});
}

// One of the `parts` that each head has in (time, batch, features), as (batch * heads, time,
// width).
Value heads_of(const Attention& p, Value x, std::int64_t part, std::int64_t parts) {
  check_rank(x, 3, "each input");
  const Shape& s = x.shape();
  if (s.dim(2) % p.heads != 0 || s.dim(2) / p.heads % parts != 0)
    fail("{} heads of {} parts don't divide the features of {}", p.heads, parts, s);
  return transpose(index_axis(reshape(widened(x), {s.dim(0), Shape{s.dim(1), p.heads}.count(),
                                                   parts, s.dim(2) / p.heads / parts}),
                              2, part),
                   {1, 0, 2});
}

Value scores(Value queries, Value keys) {
  return matmul(queries, swap_last_axes(keys)) /
         std::sqrt(static_cast<double>(keys.shape().back()));
}

Value attended(const Attention& p, const Inputs& in, std::int64_t parts) {
  const Value y =
      transpose(matmul(widened(in[1]), heads_of(p, in[0], parts - 1, parts)), {1, 0, 2});
  return reshape(y, {y.dim(0), in[0].dim(1), in[0].dim(2) / parts});
}

void add_attention(Registry& ops, op::Function<Attention> name, std::string_view doc,
                   const std::vector<InputRule>& inputs,
                   Value (*lower)(const Attention&, Inputs&)) {
  ops.add(name,
          {.doc = doc,
           .inputs = inputs,
           .params = {required(&Attention::heads, "heads", "The number of heads.").at_least(1)},
           .types = floating_types,
           .lower = lower});
}

// Each mark has a clock of its own, which runs from its last event.
Values lower_hawkes(Inputs& in) {
  check_rank(in[0], 2, "lda");
  check_rank(in[4], 2, "lags");
  const Shape& shape = in[0].shape();
  const Shape events = {shape[0], in[4].shape()[1]};
  const std::vector<Shape> wanted = {shape,  {shape[1]}, {shape[1]}, shape,
                                     events, events,     {shape[0]}, {shape[0]}};
  for (int i = 0; i < in.size(); ++i) {
    if (in[i].shape() != wanted[i])
      fail("input {} is {}, but must be {}", i, in[i].shape(), wanted[i]);
  }
  check_unrolled(events[1], "events");
  const Value rate = in[0];
  const Value alpha = in[1];
  const Value beta = in[2];
  const Value times = running_sum(stop_gradient(in[4]), 1);
  Value state = stop_gradient(in[3]);
  Value last = zeros_like(rate);
  Value likelihood = zeros_like(rate);
  const auto expected = [&](Value gap) {
    return rate * gap + alpha * state * (1 - exp(-beta * gap));
  };
  for (std::int64_t step = 0; step < events[1]; ++step) {
    const Value now = slice_axis(times, 1, step, step + 1);
    const Value mark = where(with_axis(in[6], 1) > static_cast<double>(step),
                             cast(slice_axis(in[5], 1, step, step + 1), DType::kInt32), -1);
    const Value fires = ir::equal(mark, iota(in.graph(), shape[1], DType::kInt32));
    const Value gap = where(fires, now - last, 0);
    const Value left = state * exp(-beta * gap);
    likelihood = likelihood + log(where(fires, rate + alpha * beta * left, 1)) - expected(gap);
    state = where(fires, 1 + left, state);
    last = where(fires, now, last);
  }
  const Value gap = with_axis(stop_gradient(in[7]), 1) - last;
  return {reshape(sum(likelihood - expected(gap), {1}), {shape[0]}),
          stop_gradient(state * exp(-beta * gap))};
}

}  // namespace

void add_sequence_ops(Registry& ops) {
  add_sequence(ops, op::sequence_last, {}, "The last step of each sequence.", {}, infer_last,
               lower_last);
  add_sequence(ops, op::sequence_reverse, {}, "Reverses each sequence within its length.", {},
               infer_same_steps<Sequence>, lower_sequence_reverse);
  add_sequence(ops, op::sequence_mask, {"_npx_sequence_mask"},
               "Replaces the steps past each sequence's length.",
               {param(&SequenceMask::value, "value", "The number to put there.")},
               infer_same_steps<SequenceMask>, lower_mask);
  add_attention(ops, op::self_attention_scores,
                "Each head's scaled dot products of queries and keys.", {"queries_keys_values"},
                [](const Attention& p, Inputs& in) {
                  return scores(heads_of(p, in[0], 0, 3), heads_of(p, in[0], 1, 3));
                });
  add_attention(ops, op::cross_attention_scores,
                "Each head's scaled dot products of queries and another sequence's keys.",
                {"queries", "keys_values"}, [](const Attention& p, Inputs& in) {
                  return scores(heads_of(p, in[0], 0, 1), heads_of(p, in[1], 0, 2));
                });
  add_attention(ops, op::self_attention_values, "Each head's values, weighted by its attention.",
                {"queries_keys_values", "attention"},
                [](const Attention& p, Inputs& in) { return attended(p, in, 3); });
  add_attention(ops, op::cross_attention_values,
                "Each head's values of another sequence, weighted by its attention.",
                {"keys_values", "attention"},
                [](const Attention& p, Inputs& in) { return attended(p, in, 2); });
  ops.add(op::hawkes_log_likelihood,
          {.doc = "The log likelihood of marked Hawkes processes with exponential decay, and their "
                  "last state.",
           .inputs = {"lda", "alpha", "beta", "state", "lags", "marks", "valid_length", "max_time"},
           .outputs = [] { return Outputs{{"output"}, {"out_state"}}; },
           .types =
               [](Types& t) {
                 t.equate(ir::other_axes(t.port_count(), {5}));
                 check_floating(t, 0);
               },
           .lower = lower_hawkes});
}

}  // namespace emmex::ops
