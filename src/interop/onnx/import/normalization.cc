#include "interop/onnx/import/step.h"
#include "ir/graph.h"
#include "ir/numerics.h"
#include "nn/norms.h"

namespace emmex::onnx {
namespace {

using ir::Axes;

double epsilon_of(Step& s) { return s.real("epsilon", 1e-5); }

// In the precision that the node asks for its statistics, but at least in float32.
Value stashed(Step& s, Value x) {
  return dtype_of_code(s.integer("stash_type", 1)) == DType::kFloat64 ? cast(x, DType::kFloat64)
                                                                      : widened(x);
}

// Returns the outputs of ir::Normalize. The shift may be no value.
Values normalized(Value x, const ir::Normalize& how, Value scale, Value shift) {
  const auto fitted = [&](Value operand) {
    const Shape ones = Shape::filled(x.rank(), 1);
    return broadcast_to(cast(operand, x.dtype()), ir::broadcast_shapes(ones, operand.shape()));
  };
  return x.graph().add_node(how, {x, fitted(scale), fitted(shift ? shift : zeros_like(scale))});
}

Values batch_norm(Step& s) {
  const Value x = widened(s[0]);
  checked_axis(1, x.shape());
  Values in = s.inputs();
  for (Value& input : in) input = cast(input, x.dtype());
  const double momentum = s.real("momentum", 0.9);
  if (!s.flag("spatial", true)) unsupported("a statistic for each position");
  if (!s.flag("training_mode")) {
    return {cast(s.apply("BatchNorm", in,
                         {{"eps", text("{}", epsilon_of(s))},
                          {"fix_gamma", "False"},
                          {"momentum", text("{}", momentum)}}),
                 s[0].dtype())};
  }
  const Values results = normalized(x, {ir::other_axes(x.rank(), {1}), epsilon_of(s), false},
                                    along_axis(s[1], 1, x.rank()), along_axis(s[2], 1, x.rank()));
  const auto moved = [&](Value old, Value fresh) {
    const Value kept = widened(old) * momentum;
    return cast(kept + cast(flat(fresh), kept.dtype()) * (1 - momentum), old.dtype());
  };
  return {cast(results[0], s[0].dtype()), moved(s[3], results[1]), moved(s[4], results[2])};
}

Values layer_norm(Step& s) {
  const Value x = stashed(s, s[0]);
  const Values results =
      normalized(x, {ir::axis_range(s.axis(x, -1), x.rank()), epsilon_of(s)}, s[1], s.optional(2));
  const DType stash = dtype_of_code(s.integer("stash_type", 1));
  return {cast(results[0], s[0].dtype()), cast(results[1], stash), cast(results[3], stash)};
}

Value rms_norm(Step& s) {
  const Value x = stashed(s, s[0]);
  const Axes axes = ir::axis_range(s.axis(x, -1), x.rank());
  const auto count = static_cast<double>(ir::permuted(x.shape(), axes).size());
  const Value size = nn::l2_norm(x, axes, {count, epsilon_of(s)});
  return cast(cast(x / size, widened(s[1]).dtype()) * widened(s[1]), s[1].dtype());
}

Value group_norm(Step& s, std::int64_t groups, bool has_scale_for_each_channel) {
  const Value x = stashed(s, s[0]);
  const std::int64_t channels = x.shape()[checked_axis(1, x.shape())];
  if (groups < 1 || channels % groups != 0)
    fail("{} groups don't divide {} channels", groups, channels);
  const Shape scales = {1, groups, has_scale_for_each_channel ? channels / groups : 1, 1};
  const Value grouped =
      reshape(x, {x.shape()[0], groups, channels / groups, x.shape().axes(2, x.rank()).size()});
  return cast(reshape(normalized(grouped, {{2, 3}, epsilon_of(s)}, reshape(s[1], scales),
                                 reshape(s[2], scales))[0],
                      x.shape()),
              s[0].dtype());
}

Value response_norm(Step& s) {
  const nn::LocalResponseOptions options = {s.integer("size"), s.real("alpha", 1e-4),
                                            s.real("beta", 0.75), s.real("bias", 1)};
  if (options.size < 1) fail("its size is {}, but must be positive", options.size);
  checked_axis(1, s[0].shape());
  return cast(nn::local_response_norm(s[0], options), s[0].dtype());
}

Value lp_norm(Step& s) {
  const Value x = as_real(s[0]);
  const Axes axes = {s.axis(x, -1)};
  const std::int64_t p = s.integer("p", 2);
  if (p != 1 && p != 2) fail("its p is {}, but must be 1 or 2", p);
  return cast(divided_by_norm(x, nn::lp_norm(x, axes, {static_cast<double>(p)})), s[0].dtype());
}

Value mean_variance_norm(Step& s) {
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
      {"GroupNormalization",
       [](Step& s) { return group_norm(s, s.integer("num_groups"), s.opset() >= 21); }},
      {"InstanceNormalization", [](Step& s) { return group_norm(s, s[1].shape().size(), false); }},
      {"LRN", response_norm},
      {"LayerNormalization", layer_norm},
      {"LpNormalization", lp_norm},
      {"MeanVarianceNormalization", mean_variance_norm},
      {"RMSNormalization", rms_norm},
  });
}

}  // namespace emmex::onnx
