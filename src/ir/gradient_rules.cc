// The gradient rule of each primitive. Each is written in primitives, so it can be differentiated
// again. A rule returns every gradient, and unused ones are pruned. What a rule reads of the
// forward pass has to be kept for the backward pass, so prefer the result, which the next layer
// usually keeps anyway.

#include <algorithm>
#include <numbers>

#include "base/error.h"
#include "ir/attention.h"
#include "ir/build.h"
#include "ir/decomposition.h"
#include "ir/gradient.h"
#include "ir/loop.h"
#include "ir/math.h"
#include "ir/numerics.h"
#include "ir/recurrent.h"

namespace emmex::ir {
namespace {

using Inputs = const Values&;

template <class P, class... Choices>
concept OneOf = (std::same_as<P, Choices> || ...);

Value unary_gradient(Opcode op, Value x, Value y, Value grad) {
  switch (op) {
    case Opcode::kCopy:
      return grad;
    case Opcode::kNegate:
      return -grad;
    case Opcode::kAbs:
      return grad * sign(x);
    case Opcode::kRelu:
      return where(y > 0, grad, stop_gradient(y));  // Otherwise y is 0, or a NaN to pass on.
    case Opcode::kSqrt:
      return grad / (2 * y);
    case Opcode::kExp:
      return grad * y;
    case Opcode::kExpm1:
      return grad * exp(x);
    case Opcode::kLog:
      return grad / x;
    case Opcode::kLog1p:
      return grad / (1 + x);
    case Opcode::kSin:
      return grad * cos(x);
    case Opcode::kCos:
      return -grad * sin(x);
    case Opcode::kTanh:
      return grad * (1 - y * y);
    case Opcode::kErf:
      return grad * exp(-x * x) * (2 * std::numbers::inv_sqrtpi);
    case Opcode::kSigmoid:
      return grad * y * (1 - y);
    default:
      return {};  // A step function.
  }
}

Value special_derivative(Opcode op, Value x, Value y) {
  switch (op) {
    case Opcode::kLog2:
      return std::numbers::log2e / x;
    case Opcode::kLog10:
      return std::numbers::log10e / x;
    case Opcode::kCbrt:
      return 1 / (3 * y * y);
    case Opcode::kTan:
      return 1 + y * y;
    case Opcode::kAsin:
      return 1 / sqrt(1 - x * x);
    case Opcode::kAcos:
      return -1 / sqrt(1 - x * x);
    case Opcode::kAtan:
      return 1 / (1 + x * x);
    case Opcode::kSinh:
      return map(Opcode::kCosh, {x});
    case Opcode::kCosh:
      return map(Opcode::kSinh, {x});
    case Opcode::kAsinh:
      return 1 / hypot(x, 1);
    case Opcode::kAcosh:
      return 1 / sqrt(x * x - 1);
    case Opcode::kAtanh:
      return 1 / (1 - x * x);
    case Opcode::kErfinv:
      return exp(y * y) * (0.5 / std::numbers::inv_sqrtpi);
    case Opcode::kGamma:
      return y * map(Opcode::kPolygamma, {x, 0});
    default:
      return map(Opcode::kPolygamma, {x, 0});
  }
}

// The formulas alone give NaN for x^0 at 0, and for 0^p, though both are constant there.
Values power_gradient(Value x, Value p, Value y, Value grad) {
  const Value by_base = p * pow(x, where(equal(p, 0), 1, p) - 1);
  return {grad * by_base, grad * y * log(where(equal(x, 0), 1, x))};
}

Values route(Value to_first, Value grad) {
  return {where(to_first, grad, 0), where(to_first, 0, grad)};
}

Values map_gradient(const Map& p, Inputs in, Value out, Value grad) {
  switch (p.op) {
    case Opcode::kAdd:
      return {grad, grad};
    case Opcode::kSubtract:
      return {grad, -grad};
    case Opcode::kMultiply:
      return {grad * in[1], grad * in[0]};
    case Opcode::kDivide:
      return {grad / in[1], -grad * out / in[1]};
    case Opcode::kPower:
      return power_gradient(in[0], in[1], out, grad);
    case Opcode::kMaximum:
      return route(in[0] >= in[1], grad);
    case Opcode::kMinimum:
      return route(in[0] <= in[1], grad);
    case Opcode::kSelect:
      return {{}, where(in[0], grad, 0), where(in[0], 0, grad)};
    case Opcode::kModulo:
      return is_floating(out.dtype()) ? Values{grad, -grad * floor(in[0] / in[1])} : Values();
    case Opcode::kAtan2: {
      const Value scaled = grad / (square(in[0]) + square(in[1]));
      return {scaled * in[1], -scaled * in[0]};
    }
    case Opcode::kHypot:
      return {cast(divided_by_norm(as_real(in[0]), as_real(out)) * as_real(grad), out.dtype()),
              cast(divided_by_norm(as_real(in[1]), as_real(out)) * as_real(grad), out.dtype())};
    case Opcode::kPolygamma:
      return {grad * map(Opcode::kPolygamma, {in[0], in[1] + 1})};
    default:
      if (is_bitwise(p.op)) return {};
      if (is_special(p.op)) return {grad * special_derivative(p.op, in[0], out)};
      return {unary_gradient(p.op, in[0], out, grad)};
  }
}

// A rule of several steps must not overflow or round between them in 16 bits.
Values gradient(const Map& p, Inputs in, Value out, Value grad) {
  if (!is_16_bit_float(out.dtype()) || (!is_transcendental(p.op) && p.op != Opcode::kDivide))
    return map_gradient(p, in, out, grad);
  Values operands;
  for (const Value x : in) operands.push_back(widened(x));
  Values gradients = map_gradient(p, operands, widened(out), widened(grad));
  for (Value& gradient : gradients) gradient = cast(gradient, out.dtype());
  return gradients;
}

template <
    OneOf<Input, Constant, Size, Iota, RandomBits, StopGradient, ArgReduce, Sort, LowPrecisionConv>
        P>
Values gradient(const P& /*p*/, Inputs /*in*/, Value /*out*/, Value /*grad*/) {
  return {};
}

Values gradient(const Fused& /*p*/, Inputs /*in*/, Value /*out*/, Value /*grad*/) {
  expect(false, "a graph is differentiated before it is fused");
  return {};
}

Values gradient(const Cast& /*p*/, Inputs in, Value /*out*/, Value grad) {
  return {cast(grad, in[0].dtype())};
}

Values gradient(const CustomGradient& p, Inputs in, Value out, Value grad) {
  Values gradients = p.rule(Values(in.begin() + 1, in.end()), out, grad);
  gradients.insert(gradients.begin(), Value());
  return gradients;
}

Values gradient(const Broadcast& /*p*/, Inputs in, Value /*out*/, Value grad) {
  return {sum_to(grad, in[0].shape())};
}

Values gradient(const Reshape& /*p*/, Inputs in, Value /*out*/, Value grad) {
  return {reshape(grad, in[0].shape())};
}

Values gradient(const Transpose& p, Inputs /*in*/, Value /*out*/, Value grad) {
  return {transpose(grad, inverse_of(p.axes))};
}

Values gradient(const Slice& p, Inputs in, Value /*out*/, Value grad) {
  return {ir::apply(SliceUpdate{p.begin, p.step}, {zeros_like(in[0]), grad})};
}

Values gradient(const SliceUpdate& p, Inputs in, Value /*out*/, Value grad) {
  return {ir::apply(p, {grad, zeros_like(in[1])}),
          ir::apply(Slice{p.begin, p.step, in[1].shape()}, {grad})};
}

Values gradient(const Concat& p, Inputs in, Value /*out*/, Value grad) {
  Values parts;
  Dim begin;
  for (const Value part : in) {
    const Dim end = begin + part.dim(p.axis);
    parts.push_back(slice_axis(grad, p.axis, begin, end));
    begin = end;
  }
  return parts;
}

Values gradient(const Gather& p, Inputs in, Value /*out*/, Value grad) {
  return {ir::apply(ScatterAdd{p.axis}, {zeros_like(in[0]), in[1], grad})};
}

Values gradient(const ScatterAdd& p, Inputs in, Value /*out*/, Value grad) {
  return {grad, {}, gather(grad, in[1], p.axis)};
}

// Of several updates for one place, only the one that stays has a gradient.
Values gradient(const ScatterSet& p, Inputs in, Value /*out*/, Value grad) {
  // An index that stands for a whole slice wins or loses for all of it.
  const Value spread = in[1].node().as<Broadcast>() ? in[1].node().inputs[0] : in[1];
  const Value indices = broadcast_to(spread, spread.shape().with(p.axis, in[1].dim(p.axis)));
  const Value turns = broadcast_to(positions(grad.graph(), indices.shape(), p.axis, DType::kInt64),
                                   indices.shape());
  const Type places = {DType::kInt64, indices.shape().with(p.axis, grad.dim(p.axis))};
  const Value winners = ir::apply(p, {constant(grad.graph(), places, 0), indices, turns});
  return {ir::apply(p, {grad, in[1], zeros_like(in[2])}),
          {},
          where(equal(gather(winners, indices, p.axis), turns), gather(grad, in[1], p.axis), 0)};
}

Values gradient(const Scan& p, Inputs /*in*/, Value /*out*/, Value grad) {
  return {flip(ir::apply(p, {flip(grad, p.axis)}), p.axis)};
}

Values gradient(const Resample& p, Inputs in, Value /*out*/, Value grad) {
  Resample transposed = p;
  transposed.shape = in[0].shape();
  transposed.is_transposed = !p.is_transposed;
  return {ir::apply(std::move(transposed), {grad})};
}

// The product of all elements but each one. Dividing by a zero would not give it, so zeros are set
// aside: the others' product is then their sum if there is one of them, and 0 if there are more.
Value product_of_others(Value x, const Axes& axes) {
  const Value is_zero = equal(x, 0);
  const Value nonzero = where(is_zero, 1, x);
  const Value zeros = where(is_zero, x, 0);
  const Value count = cast(is_zero, DType::kFloat32);
  const Value other_zeros = sum(count, axes) - count;
  const Value zeros_product =
      where(equal(other_zeros, 0), 1, where(equal(other_zeros, 1), sum(zeros, axes) - zeros, 0));
  return reduce(Reduction::kProduct, nonzero, axes) / nonzero * zeros_product;
}

Values gradient(const Reduce& p, Inputs in, Value out, Value grad) {
  if (p.op == Reduction::kSum) return {broadcast_to(grad, in[0].shape())};
  if (p.op == Reduction::kProduct) return {grad * product_of_others(in[0], p.axes)};
  // Equal extremes share the gradient, since max(x + t) = max(x) + t.
  const Value is_extreme = equal(in[0], out);
  const Value whole = as_real(grad);
  const Value ties = maximum(sum(cast(is_extreme, whole.dtype()), p.axes), 1);
  return {where(is_extreme, cast(whole / ties, grad.dtype()), 0)};
}

Values gradient(const MatMul& p, Inputs in, Value /*out*/, Value grad) {
  const auto times = [&](Value a, Value b) {
    return ir::apply(MatMul{.allows_tf32 = p.allows_tf32}, {a, b});
  };
  // A dense layer's weight is stored transposed, and this order leaves its gradient so too.
  const Value by_right = in[1].node().as<Transpose>() != nullptr
                             ? swap_last_axes(times(swap_last_axes(grad), in[0]))
                             : times(swap_last_axes(in[0]), grad);
  return {times(grad, swap_last_axes(in[1])), by_right};
}

// The three roles are one trilinear form, each with another argument left open.
Values gradient(const Conv& p, Inputs in, Value /*out*/, Value grad) {
  using enum Conv::Role;
  const auto conv = [&](Conv::Role role, Value a, Value b) {
    return ir::apply(Conv{role, p.window, p.groups, p.data_shape}, {a, b});
  };
  if (p.role == kForward) {
    return {conv(kDataGradient, grad, in[1]), conv(kWeightGradient, in[0], grad)};
  }
  if (p.role == kDataGradient) {
    return {conv(kForward, grad, in[1]), conv(kWeightGradient, grad, in[0])};
  }
  return {conv(kDataGradient, in[1], grad), conv(kForward, in[0], grad)};
}

Values gradient(const Pool& p, Inputs in, Value /*out*/, Value grad) {
  const Unpool unpool = {p.op, p.window, in[0].shape()};
  Values gradients(in.size());
  gradients.back() =
      ir::apply(unpool, p.op == Reduction::kSum ? Values{grad} : Values{grad, in[0]});
  return gradients;
}

Values gradient(const Unpool& p, Inputs in, Value /*out*/, Value grad) {
  const Values operands = p.op == Reduction::kSum ? Values{grad} : Values{in[1], grad};
  return {ir::apply(Pool{p.op, p.window}, operands)};
}

Values gradient(const WindowNorm& p, Inputs in, Value out, Value grad) {
  const Unpool spread = {Reduction::kSum, p.window, in[0].shape()};
  return {in[0] * ir::apply(spread, {divided_by_norm(grad / p.divisor, out)})};
}

Values gradient(const Softmax& p, Inputs /*in*/, Value out, Value grad) {
  const Value y = widened(out);
  const Value g = widened(grad);
  return {
      cast(p.log ? g - exp(y) * sum(g, {p.axis}) : y * (g - sum(g * y, {p.axis})), out.dtype())};
}

// Takes two passes over the data: one for the sums, one for the result.
Values gradient(const Normalize& p, Inputs in, Inputs out, Inputs grads) {
  const Value x = in[0];
  const Value scale = in[1];
  const Dim count = max(1, count_along(x.shape(), p.axes));
  const Value centered = x - out[1];
  const Value inverse_deviation = out[3];
  const Value grad = grads[0] ? grads[0] : zeros_like(x);

  // Batch normalisation's scale is the same all along the axes, so it can stay out of the sums,
  // which then serve for its own gradient too.
  const bool is_uniform = reduced(scale.shape(), p.axes) == scale.shape();
  const Value g = is_uniform ? grad : grad * scale;
  const Value factor = is_uniform ? inverse_deviation * scale : inverse_deviation;
  const Value total = sum(g, p.axes);
  const Value moment = sum(g * centered, p.axes) * inverse_deviation;
  const Value normal = centered * inverse_deviation;

  Value offset = factor * total / -count;
  Value slope = factor * moment / -count;
  if (grads[1]) offset = offset + grads[1] / count;
  if (grads[2]) offset = offset + centered * (grads[2] * 2 / count);
  if (grads[3]) slope = slope - grads[3] * inverse_deviation * inverse_deviation / count;
  // The faster product underflows where the variance overflows.
  const Value along = p.rescales ? normal * slope : centered * (inverse_deviation * slope);
  return {g * factor + (along + offset), sum_to(is_uniform ? moment : grad * normal, scale.shape()),
          sum_to(grad, in[2].shape())};
}

// Each direction is the other's transpose.
Values gradient(const Fft& p, Inputs /*in*/, Value /*out*/, Value grad) {
  return {ir::apply(Fft{!p.is_inverse, p.is_real}, {grad})};
}

Values decomposed_gradient(const Primitive& primitive, Inputs in, Inputs grads) {
  return gradients_through([&](Inputs operands) { return decomposition(primitive, operands); }, in,
                           grads);
}

Values gradient(const Recurrent& p, Inputs in, Inputs out, Inputs grads) {
  if (p.role == Recurrent::Role::kTraining) return recurrent_gradients(p, in, out, grads);
  return decomposed_gradient(p, in, grads);
}

// A mask seldom needs a gradient, and then takes the scores' memory anyway.
Values gradient(const Attention& p, Inputs in, Inputs out, Inputs grads) {
  Values all = std::ssize(in) > Attention::kFirstStep ? decomposed_gradient(p, in, grads)
                                                      : Values(in.size());
  std::ranges::copy(attention_gradients(p, in, out, grads[0]), all.begin());
  return all;
}

Values gradient(const Host& p, Inputs in, Inputs /*out*/, Inputs grads) {
  if (!p.decomposition)
    fail("{} has no gradient of this order", p.name.substr(0, p.name.find(' ')));
  return decomposed_gradient(p, in, grads);
}

Values gradient(const Loop& p, Inputs in, Inputs out, Inputs grads) {
  return loop_gradients(p, in, out, grads);
}

}  // namespace

Values input_gradients(const Node& node, const Values& output_gradients) {
  return std::visit(
      [&]<class P>(const P& p) {
        if constexpr (OneOf<P, Normalize, Recurrent, Attention, Host, Loop>) {
          return gradient(p, node.inputs, node.outputs(), output_gradients);
        } else {
          return gradient(p, node.inputs, node.output(), output_gradients[0]);
        }
      },
      node.primitive);
}

}  // namespace emmex::ir
