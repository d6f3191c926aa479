// MXNet's Convolution and Deconvolution.

#include "emmex/ops/convolution.h"

#include <algorithm>

#include "ops/window.h"

namespace emmex::ops {
namespace {

using op::Convolution;
using op::Deconvolution;

template <class P>
ir::Window checked_window(const P& p, const Shape& data) {
  if (p.num_filter % p.num_group != 0 || (data[1] > 0 && data[1] % p.num_group != 0)) {
    fail("num_group={} must divide the {} channels and num_filter={}", p.num_group, data[1],
         p.num_filter);
  }
  return window_of(p.kernel, p.stride, p.dilate, p.pad);
}

// Infers the bias, and returns whether the data has a rank to infer the rest from.
template <class P>
bool start_inference(const P& p, Shapes& s) {
  window_of(p.kernel, p.stride, p.dilate, p.pad);
  if (!p.no_bias) s.unify("bias", {p.num_filter});
  return s[0].has_rank();
}

void infer_convolution(const Convolution& p, Shapes& s) {
  if (!start_inference(p, s)) return;
  const ChannelOrder order(p.layout, p.kernel.rank());
  Shape data = order.shape_at(s, 0);
  const ir::Window window = checked_window(p, data);
  const Dim group_channels = data.dim(1) < 0 ? kUnknownDimension : data.dim(1) / p.num_group;
  order.unify(s, 1, Shape{p.num_filter, group_channels}.followed_by(p.kernel));
  order.unify(s, s.output(),
              Shape{data.dim(0), p.num_filter}.followed_by(positions_over(window, data)));

  const Shape output = order.shape_at(s, s.output());
  data.set(0, output.dim(0));
  for (int axis = 0; axis < window.rank(); ++axis) {
    if (output.dim(axis + 2) < 0 || window.stride[axis] != 1) continue;
    data.set(axis + 2, output.dim(axis + 2) + window.span(axis) - 1 - (2 * window.pad_begin[axis]));
  }
  order.unify(s, 0, data);
}

template <class P>
Values finished(const P& p, const ChannelOrder& order, Value y, const Inputs& in) {
  return {order.restored(p.no_bias ? y : y + along_axis(in[2], 1, y.rank()))};
}

Values lower_convolution(const Convolution& p, Inputs& in) {
  const ChannelOrder order(p.layout, p.kernel.rank());
  const Value x = order.channels_first(in[0]);
  const ir::Conv conv = {ir::Conv::Role::kForward, checked_window(p, x.shape()), p.num_group,
                         x.shape()};
  return finished(p, order, ir::apply(conv, {x, order.channels_first(in[1])}), in);
}

// The convolution of which this is the transpose; its data has the result's shape.
ir::Conv transposed(const Deconvolution& p, const Shape& data) {
  ir::Conv conv = {ir::Conv::Role::kDataGradient,
                   checked_window(p, data),
                   p.num_group,
                   {data.dim(0), p.num_filter}};
  ir::Window& window = conv.window;
  const Shape target = per_axis(p.target_shape, p.kernel, 0, "target_shape");
  const bool has_target =
      std::ranges::any_of(target, [](std::int64_t dimension) { return dimension != 0; });
  Shape adj = per_axis(p.adj, p.kernel, 0, "adj");
  for (int axis = 0; axis < window.rank(); ++axis) {
    conv.data_shape.push_back(kUnknownDimension);
    if (data.dim(axis + 2) < 0) continue;
    const Dim whole = Shape{data.dim(axis + 2), window.stride[axis]}.count() - window.stride[axis] +
                      window.span(axis);
    if (has_target) {
      if (target[axis] > whole) fail("target_shape {} is more than data {} can fill", target, data);
      window.pad_begin[axis] = (whole.pinned() - target[axis] + 1) / 2;
      adj[axis] = (whole.pinned() - target[axis]) % 2;
    } else if (adj[axis] >= window.stride[axis]) {
      fail("adj {} must be less than stride {}", adj, window.stride);
    }
    window.pad_end[axis] = std::max<std::int64_t>(window.pad_begin[axis] - adj[axis], 0);
    conv.data_shape.set(axis + 2, whole - (2 * window.pad_begin[axis]) + adj[axis]);
    if (conv.data_shape.dim(axis + 2) < 1)
      fail("pad {} leaves no output for data {}", window.pad_begin, data);
  }
  return conv;
}

void infer_deconvolution(const Deconvolution& p, Shapes& s) {
  if (!start_inference(p, s)) return;
  const ChannelOrder order(p.layout, p.kernel.rank());
  const Shape data = order.shape_at(s, 0);
  order.unify(s, s.output(), transposed(p, data).data_shape);
  order.unify(s, 1, Shape{data.dim(1), p.num_filter / p.num_group}.followed_by(p.kernel));
  s.equate_axis(0, s.output(), 0);
}

Values lower_deconvolution(const Deconvolution& p, Inputs& in) {
  const ChannelOrder order(p.layout, p.kernel.rank());
  const Value x = order.channels_first(in[0]);
  return finished(p, order, ir::apply(transposed(p, x.shape()), {x, order.channels_first(in[1])}),
                  in);
}

template <class P>
std::vector<Param> params_with(const std::vector<Param>& after_pad) {
  return window_params<P>() + after_pad +
         Params{required(&P::num_filter, "num_filter", "The output's channels.").at_least(1),
                param(&P::num_group, "num_group", "The number of independent groups of channels.")
                    .at_least(1),
                param(&P::workspace, "workspace", kNoEffect),
                param(&P::no_bias, "no_bias", "Leave the bias input out."),
                param(&P::cudnn_tune, "cudnn_tune", kNoEffect)
                    .one_of({"fastest", "limited_workspace", "off"}),
                param(&P::cudnn_off, "cudnn_off", kNoEffect),
                layout_param(&P::layout)};
}

}  // namespace

void add_convolution_ops(Registry& ops) {
  for (const auto& [name, aliases] :
       {std::pair{op::convolution, Names{"_npx_convolution"}}, {op::convolution_v1, {}}}) {
    ops.add(name,
            {.aliases = aliases,
             .doc = "Correlates the data with each filter over 1, 2 or 3 axes, and adds the bias.",
             .inputs = {"data", weight("weight"), unless(&Convolution::no_bias, weight("bias"))},
             .params = params_with<Convolution>({}),
             .infer = infer_convolution,
             .types = floating_types,
             .lower = lower_convolution});
  }
  ops.add(
      op::deconvolution,
      {.aliases = {"_npx_deconvolution"},
       .doc = "Applies the transpose of a convolution, and adds the bias.",
       .inputs = {"data", weight("weight"), unless(&Deconvolution::no_bias, weight("bias"))},
       .params = params_with<Deconvolution>(
           {param(&Deconvolution::adj, "adj", "Extra output at the end of each axis.").at_least(0),
            param(&Deconvolution::target_shape, "target_shape",
                  "The output's dimensions, in place of pad and adj.")
                .at_least(0)}),
       .infer = infer_deconvolution,
       .types = floating_types,
       .lower = lower_deconvolution});
}

}  // namespace emmex::ops
