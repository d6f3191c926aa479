// MXNet's pooling operators.

#include "emmex/ops/pooling.h"

#include <algorithm>
#include <array>

#include "ops/layer_calls.h"
#include "ops/window.h"

namespace emmex::ops {
namespace {

using op::Pooling;
using op::PoolingConvention;
using op::PoolType;

// Global pooling ignores the kernel, which old files state anyway.
ChannelOrder order_for(const Pooling& p, const Shape& data) {
  if (data.rank() < 3 || data.rank() > 5) fail("data is {}, but must have 3, 4 or 5 axes", data);
  return {p.layout, p.global_pool ? data.rank() - 2 : p.kernel.rank()};
}

using PoolKind = nn::Pool::Kind;
using LastWindow = nn::Pool::LastWindow;

// In the order of PoolType, and of PoolingConvention.
constexpr std::array kPoolKinds = {PoolKind::kAverage, PoolKind::kLp, PoolKind::kMax,
                                   PoolKind::kSum};
constexpr std::array kLastWindows = {LastWindow::kKeep, LastWindow::kEveryStride,
                                     LastWindow::kDrop};

// As in MXNet, the odd powers of an lp norm keep their sign.
nn::Pool layer_of(const Pooling& p) {
  const std::int64_t power = p.p_value.value_or(0);
  const bool is_lp = p.pool_type == PoolType::kLp;
  if (is_lp && (power < 1 || power > 3)) fail("pool_type 'lp' needs a p_value of 1, 2 or 3");
  const ir::Window window = p.global_pool ? ir::Window() : window_of(p.kernel, p.stride, {}, p.pad);
  if (p.pooling_convention == PoolingConvention::kSame &&
      window.pad_begin != Shape::filled(window.rank(), 0))
    fail("the convention 'same' takes no pad");
  return {is_lp && power == 1 ? PoolKind::kSum : kPoolKinds.at(static_cast<int>(p.pool_type)),
          window,
          kLastWindows.at(static_cast<int>(p.pooling_convention)),
          p.count_include_pad.value_or(true),
          {static_cast<double>(power), power == 3}};
}

void infer_pooling(const Pooling& p, Shapes& s) {
  const nn::Pool layer = layer_of(p);
  if (!s[0].has_rank()) return;
  const ChannelOrder order = order_for(p, s[0]);
  const Shape data = order.shape_at(s, 0);
  const Shape positions = p.global_pool ? Shape::filled(data.rank() - 2, 1)
                                        : positions_over(nn::padded_window(layer, data), data);
  order.unify(s, s.output(), data.axes(0, 2).followed_by(positions));
  s.equate_axis(0, s.output(), 0);
}

Values lower_pooling(const Pooling& p, Inputs& in) {
  const ChannelOrder order = order_for(p, in[0].shape());
  return {order.restored(nn::pool(order.channels_first(in[0]), layer_of(p)))};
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
  nn::Pool layer = layer_of(summing_or_maximum(p));
  const Value x = p.global_pool ? in[0] : nn::pad_for(layer.window, in[0]);
  layer.window.pad_begin = layer.window.pad_end = Shape::filled(layer.window.rank(), 0);
  if (p.pool_type != op::PoolTypeV1::kAvg) return nn::pool(x, layer);
  const Shape window = p.global_pool ? x.shape().axes(2, x.rank()) : p.kernel;
  return nn::pool(as_real(x), layer) / static_cast<double>(window.size());
}

}  // namespace

std::optional<Call> call_for(const nn::Pool& layer, const ir::Type& data) {
  const ir::Window& window = layer.window;
  const int rank = data.shape.rank() - 2;
  if (window.pad_begin.is_symbolic() || window.pad_end.is_symbolic() || rank < 1 || rank > 3 ||
      !is_floating(data.dtype) || layer.kind == PoolKind::kLp ||
      window.pad_begin != window.pad_end || window.dilation.size() != 1)
    return std::nullopt;
  Pooling p = {.kernel = window.rank() == 0 ? Shape::filled(rank, 1) : window.size,
               .pool_type = static_cast<PoolType>(std::ranges::find(kPoolKinds, layer.kind) -
                                                  kPoolKinds.begin()),
               .global_pool = window.rank() == 0,
               .stride = window.stride,
               .pad = window.pad_begin};
  if (layer.kind == PoolKind::kAverage && !p.global_pool)
    p.count_include_pad = layer.counts_padding;
  const Shape wanted = nn::padded_window(layer, data.shape).pad_end;
  for (const auto convention : {PoolingConvention::kValid, PoolingConvention::kFull}) {
    p.pooling_convention = convention;
    if (surely_equal(nn::padded_window(layer_of(p), data.shape).pad_end, wanted))
      return call_of(op::pooling, p);
  }
  return std::nullopt;
}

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
