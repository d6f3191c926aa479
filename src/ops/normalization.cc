#include "emmex/ops/normalization.h"

#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::BatchNorm;
using op::L2Normalization;
using op::LayerNorm;
using op::LRN;

constexpr int kMovingMean = 3;
constexpr int kMovingVariance = 4;

std::vector<Output> batch_norm_outputs(const BatchNorm& p) {
  return {{"output"}, {"mean", !p.output_mean_var}, {"var", !p.output_mean_var}};
}

void infer_batch_norm(const BatchNorm& p, Shapes& s) {
  shape_of_data(s);
  if (!s[0].has_rank()) return;
  const Shape channels = {s[0][checked_axis(p.axis, s[0])]};
  for (const int port : ir::other_axes(s.port_count(), {0, s.output()})) s.unify(port, channels);
}

// Data of 16 bits has its parameters and statistics in float32.
void batch_norm_types(Types& t) {
  t.equate({0, t.output()});
  if (t[0] == DType::kUnknown) return;
  check_floating(t, 0);
  const DType dtype = size_of(t[0]) == 2 ? DType::kFloat32 : t[0];
  for (const int port : ir::other_axes(t.port_count(), {0, t.output()})) t.unify(port, dtype);
}

// MXNet's `var` output is one over the standard deviation.
Values lower_batch_norm(const BatchNorm& p, Inputs& in) {
  const Value x = widened(in[0]);
  const int axis = checked_axis(p.axis, x.shape());
  const auto spread = [&](Value vector) { return along_axis(vector, axis, x.rank()); };
  const Value gamma = p.fix_gamma ? full_like(in[1], 1) : in[1];
  if (!in.training() || p.use_global_stats) {
    const Value mean = stop_gradient(in[kMovingMean]);
    const Value inverse_deviation = 1 / sqrt(stop_gradient(in[kMovingVariance]) + p.eps);
    const Value scale = gamma * inverse_deviation;
    return {cast(x * spread(scale) + spread(in[2] - mean * scale), in[0].dtype()), mean,
            inverse_deviation};
  }
  const Values results = x.graph().add_node(ir::Normalize{ir::other_axes(x.rank(), {axis}), p.eps},
                                            {x, spread(gamma), spread(in[2])});
  const Value mean = reshape(results[1], gamma.shape());
  const Value variance = reshape(results[2], gamma.shape());
  if (x.shape().size() > 0) {
    in.update(kMovingMean, in[kMovingMean] * p.momentum + mean * (1 - p.momentum));
    in.update(kMovingVariance, in[kMovingVariance] * p.momentum + variance * (1 - p.momentum));
  }
  return {cast(results[0], in[0].dtype()), mean, 1 / sqrt(variance + p.eps)};
}

std::vector<Output> layer_norm_outputs(const LayerNorm& p) {
  return {{"output"}, {"mean", !p.output_mean_var}, {"std", !p.output_mean_var}};
}

void infer_layer_norm(const LayerNorm& p, Shapes& s) {
  shape_of_data(s);
  if (!s[0].has_rank()) return;
  const int axis = checked_axis(p.axis, s[0]);
  for (const char* name : {"gamma", "beta"}) s.unify(name, {s[0][axis]});
  for (const char* name : {"mean", "std"}) s.unify(name, s[0].with(axis, 1));
}

Values lower_layer_norm(const LayerNorm& p, Inputs& in) {
  const int axis = checked_axis(p.axis, in[0].shape());
  const auto spread = [&](Value vector) { return along_axis(widened(vector), axis, in[0].rank()); };
  Values results = in.graph().add_node(ir::Normalize{{axis}, p.eps},
                                       {widened(in[0]), spread(in[1]), spread(in[2])});
  results[2] = sqrt(results[2] + p.eps);
  for (Value& result : results) result = cast(result, in[0].dtype());
  return results;
}

Values lower_l2(const L2Normalization& p, Inputs& in) {
  const Value x = widened(in[0]);
  const int first = p.mode == op::L2Mode::kSpatial ? 2 : 1;
  checked_axis(first, x.shape());
  const ir::Axes axes = ir::axis_range(first, p.mode == op::L2Mode::kChannel ? 2 : x.rank());
  return {cast(x / sqrt(sum(square(x), axes) + p.eps), in[0].dtype())};
}

// Neighbouring channels are summed as a window over an axis of one-channel data.
Values lower_lrn(const LRN& p, Inputs& in) {
  const Value x = widened(in[0]);
  if (p.nsize % 2 == 0) fail("nsize is {}, but must be odd", p.nsize);
  if (x.rank() < 3) fail("data is {}, but needs a batch, channels and positions", x.shape());
  const Shape planes = {x.shape()[0], 1, x.shape()[1], x.shape().axes(2, x.rank()).size()};
  const Shape padding = {p.nsize / 2, 0};
  const ir::Pool neighbours = {ir::Reduction::kSum,
                               {{p.nsize, 1}, {1, 1}, {1, 1}, padding, padding}};
  const Value energy = reshape(ir::apply(neighbours, {reshape(square(x), planes)}), x.shape());
  const Value base = p.knorm + energy * (p.alpha / static_cast<double>(p.nsize));
  return {cast(x * ir::pow(base, -p.beta), in[0].dtype())};
}

void add_batch_norm(Registry& ops) {
  ops.add(
      op::batch_norm,
      {.doc = "Normalises each channel: by the batch in training, else by the moving statistics.",
       .inputs = {"data", weight("gamma"), weight("beta"), state("moving_mean", R"(["zero", {}])"),
                  state("moving_var", R"(["one", {}])")},
       .outputs = batch_norm_outputs,
       .params = {param(&BatchNorm::eps, "eps", "Added to the variance."),
                  param(&BatchNorm::momentum, "momentum",
                        "The share of the moving statistics that a step keeps."),
                  param(&BatchNorm::fix_gamma, "fix_gamma", "Count gamma as 1, whatever it holds."),
                  param(&BatchNorm::use_global_stats, "use_global_stats",
                        "Use the moving statistics in training too."),
                  param(&BatchNorm::output_mean_var, "output_mean_var",
                        "Also give the mean and one over the deviation."),
                  param(&BatchNorm::axis, "axis", "The channels' axis."),
                  param(&BatchNorm::cudnn_off, "cudnn_off", kNoEffect),
                  param(&BatchNorm::min_calib_range, "min_calib_range",
                        "Matters only to quantization."),
                  param(&BatchNorm::max_calib_range, "max_calib_range",
                        "Matters only to quantization.")},
       .infer = infer_batch_norm,
       .types = batch_norm_types,
       .lower = lower_batch_norm});
}

}  // namespace

void add_normalization_ops(Registry& ops) {
  add_batch_norm(ops);
  ops.add(op::layer_norm,
          {.doc = "Normalises along one axis, then scales by gamma and shifts by beta.",
           .inputs = {"data", weight("gamma"), weight("beta")},
           .outputs = layer_norm_outputs,
           .params = {param(&LayerNorm::axis, "axis", "The axis to normalise."),
                      param(&LayerNorm::eps, "eps", "Added to the variance."),
                      param(&LayerNorm::output_mean_var, "output_mean_var",
                            "Also give the mean and the deviation.")},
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
}

}  // namespace emmex::ops
