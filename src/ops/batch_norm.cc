// MXNet's BatchNorm and its variants.

#include "emmex/ops/normalization.h"
#include "nn/normalization.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::BatchNorm;
using op::BatchNormV1;
using op::SyncBatchNorm;

constexpr int kMovingMean = 3;
constexpr int kMovingVariance = 4;

template <class P>
BatchNorm general(const P& p) {
  if constexpr (std::is_same_v<P, BatchNorm>) {
    return p;
  } else {
    return {p.eps, p.momentum, p.fix_gamma, p.use_global_stats, p.output_mean_var};
  }
}

void infer_batch_norm(const BatchNorm& p, Shapes& s) {
  shape_of_data(s);
  if (!s[0].has_rank()) return;
  const Shape channels = {s[0].dim(checked_axis(p.axis, s[0]))};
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

nn::Normalized normalized(const BatchNorm& p, Inputs& in) {
  const int axis = checked_axis(p.axis, in[0].shape());
  const nn::Affine affine = {p.fix_gamma ? full_like(in[1], 1) : in[1], in[2]};
  if (!in.training() || p.use_global_stats)
    return nn::batch_norm_inference(in[0], axis, affine, in[kMovingMean], in[kMovingVariance],
                                    p.eps);
  const nn::Normalized y = nn::batch_norm_training(in[0], axis, affine, p.eps);
  if (!in[0].shape().is_empty()) {
    in.update(kMovingMean, nn::moving_average(in[kMovingMean], y.mean, p.momentum));
    in.update(kMovingVariance, nn::moving_average(in[kMovingVariance], y.variance, p.momentum));
  }
  return y;
}

// This operator's `var` output is one over the standard deviation.
Values lower_batch_norm(const BatchNorm& p, Inputs& in) {
  const nn::Normalized y = normalized(p, in);
  return {y.result, y.mean, y.inverse_deviation};
}

template <class P>
Values lower_with_variance(const P& p, Inputs& in) {
  const nn::Normalized y = normalized(general(p), in);
  return {y.result, y.mean, y.variance};
}

Values lower_with_relu(const BatchNorm& p, Inputs& in) {
  const Values results = lower_batch_norm(p, in);
  return {relu(results[0]), results[1], results[2]};
}

Values lower_synchronized(const SyncBatchNorm& p, Inputs& in) {
  if (p.ndev > 1 && in.training() && !p.use_global_stats)
    fail(ErrorKind::kNotImplemented, "statistics over several devices are not supported");
  return lower_with_variance(p, in);
}

template <class P>
void add_batch_norm(Registry& ops, op::Function<P> name, Names aliases, std::string_view doc,
                    const Params& own, Values (*lower)(const P&, Inputs&)) {
  ops.add(
      name,
      {.aliases = std::move(aliases),
       .doc = doc,
       .inputs = {"data", weight("gamma"), weight("beta"), state("moving_mean", R"(["zero", {}])"),
                  state("moving_var", R"(["one", {}])")},
       .outputs =
           [](const P& p) {
             return Outputs{{"output"}, {"mean", !p.output_mean_var}, {"var", !p.output_mean_var}};
           },
       .params = Params{param(&P::eps, "eps", "Added to the variance."),
                        param(&P::momentum, "momentum",
                              "The share of the moving statistics that a step keeps."),
                        param(&P::fix_gamma, "fix_gamma", "Count gamma as 1, whatever it holds."),
                        param(&P::use_global_stats, "use_global_stats",
                              "Use the moving statistics in training too."),
                        param(&P::output_mean_var, "output_mean_var",
                              std::is_same_v<P, BatchNorm>
                                  ? "Also return the mean and one over the deviation."
                                  : "Also return the mean and the variance.")} +
                 own,
       .infer = [](const P& p, Shapes& s) { infer_batch_norm(general(p), s); },
       .types = batch_norm_types,
       .lower = lower});
}

}  // namespace

void add_batch_norm_ops(Registry& ops) {
  constexpr std::string_view kRangeDoc = "Matters only to quantization.";
  const Params own = {param(&BatchNorm::axis, "axis", "The channels' axis."),
                      param(&BatchNorm::cudnn_off, "cudnn_off", kNoEffect),
                      param(&BatchNorm::min_calib_range, "min_calib_range", kRangeDoc),
                      param(&BatchNorm::max_calib_range, "max_calib_range", kRangeDoc)};
  add_batch_norm(
      ops, op::batch_norm, {"_npx_batch_norm"},
      "Normalises each channel: by the batch in training, else by the moving statistics.", own,
      lower_batch_norm);
  add_batch_norm(ops, op::batch_norm_with_relu, {}, "BatchNorm, and then max(x, 0).", own,
                 lower_with_relu);
  add_batch_norm(ops, op::batch_norm_v1, {}, "The BatchNorm of old models.", {},
                 lower_with_variance<BatchNormV1>);
  add_batch_norm(
      ops, op::sync_batch_norm, {},
      "BatchNorm for a batch that is spread over devices, of which training supports one.",
      {param(&SyncBatchNorm::ndev, "ndev", "The number of devices.").at_least(1),
       required(&SyncBatchNorm::key, "key", "Names the layer among the devices.")},
      lower_synchronized);
}

}  // namespace emmex::ops
