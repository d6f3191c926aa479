#include "emmex/ops/pooling.h"

#include <algorithm>

#include "nn/norms.h"
#include "ops/window.h"

namespace emmex::ops {
namespace {

using op::Pooling;
using op::PoolingConvention;
using op::PoolType;

// A global window ignores the kernel, which old files give all the same.
ChannelOrder order_for(const Pooling& p, const Shape& data) {
  if (data.rank() < 3 || data.rank() > 5) fail("data is {}, but must have 3, 4 or 5 axes", data);
  return {p.layout, p.global_pool ? data.rank() - 2 : p.kernel.rank()};
}

// The conventions other than "valid" add padding at the end, for one more position.
ir::Window window_for(const Pooling& p, const Shape& data) {
  if (p.global_pool) return window_of(data.axes(2, data.rank()), {}, {}, {});
  ir::Window window = window_of(p.kernel, p.stride, {}, p.pad);
  if (p.pooling_convention == PoolingConvention::kValid) return window;
  const bool is_same = p.pooling_convention == PoolingConvention::kSame;
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (is_same && window.pad_begin[axis] != 0) fail("the convention 'same' takes no pad");
    if (data[axis + 2] < 0) continue;
    const std::int64_t stride = window.stride[axis];
    const std::int64_t room = data[axis + 2] + (2 * window.pad_begin[axis]) - window.size[axis];
    const std::int64_t steps =
        is_same ? (data[axis + 2] - 1) / stride : (room + stride - 1) / stride;
    if (is_same || room > -stride)
      window.pad_end[axis] += std::max<std::int64_t>((steps * stride) - room, 0);
  }
  return window;
}

void infer_pooling(const Pooling& p, Shapes& s) {
  if (!p.global_pool) window_of(p.kernel, p.stride, {}, p.pad);
  if (!s[0].has_rank()) return;
  const ChannelOrder order = order_for(p, s[0]);
  const Shape data = order.shape_at(s, 0);
  const Shape positions =
      p.global_pool ? Shape::filled(data.rank() - 2, 1) : positions_over(window_for(p, data), data);
  order.unify(s, s.output(), data.axes(0, 2).followed_by(positions));
  s.equate_axis(0, s.output(), 0);
}

Value window_sums(const Pooling& p, const ir::Window& window, Value x) {
  if (p.global_pool) return sum(x, ir::axis_range(2, x.rank()));
  return ir::apply(ir::Pool{ir::Reduction::kSum, window}, {x});
}

// The padding that the user asked for may count; what a convention adds never does.
Value window_sizes(const Pooling& p, ir::Window window, Value x) {
  Shape counted = x.shape().with(0, 1).with(1, 1);
  const Shape none = Shape::filled(window.rank(), 0);
  if (p.count_include_pad.value_or(true)) {
    for (int axis = 0; axis < window.rank(); ++axis) {
      counted[axis + 2] += 2 * window.pad_begin[axis];
      window.pad_end[axis] -= std::exchange(window.pad_begin[axis], 0);
    }
  }
  if (window.pad_begin == none && window.pad_end == none) {
    return constant(x.graph(), {x.dtype(), {}}, static_cast<double>(window.size.size()));
  }
  return maximum(window_sums(p, window, constant(x.graph(), {x.dtype(), counted}, 1)), 1);
}

// As in MXNet, odd powers keep their sign.
Value lp_norms(const Pooling& p, const ir::Window& window, Value x) {
  if (p.p_value == 1) return window_sums(p, window, x);
  const std::int64_t power = p.p_value.value_or(0);
  if (power != 2 && power != 3) fail("pool_type 'lp' needs a p_value of 1, 2 or 3");
  const nn::LpOptions options = {static_cast<double>(power), power == 3};
  return p.global_pool ? nn::lp_norm(x, ir::axis_range(2, x.rank()), options)
                       : nn::lp_pool(x, window, options);
}

Value pooled(const Pooling& p, Value data) {
  const ir::Window window = window_for(p, data.shape());
  if (p.pool_type == PoolType::kMax)
    return ir::apply(ir::Pool{ir::Reduction::kMax, window}, {data});
  const Value x = is_floating(data.dtype()) ? widened(data) : cast(data, DType::kFloat64);
  if (p.pool_type == PoolType::kLp) return lp_norms(p, window, x);
  const Value total = window_sums(p, window, x);
  return p.pool_type == PoolType::kSum ? total : total / window_sizes(p, window, x);
}

Values lower_pooling(const Pooling& p, Inputs& in) {
  const ChannelOrder order = order_for(p, in[0].shape());
  return {order.restored(cast(pooled(p, order.channels_first(in[0])), in[0].dtype()))};
}

Pooling summing_or_maximum(const op::PoolingV1& p) {
  return {.kernel = p.kernel,
          .pool_type = p.pool_type == op::PoolTypeV1::kMax ? PoolType::kMax : PoolType::kSum,
          .global_pool = p.global_pool,
          .pooling_convention = p.pooling_convention == op::PoolingConventionV1::kFull
                                    ? PoolingConvention::kFull
                                    : PoolingConvention::kValid,
          .stride = p.stride,
          .pad = p.pad};
}

// The padding counts as zeros in a maximum too, and an average always divides by the whole window.
Value lower_pooling_v1(const op::PoolingV1& p, Inputs& in) {
  Pooling general = summing_or_maximum(p);
  const ir::Window window = window_for(general, in[0].shape());
  const Shape padding = Shape{0, 0}.followed_by(window.pad_begin);
  general.pad = {};
  const Value y = pooled(general, pad(in[0], padding, padding));
  return p.pool_type == op::PoolTypeV1::kAvg ? y / static_cast<double>(window.size.size()) : y;
}

}  // namespace

