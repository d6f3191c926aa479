// MXNet's normalization operators, except BatchNorm.

#include "emmex/ops/normalization.h"

#include "base/generation.h"
#include "ir/numerics.h"
#include "nn/normalization.h"
#include "nn/norms.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::GroupNorm;
using op::L2Normalization;
using op::LayerNorm;
using op::LRN;

std::vector<Output> layer_norm_outputs(const LayerNorm& p) {
  return {{"output"}, {"mean", !p.output_mean_var}, {"std", !p.output_mean_var}};
}

void infer_layer_norm(const LayerNorm& p, Shapes& s) {
  shape_of_data(s);
  if (!s[0].has_rank()) return;
  const int axis = checked_axis(p.axis, s[0]);
  for (const char* name : {"gamma", "beta"}) s.unify(name, {s[0].dim(axis)});
  for (const char* name : {"mean", "std"}) s.unify(name, s[0].with(axis, 1));
}

Values lower_layer_norm(const LayerNorm& p, Inputs& in) {
  const int axis = checked_axis(p.axis, in[0].shape());
  const auto spread = [&](Value vector) { return along_axis(vector, axis, in[0].rank()); };
  const nn::Normalized y = nn::layer_norm(in[0], {axis}, {spread(in[1]), spread(in[2])}, p.eps);
  Values results = {y.result, y.mean, 1 / y.inverse_deviation};
  for (Value& result : results) result = cast(result, in[0].dtype());
  return results;
}

Values lower_l2(const L2Normalization& p, Inputs& in) {
  const Value x = widened(in[0]);
  const int first = p.mode == op::L2Mode::kSpatial ? 2 : 1;
  checked_axis(first, x.shape());
  const ir::Axes axes = ir::axis_range(first, p.mode == op::L2Mode::kChannel ? 2 : x.rank());
  return {divided_by_norm(x, nn::l2_norm(x, axes, {.epsilon = p.eps}))};
}

Values lower_lrn(const LRN& p, Inputs& in) {
  const Value x = in[0];
  if (p.nsize % 2 == 0) fail("nsize is {}, but must be odd", p.nsize);
  if (x.rank() < 3) fail("data is {}, but needs a batch, channels and positions", x.shape());
  return {cast(nn::local_response_norm(x, {p.nsize, p.alpha, p.beta, p.knorm}), x.dtype())};
}

Values normalized_groups(const Inputs& in, std::int64_t count, double epsilon) {
  const nn::Normalized y = nn::group_norm(in[0], count, {in[1], in[2]}, epsilon);
  const Shape groups = {in[0].dim(0), count};
  return {y.result, reshape(y.mean, groups), reshape(1 / y.inverse_deviation, groups)};
}

// Without a count, each channel is a group.
void infer_groups(std::optional<std::int64_t> count, Shapes& s) {
  shape_of_data(s);
  if (!s[0].has_rank()) return;
  if (s[0].rank() < 3) fail("data is {}, but needs a batch, channels and positions", s[0]);
  if (count && s[0][1] > 0 && s[0][1] % *count != 0)
    fail("num_groups={} must divide the {} channels", *count, s[0][1]);
  const std::int64_t groups = count.value_or(s[0][1]);
  const bool is_by_channel = s[1].is_known() ? s[1] != Shape{groups} : follows_mxnet_2();
  for (const int i : {1, 2}) {
    s.unify(i, {is_by_channel ? s[0][1] : groups});
    s.unify(s.output(i), {s[0].dim(0), groups});
  }
}

}  // namespace

void add_normalization_ops(Registry& ops) {
  ops.add(op::layer_norm,
          {.aliases = {"_npx_layer_norm"},
           .doc = "Normalises along one axis, then scales by gamma and shifts by beta.",
           .inputs = {"data", weight("gamma"), weight("beta")},
           .outputs = layer_norm_outputs,
           .params = {param(&LayerNorm::axis, "axis", "The axis to normalise."),
                      param(&LayerNorm::eps, "eps", "Added to the variance."),
                      param(&LayerNorm::output_mean_var, "output_mean_var",
                            "Also return the mean and the deviation.")},
           .infer = infer_layer_norm,
           .types = floating_types,
           .lower = lower_layer_norm});
  ops.add(
      op::l2_normalization,
      {.doc = "Divides by the Euclidean norm.",
       .outputs =
           [](const L2Normalization&) { return std::vector<Output>{{"output"}, {"norm", true}}; },
       .params = {param(&L2Normalization::eps, "eps", "Added to the sum of squares."),
                  param(&L2Normalization::mode, "mode",
                        "The norm's axes: the channels, all but the batch, or the positions.")
                      .one_of({"channel", "instance", "spatial"})},
       .infer = shape_of_data,
       .types = floating_types,
       .lower = lower_l2});
  ops.add(
      op::lrn,
      {.doc = "Divides by (knorm + alpha * the mean square of neighbouring channels) ^ beta.",
       .outputs = [](const LRN&) { return std::vector<Output>{{"output"}, {"tmp_norm", true}}; },
       .params = {param(&LRN::alpha, "alpha", "The weight of the mean square."),
                  param(&LRN::beta, "beta", "The divisor's exponent."),
                  param(&LRN::knorm, "knorm", "The divisor's constant term."),
                  required(&LRN::nsize, "nsize", "The odd number of channels in the window.")
                      .at_least(1)},
       .infer = same_shapes,
       .types = floating_types,
       .lower = lower_lrn});
  ops.add(op::instance_norm,
          {.doc = "Normalises each channel of each item, then scales by gamma and shifts by beta.",
           .inputs = {"data", weight("gamma"), weight("beta")},
           .outputs = [] { return Outputs{{"output"}, {"mean", true}, {"var", true}}; },
           .params = {param(&op::InstanceNorm::eps, "eps", "Added to the variance.")},
           .infer = [](Shapes& s) { infer_groups(std::nullopt, s); },
           .types = floating_types,
           .lower = [](const op::InstanceNorm& p,
                       Inputs& in) { return normalized_groups(in, in[0].shape()[1], p.eps)[0]; }});
  ops.add(
      op::group_norm,
      {.doc = "Normalises each group of channels of each item, then scales and shifts each group, "
              "or each channel.",
       .inputs = {"data", weight("gamma"), weight("beta")},
       .outputs =
           [](const GroupNorm& p) {
             return Outputs{{"output"}, {"mean", !p.output_mean_var}, {"std", !p.output_mean_var}};
           },
       .params = {param(&GroupNorm::num_groups, "num_groups", "The number of groups.").at_least(1),
                  param(&GroupNorm::eps, "eps", "Added to the variance."),
                  param(&GroupNorm::output_mean_var, "output_mean_var",
                        "Also return the mean and the deviation.")},
       .infer = [](const GroupNorm& p, Shapes& s) { infer_groups(p.num_groups, s); },
       .types = floating_types,
       .lower = [](const GroupNorm& p,
                   Inputs& in) { return normalized_groups(in, p.num_groups, p.eps); }});
}

}  // namespace emmex::ops
