// MXNet's activation operators.

#include "emmex/ops/activation.h"

#include <algorithm>
#include <numbers>

#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::Dropout;
using op::LeakyReLU;
using op::LeakyType;

// The formula never overflows, but its own gradient would be wrong at zero.
Value softrelu(Value x) {
  return with_gradient(relu(x) + log1p(exp(-abs(x))), {x}, [](const Values& in, Value, Value grad) {
    return Values{grad * sigmoid(in[0])};
  });
}

// With e = exp(x) and n = e (e + 2), tanh(softrelu(x)) is n / (n + 2). From 20 on, it rounds to 1.
Value mish(Value x) {
  const auto gradient = [](const Values& in, Value, Value grad) {
    const Value capped = minimum(in[0], 20);
    const Value e = exp(capped);
    const Value n = e * (e + 2);
    return Values{grad * ((n + 4 * capped * e * (e + 1) / (n + 2)) / (n + 2))};
  };
  const Value e = exp(minimum(x, 20));
  const Value n = e * (e + 2);
  return with_gradient(x * (n / (n + 2)), {x}, gradient);
}

Value activated(op::ActType type, Value x) {
  switch (type) {
    case op::ActType::kRelu:
      return relu(x);
    case op::ActType::kSigmoid:
      return sigmoid(x);
    case op::ActType::kSoftrelu:
      return softrelu(x);
    case op::ActType::kSoftsign:
      return x / (1 + abs(x));
    case op::ActType::kLogSigmoid:
      return -softrelu(-x);
    case op::ActType::kMish:
      return mish(x);
    default:
      return tanh(x);
  }
}

Values lower_activation(const op::Activation& p, Inputs& in) {
  return {cast(activated(p.act_type, widened(in[0])), in[0].dtype())};
}

bool has_gamma(const LeakyReLU& p) { return p.act_type == LeakyType::kPrelu; }

std::vector<Output> leaky_outputs(const LeakyReLU& p) {
  if (p.act_type == LeakyType::kRrelu) return {{"output"}, {"mask", true}};
  return {{"output"}};
}

void infer_leaky(const LeakyReLU& p, Shapes& s) {
  for (int port = s.output(); port < s.port_count(); ++port) s.equate(0, port);
  if (has_gamma(p) && !s[1].is_known() && s[1].rank() < 2 && s[0].rank() > 1) s.unify(1, {s[0][1]});
}

// A vector holds a slope for each channel; any other shape is aligned with the data's first axis.
Value prelu_slopes(Value x, Value gamma) {
  const Value slopes = gamma.rank() == 1 && x.rank() > 1
                           ? along_axis(gamma, 1, x.rank())
                           : reshape(gamma, gamma.shape().followed_by(Shape::filled(
                                                std::max(x.rank() - gamma.rank(), 0), 1)));
  return broadcast_to(widened(slopes), x.shape());
}

Value elu(Value x, double alpha) { return where(x > 0, x, alpha * expm1(minimum(x, 0))); }

Value leaky(const LeakyReLU& p, Inputs& in) {
  constexpr double kSeluAlpha = 1.6732632423543772;
  constexpr double kSeluScale = 1.0507009873554805;
  const Value x = widened(in[0]);
  const auto sloped = [&](ir::Operand slope) { return where(x > 0, x, x * slope); };
  switch (p.act_type) {
    case LeakyType::kElu:
      return elu(x, p.slope);
    case LeakyType::kSelu:
      return kSeluScale * elu(x, kSeluAlpha);
    case LeakyType::kGelu:
      return 0.5 * x * (1 + erf(x * (1 / std::numbers::sqrt2)));
    case LeakyType::kLeaky:
      return sloped(p.slope);
    case LeakyType::kPrelu:
      return sloped(prelu_slopes(x, in[1]));
    default:
      break;
  }
  if (!in.training()) return sloped((p.lower_bound + p.upper_bound) / 2);
  return sloped(p.lower_bound + in.uniform(x.shape(), x.dtype()) * (p.upper_bound - p.lower_bound));
}

