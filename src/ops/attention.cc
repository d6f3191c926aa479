// Attention operators: masked softmax and sliding-window attention.

#include "emmex/ops/attention.h"

#include <limits>

#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::MaskedSoftmax;
using op::SlidingWindow;

constexpr double kMasked = -std::numeric_limits<double>::infinity();

template <bool kLogarithm>
Value lower_masked_softmax(const MaskedSoftmax& p, Inputs& in) {
  if (p.temperature == 0) fail("temperature must not be 0");
  const Value x = widened(in[0]) / p.temperature.value_or(1);
  const int axis = checked_axis(p.axis, x.shape());
  const Value is_kept = broadcast_to(not_equal(in[1], 0), x.shape());
  // A fully masked row must stay finite, or its gradient would be NaN.
  const Value masked =
      where(sum(cast(is_kept, DType::kFloat32), {axis}) > 0, where(is_kept, x, kMasked), 0);
  return kLogarithm ? where(is_kept, log_softmax(masked, axis), kMasked)
                    : where(is_kept, softmax(masked, axis), 0);
}

std::int64_t width_of(const SlidingWindow& p) { return (p.symmetric ? 2 * p.w : p.w) + 1; }

// The position of each tap, as (1, position, head, tap).
Value taps_of(const SlidingWindow& p, Value like, Value dilation) {
  check_rank(like, 4, "the first input");
  if (dilation.shape() != Shape{like.shape()[2]})
    fail("dilation is {}, but there are {} heads", dilation.shape(), like.shape()[2]);
  const Value offsets = iota(like.graph(), width_of(p)) - static_cast<double>(p.w);
  return positions(like.graph(), like.shape(), 1, DType::kInt64) +
         offsets * along_axis(cast(dilation, DType::kInt64), 2, 4);
}

// What each tap sees, as (batch, position, head, tap, unit); zeros outside the sequence.
Value windows_of(const SlidingWindow& p, Value x, Value dilation) {
  const Value taps = with_axis(taps_of(p, x, dilation), 4);
  const Shape shape = x.shape().with_inserted(3, width_of(p));
  const Value seen =
      gather(broadcast_to(with_axis(widened(x), 3), shape), broadcast_to(taps, shape), 1);
  return where((taps >= 0) & (taps < static_cast<double>(shape[1])), seen, 0);
}

void check_scores(const SlidingWindow& p, Value scores, Value like) {
  check_rank(like, 4, "the second input");
  const Shape needed = like.shape().with(3, width_of(p));
  if (scores.shape() != needed) fail("score is {}, but must be {}", scores.shape(), needed);
}

Value lower_score(const SlidingWindow& p, Inputs& in) {
  if (in[0].shape() != in[1].shape())
    fail("query is {}, but key is {}", in[0].shape(), in[1].shape());
  const Value keys = windows_of(p, in[1], in[2]);
  return reshape(sum(keys * with_axis(widened(in[0]), 3), {4}), keys.shape().without(4));
}

Value lower_context(const SlidingWindow& p, Inputs& in) {
  check_scores(p, in[0], in[1]);
  return reshape(sum(windows_of(p, in[1], in[2]) * with_axis(widened(in[0]), 4), {3}),
                 in[1].shape());
}

Value lower_window_mask(const SlidingWindow& p, Inputs& in) {
  const Value taps = taps_of(p, in[0], in[1]);
  check_scores(p, in[0], in[0]);
  if (in[2].shape() != Shape{in[0].shape()[0]})
    fail("valid_length is {}, but score is {}", in[2].shape(), in[0].shape());
  const Value length = along_axis(cast(in[2], DType::kInt64), 0, 4);
  return stop_gradient((taps >= 0) & (taps < length) &
                       (positions(in.graph(), in[0].shape(), 1, DType::kInt64) < length));
}

void add_sliding(Registry& ops, op::Function<SlidingWindow> name, std::string_view doc,
                 std::vector<InputRule> inputs, const char* output, void (*types)(Types&),
                 Value (*lower)(const SlidingWindow&, Inputs&)) {
  constexpr double kWidest = 1 << 24;
  ops.add(name,
          {.aliases = {text("_npx_{}", name.op().substr(std::string_view("_contrib_").size()))},
           .doc = doc,
           .inputs = std::move(inputs),
           .outputs = [=](const SlidingWindow&) { return Outputs{{output}}; },
           .params = {required(&SlidingWindow::w, "w", "The taps on one side of a position.")
                          .at_least(0)
                          .at_most(kWidest),
                      required(&SlidingWindow::symmetric, "symmetric",
                               "Also attend to later positions.")},
           .types = types,
           .lower = lower});
}

void add_masked(Registry& ops, op::Function<MaskedSoftmax> name, std::string_view doc,
                Value (*lower)(const MaskedSoftmax&, Inputs&)) {
  ops.add(name,
          {.aliases = {text("_npx_{}", name.op())},
           .doc = doc,
           .inputs = {"data", "mask"},
           .params = {param(&MaskedSoftmax::axis, "axis", "The axis of the classes."),
                      param(&MaskedSoftmax::temperature, "temperature", "Divides the data first."),
                      param(&MaskedSoftmax::normalize, "normalize", kNoEffect)},
           .infer = shape_of_data,
           .types = label_types,
           .lower = lower});
}

}  // namespace

void add_attention_ops(Registry& ops) {
  const auto paired = [](Types& t) { t.equate({0, 1, t.output()}); };
  add_masked(ops, op::masked_softmax,
             "The softmax of the elements whose mask is not zero; the others become 0.",
             lower_masked_softmax<false>);
  add_masked(ops, op::masked_log_softmax, "The logarithm of masked_softmax.",
             lower_masked_softmax<true>);
  add_sliding(ops, op::sliding_window_score,
              "Each query's dot products with the keys in its window.",
              {"query", "key", "dilation"}, "score", paired, lower_score);
  add_sliding(ops, op::sliding_window_context, "The values in each window, weighted by the scores.",
              {"score", "value", "dilation"}, "context_vec", paired, lower_context);
  add_sliding(ops, op::sliding_window_mask_like,
              "1 for each score whose query and key are within the valid length.",
              {"score", "dilation", "valid_length"}, "mask", fixed_type<DType::kFloat32>,
              lower_window_mask);
}

}  // namespace emmex::ops