void add_pooling_ops(Registry& ops) {
  ops.add(op::pooling,
          {.aliases = {"_npx_pooling"},
           .doc = "Reduces each position of a sliding window, channel by channel.",
           .params =
               {param(&Pooling::kernel, "kernel", "The window's dimensions.").at_least(0),
                param(&Pooling::pool_type, "pool_type", "The reduction.")
                    .one_of({"avg", "lp", "max", "sum"}),
                param(&Pooling::global_pool, "global_pool", "Use one window over the whole input."),
                param(&Pooling::cudnn_off, "cudnn_off", kNoEffect),
                param(&Pooling::pooling_convention, "pooling_convention",
                      "Whether a last, partial window counts: 'valid' drops it.")
                    .one_of({"full", "same", "valid"}),
                param(&Pooling::stride, "stride", "The window's step; 1 by default.").at_least(1),
                param(&Pooling::pad, "pad", "The padding on each side; 0 by default.").at_least(0),
                param(&Pooling::p_value, "p_value", "The power for 'lp': 1, 2 or 3."),
                param(&Pooling::count_include_pad, "count_include_pad",
                      "Whether an average counts the padding; it does by default."),
                layout_param(&Pooling::layout)},
           .infer = infer_pooling,
           .lower = lower_pooling});
  using V1 = op::PoolingV1;
  ops.add(op::pooling_v1,
          {.doc = "The Pooling of old models, whose padding counts as zeros.",
           .params =
               {param(&V1::kernel, "kernel", "The window's dimensions.").at_least(0),
                param(&V1::pool_type, "pool_type", "The reduction.").one_of({"avg", "max", "sum"}),
                param(&V1::global_pool, "global_pool", "Use one window over the whole input."),
                param(&V1::pooling_convention, "pooling_convention",
                      "Whether a last, partial window counts: 'valid' drops it.")
                    .one_of({"full", "valid"}),
                param(&V1::stride, "stride", "The window's step; 1 by default.").at_least(1),
                param(&V1::pad, "pad", "The padding on each side; 0 by default.").at_least(0)},
           .infer = [](const V1& p, Shapes& s) { infer_pooling(summing_or_maximum(p), s); },
           .lower = lower_pooling_v1});
}

}  // namespace emmex::ops
