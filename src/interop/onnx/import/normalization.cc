// Normalization layers.

#include "emmex/ops/normalization.h"

#include "interop/onnx/import/node_call.h"
#include "ir/numerics.h"
#include "nn/normalization.h"
#include "nn/norms.h"

namespace emmex::onnx {
namespace {

using ir::Axes;

double epsilon_of(NodeCall& s) { return s.real("epsilon", 1e-5); }

// In the precision that the node asks for its statistics, but at least in float32.
Value stashed(NodeCall& s, Value x) {
  return dtype_of_code(s.integer("stash_type", 1)) == DType::kFloat64 ? cast(x, DType::kFloat64)
                                                                      : widened(x);
}

Values batch_norm(NodeCall& s) {
  const Value x = widened(s[0]);
  checked_axis(1, x.shape());
  const double momentum = s.real("momentum", 0.9);
  if (!s.flag("spatial", true)) unsupported("a statistic for each position");
  if (!s.flag("training_mode")) {
    Values in = s.inputs();
    for (Value& input : in) input = cast(input, x.dtype());
    return {cast(s.apply(op::batch_norm, in, {epsilon_of(s), momentum, /*fix_gamma=*/false}),
                 s[0].dtype())};
  }
  const nn::Normalized y = nn::batch_norm_training(x, 1, {s[1], s[2]}, epsilon_of(s));
  return {cast(y.result, s[0].dtype()), nn::moving_average(s[3], y.mean, momentum),
          nn::moving_average(s[4], y.variance, momentum)};
}

// Whether MXNet's operators take inputs 1 and 2 as a scale and a shift along that axis of x.
bool has_affine_vectors(NodeCall& s, Value x, int axis) {
  const ir::Type vector = {x.dtype(), {x.dim(axis)}};
  return x == s[0] && s[1].type() == vector && s.optional(2) && s[2].type() == vector;
}

Values layer_norm(NodeCall& s) {
  const Value x = stashed(s, s[0]);
  const int axis = s.axis(x, -1);
  if (axis == x.rank() - 1 && has_affine_vectors(s, x, axis) && s.output_count() == 1)
    return {s.apply(op::layer_norm, s.inputs(), {.eps = epsilon_of(s)})};
  const nn::Normalized y =
      nn::layer_norm(x, ir::axis_range(axis, x.rank()), {s[1], s.optional(2)}, epsilon_of(s));
  const DType stash = dtype_of_code(s.integer("stash_type", 1));
  return {cast(y.result, s[0].dtype()), cast(y.mean, stash), cast(y.inverse_deviation, stash)};
}

Value rms_norm(NodeCall& s) {
  const Value x = stashed(s, s[0]);
  const Value y = nn::rms_norm(x, ir::axis_range(s.axis(x, -1), x.rank()), epsilon_of(s));
  return cast(cast(y, widened(s[1]).dtype()) * widened(s[1]), s[1].dtype());
}

Value group_norm(NodeCall& s, std::int64_t groups) {
  const Value x = stashed(s, s[0]);
  if (x.rank() > 2 && x.dtype() == DType::kFloat32 && groups == x.shape()[1] &&
      has_affine_vectors(s, x, 1))
    return s.apply(op::instance_norm, s.inputs(), {epsilon_of(s)});
  return cast(nn::group_norm(x, groups, {s[1], s[2]}, epsilon_of(s)).result, s[0].dtype());
}

Value response_norm(NodeCall& s) {
  const nn::LocalResponseOptions p = {s.integer("size"), s.real("alpha", 1e-4),
                                      s.real("beta", 0.75), s.real("bias", 1)};
  if (p.size < 1) fail("its size is {}, but must be positive", p.size);
  checked_axis(1, s[0].shape());
  if (s[0].rank() == 4 && s[0].dtype() == DType::kFloat32 && p.size % 2 == 1)
    return s.apply(op::lrn, {s[0]}, {p.alpha, p.beta, p.bias, p.size});
  return cast(nn::local_response_norm(s[0], p), s[0].dtype());
}

Value lp_norm(NodeCall& s) {
  const Value x = as_real(s[0]);
  const Axes axes = {s.axis(x, -1)};
  const std::int64_t p = s.integer("p", 2);
  if (p != 1 && p != 2) fail("its p is {}, but must be 1 or 2", p);
  return cast(divided_by_norm(x, nn::lp_norm(x, axes, {static_cast<double>(p)})), s[0].dtype());
}

Value mean_variance_norm(NodeCall& s) {
  const Value x = as_real(s[0]);
  const Axes axes = ops::distinct_axes(s.integers("axes", Shape{0, 2, 3}), x.shape());
  const Value centered = x - mean(x, axes);
  const auto count = static_cast<double>(ir::permuted(x.shape(), axes).size());
  const Value deviation = nn::l2_norm(centered, axes, {.divisor = count});
  return cast(centered / (deviation + s.real("epsilon", 1e-9)), s[0].dtype());
}

}  // namespace

void add_normalization(Lowerings& table) {
  table.insert({
      {"BatchNormalization", batch_norm},
      {"GroupNormalization", [](NodeCall& s) { return group_norm(s, s.integer("num_groups")); }},
      {"InstanceNormalization", [](NodeCall& s) { return group_norm(s, s[1].shape().size()); }},
      {"LRN", response_norm},
      {"LayerNormalization", layer_norm},
      {"LpNormalization", lp_norm},
      {"MeanVarianceNormalization", mean_variance_norm},
      {"RMSNormalization", rms_norm},
  });
}

}  // namespace emmex::onnx
