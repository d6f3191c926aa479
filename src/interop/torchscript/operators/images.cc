// Convolution and pooling, over one to three axes after the channels.

#include <algorithm>

#include "emmex/ops/convolution.h"
#include "interop/torchscript/operators/containers.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/formulas.h"

namespace emmex::torchscript {
namespace {

// One number serves all axes.
Shape per_axis(const Shape& given, int count) {
  if (given.rank() == 1) return Shape::filled(count, given[0]);
  if (given.rank() != count) fail("{} must have 1 or {} items", given, count);
  return given;
}

// The batch axis may be missing.
Proxy batched(const Proxy& x, int count) {
  if (count < 1 || count > 3 || (x.rank() != count + 1 && x.rank() != count + 2))
    fail("shape {} is not channels and {} more axes, or a batch of those", x.shape(), count);
  return x.rank() == count + 2 ? x : reshape(x, x.shape().with_inserted(0, 1));
}

Proxy batched_like(const Proxy& y, const Proxy& x) {
  return y.rank() == x.rank() ? y : reshape(y, y.shape().without(0));
}

struct ConvolutionOptions {
  Shape stride;
  Shape padding;
  Shape dilation;
  Int groups;
  /// Only for a transposed one.
  std::optional<Shape> output_padding{};
};

Proxy convolved(const Proxy& x, const Proxy& weight, const Proxy& bias,
                const ConvolutionOptions& p) {
  const int count = weight.rank() - 2;
  Proxies inputs = {batched(x, count), weight};
  if (bias) inputs.push_back(bias);
  const Shape kernel = weight.shape().axes(2, weight.rank());
  const Shape stride = per_axis(p.stride, count);
  const Shape dilation = per_axis(p.dilation, count);
  const Shape padding = per_axis(p.padding, count);
  if (!p.output_padding) {
    return batched_like(apply(op::convolution, inputs,
                              {.kernel = kernel,
                               .stride = stride,
                               .dilate = dilation,
                               .pad = padding,
                               .num_filter = weight.shape()[0],
                               .num_group = p.groups,
                               .no_bias = !bias}),
                        x);
  }
  return batched_like(apply(op::deconvolution, inputs,
                            {.kernel = kernel,
                             .stride = stride,
                             .dilate = dilation,
                             .pad = padding,
                             .adj = per_axis(*p.output_padding, count),
                             .num_filter = Shape{weight.shape()[1], p.groups}.size(),
                             .num_group = p.groups,
                             .no_bias = !bias}),
                      x);
}

Proxy general_convolution(In in) {
  return convolved(in[0], in[1], in[2],
                   {in.ints(3), in.ints(4), in.ints(5), in.integer(8),
                    in.flag(6) ? std::optional(in.ints(7)) : std::nullopt});
}

// "same" puts an odd pixel at the end.
Proxy convolution_by_mode(In in) {
  const int count = in[1].rank() - 2;
  Proxy x = batched(in[0], count);
  const Shape none = Shape::filled(count, 0);
  ir::Window window = {in[1].shape().axes(2, count + 2), per_axis(in.ints(3), count),
                       per_axis(in.ints(5), count), none, none};
  if (in.string(4) != "valid" && (in.string(4) != "same" || window.stride.size() != 1))
    fail("padding must be numbers, \"valid\", or with a stride of 1 \"same\"");
  window.check();
  if (in.string(4) == "same") window = nn::with_same_padding(window, x.shape(), true);
  if (window.pad_begin != window.pad_end) {
    const Shape outer = {0, 0};
    x = apply(nn::pad, x, {outer.followed_by(window.pad_begin), outer.followed_by(window.pad_end)});
    window.pad_begin = none;
  }
  return batched_like(
      convolved(x, in[1], in[2], {window.stride, window.pad_begin, window.dilation, in.integer(6)}),
      in[0]);
}

// From (self, kernel_size, stride, padding).
Proxy pooled(In in, int count, nn::Pool layer, const Shape& dilation, bool rounds_up) {
  const Shape kernel = per_axis(in.ints(1), count);
  const Shape padding = per_axis(in.ints(3), count);
  layer.window = {kernel, in.ints(2).rank() == 0 ? kernel : per_axis(in.ints(2), count),
                  per_axis(dilation, count), padding, padding};
  layer.window.check();
  if (rounds_up) layer.last_window = nn::Pool::LastWindow::kKeepIfInside;
  return batched_like(apply(nn::pool, batched(in[0], count), layer), in[0]);
}

Proxy max_pooled(In in, int count) { return pooled(in, count, {}, in.ints(4), in.flag(5)); }

Proxy average_pooled(In in, int count) {
  using enum nn::Pool::Kind;
  const Proxy y =
      pooled(in, count, {.kind = in.has(6) ? kSum : kAverage, .counts_padding = in.flag(5)}, {1},
             in.flag(4));
  return in.has(6) ? y / in.real(6) : y;
}

Shape output_size(In in, int count) {
  Shape size = per_axis(in.ints(1), count);
  if (std::ranges::min(size) < 1) fail("output_size {} must be above 0", size);
  repeated_length(size.size(), 1);
  return size;
}

Proxy adaptive_average(In in, int count) {
  const Proxy x = batched(in[0], count);
  const Shape size = output_size(in, count);
  if (size.size() == 1) return batched_like(apply(nn::pool, x, {nn::Pool::Kind::kAverage}), in[0]);
  nn::Resize layer = {.mode = nn::Resize::Mode::kAdaptiveAverage};
  for (int axis = 2; axis < x.rank(); ++axis) layer.axes.push_back({axis, size[axis - 2]});
  return batched_like(cast(apply(nn::resize, x, layer), x.dtype()), in[0]);
}

IValue adaptive_maximum(In in, int count) {
  const Shape size = output_size(in, count);
  const auto maxima = [](const ir::Values& x, const Shape& grid) {
    return nn::adaptive_max_pool(x[0], grid);
  };
  const Proxies results = formula({batched(in[0], count)}, maxima, size);
  return tuple_of({batched_like(results[0], in[0]), batched_like(results[1], in[0])});
}

void add_pooling(Table& table, int count) {
  const auto add = [&](std::string_view name, std::string_view parameters,
                       Proxy (*handler)(In, int)) {
    table.add_handler(text("{}{}d(Tensor self, {})", name, count, parameters),
                      [=](In in) -> IValue { return handler(in, count); });
  };
  constexpr std::string_view kWindow = "ints kernel_size, ints stride=[], ints padding=0";
  add("max_pool", text("{}, ints dilation=1, bool ceil_mode=False", kWindow), max_pooled);
  add("avg_pool",
      text("{}, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None",
           kWindow),
      average_pooled);
  add("adaptive_avg_pool", "ints output_size", adaptive_average);
  table.add_handler(text("adaptive_max_pool{}d(Tensor self, ints output_size)", count),
                    [count](In in) { return adaptive_maximum(in, count); });
}

}  // namespace

void add_image_operators(Table& table) {
  // The flags after `groups` only tune cuDNN.
  table.add(
      "convolution|_convolution(Tensor self, Tensor weight, Tensor? bias, ints stride, ints "
      "padding, ints dilation, bool transposed, ints output_padding, int groups, bool "
      "benchmark=False, bool deterministic=False, bool cudnn_enabled=True, bool allow_tf32=True)",
      general_convolution);
  table.add(
      "conv1d|conv2d|conv3d(Tensor self, Tensor weight, Tensor? bias=None, ints stride=1, ints "
      "padding=0, ints dilation=1, int groups=1)",
      [](In in) {
        return convolved(in[0], in[1], in[2], {in.ints(3), in.ints(4), in.ints(5), in.integer(6)});
      });
  table.add(
      "conv1d|conv2d|conv3d|_convolution_mode(Tensor self, Tensor weight, Tensor? bias=None, ints "
      "stride=1, str padding='valid', ints dilation=1, int groups=1)",
      convolution_by_mode);
  table.add(
      "conv_transpose1d|conv_transpose2d|conv_transpose3d(Tensor self, Tensor weight, Tensor? "
      "bias=None, ints stride=1, ints padding=0, ints output_padding=0, int groups=1, ints "
      "dilation=1)",
      [](In in) {
        return convolved(in[0], in[1], in[2],
                         {in.ints(3), in.ints(4), in.ints(7), in.integer(6), in.ints(5)});
      });
  for (const int count : {1, 2, 3}) add_pooling(table, count);
  table.mark_compound("avg_pool1d avg_pool2d avg_pool3d", [](In in) { return in.has(6); });
}

}  // namespace emmex::torchscript