Values lower_leaky(const LeakyReLU& p, Inputs& in) { return {cast(leaky(p, in), in[0].dtype())}; }

Shape mask_shape(const Dropout& p, Shape shape) {
  for (const std::int64_t axis : p.axes) shape.set(checked_axis(axis, shape), 1);
  return shape;
}

void infer_dropout(const Dropout& p, Shapes& s) {
  shape_of_data(s);
  if (s[0].has_rank()) s.unify("mask", mask_shape(p, s[0]));
}

Values lower_dropout(const Dropout& p, Inputs& in) {
  if (p.p == 0 || (p.mode == op::DropoutMode::kTraining && !in.training())) return {in[0]};
  const Value x = widened(in[0]);
  const Value is_kept = in.uniform(mask_shape(p, x.shape()), DType::kFloat32) >= p.p;
  return {cast(x * (cast(is_kept, x.dtype()) * (p.p < 1 ? 1 / (1 - p.p) : 0)), in[0].dtype())};
}

}  // namespace

void add_activation_ops(Registry& ops) {
  ops.add(op::log_sigmoid, {.aliases = {"_sparse_log_sigmoid"},
                            .doc = "The logarithm of the sigmoid.",
                            .infer = same_shapes,
                            .lower = [](Inputs& in) {
                              return activated(op::ActType::kLogSigmoid, as_real(in[0]));
                            }});
  ops.add(op::mish,
          {.aliases = {"_sparse_mish"},
           .doc = "x * tanh(log(1 + exp(x))).",
           .infer = same_shapes,
           .lower = [](Inputs& in) { return activated(op::ActType::kMish, as_real(in[0])); }});
  ops.add(op::activation,
          {.aliases = {"_npx_activation"},
           .doc = "Applies an activation function to each element.",
           .params = {required(&op::Activation::act_type, "act_type", "The function.")
                          .one_of({"relu", "sigmoid", "softrelu", "softsign", "tanh", "log_sigmoid",
                                   "mish"})},
           .infer = same_shapes,
           .lower = lower_activation});
  ops.add(
      op::leaky_relu,
      {.aliases = {"_npx_leaky_relu"},
       .doc = "Applies a rectifier that lets some of the negative side through.",
       .inputs = {"data", when(has_gamma, weight("gamma", R"(["Constant", {"value": 0.25}])"))},
       .outputs = leaky_outputs,
       .params =
           {param(&LeakyReLU::act_type, "act_type", "The function.")
                .one_of({"elu", "gelu", "leaky", "prelu", "rrelu", "selu"}),
            param(&LeakyReLU::slope, "slope", "The negative side's factor, for leaky and elu."),
            param(&LeakyReLU::lower_bound, "lower_bound", "The least slope that rrelu draws."),
            param(&LeakyReLU::upper_bound, "upper_bound", "The greatest slope that rrelu draws.")},
       .infer = infer_leaky,
       .types = floating_types,
       .lower = lower_leaky});
  ops.add(
      op::dropout,
      {.aliases = {"_npx_dropout"},
       .doc = "In training, zeroes random elements and scales up the others.",
       .outputs = [](const Dropout&) { return std::vector<Output>{{"output"}, {"mask", true}}; },
       .params = {param(&Dropout::p, "p", "The share of elements to drop.").at_least(0).at_most(1),
                  param(&Dropout::mode, "mode", "Whether to drop outside training too.")
                      .one_of({"always", "training"}),
                  param(&Dropout::axes, "axes", "Axes along which one draw is shared."),
                  param(&Dropout::cudnn_off, "cudnn_off", kNoEffect)},
       .infer = infer_dropout,
       .types = floating_types,
       .lower = lower_dropout});
}

}  // namespace emmex::ops
