// Convolution and pooling.

#include <algorithm>

#include "emmex/ops/convolution.h"
#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

using ir::Window;
using PoolKind = nn::Pool::Kind;

enum class AutoPad { kNotSet, kValid, kSameUpper, kSameLower };

Shape spatial(Value x) {
  if (x.rank() < 3 || x.rank() > 5) fail("a tensor is {}, but must have 3, 4 or 5 axes", x.shape());
  return x.shape().axes(2, x.rank());
}

Shape per_axis(NodeCall& s, std::string_view name, int count, std::int64_t fallback) {
  const Shape items = s.integers(name, Shape::filled(count, fallback));
  if (items.rank() != count) fail("its {} are {}, but must be {} numbers", name, items, count);
  return items;
}

AutoPad auto_pad(NodeCall& s) {
  return static_cast<AutoPad>(
      s.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

// With the padding that the node lists.
Window listed_window(NodeCall& s, Value x, const Shape& kernel) {
  const int rank = spatial(x).rank();
  if (kernel.rank() != rank) fail("the kernel {} doesn't suit data {}", kernel, x.shape());
  const Shape pads = per_axis(s, "pads", 2 * rank, 0);
  Window window = {kernel, per_axis(s, "strides", rank, 1), per_axis(s, "dilations", rank, 1),
                   pads.axes(0, rank), pads.axes(rank, 2 * rank)};
  window.check();
  return window;
}

Window window_of(NodeCall& s, Value x, const Shape& kernel) {
  Window window = listed_window(s, x, kernel);
  const AutoPad mode = auto_pad(s);
  if (mode < AutoPad::kSameUpper) return window;
  return nn::with_same_padding(window, x.shape(), mode == AutoPad::kSameUpper);
}

Shape kernel_of(NodeCall& s, Value weight) {
  const Shape kernel = spatial(weight);
  if (s.integers("kernel_shape", kernel) != kernel)
    fail("its kernel_shape is not that of its weights {}", weight.shape());
  return kernel;
}

Value with_bias(Value y, Value bias) { return bias ? y + along_axis(bias, 1, y.rank()) : y; }

Value transposed_convolution(NodeCall& s) {
  const Value x = s[0];
  Window window = listed_window(s, x, kernel_of(s, s[1]));
  const int rank = window.rank();
  const AutoPad mode = auto_pad(s);
  const Shape extra = checked_shape(per_axis(s, "output_padding", rank, 0));
  const std::int64_t groups = s.integer("group", 1);
  Shape whole = {x.dim(0), checked_shape({s[1].shape()[1], groups}).size()};
  ir::Slice part = {Shape::filled(x.rank(), 0), Shape::filled(x.rank(), 1), whole};
  Shape before = part.begin;
  Shape after = part.begin;
  for (int axis = 0; axis < rank; ++axis) {
    const Dim stretched = Shape{x.dim(axis + 2), window.stride[axis]}.count();
    const Dim size = stretched - window.stride[axis] + window.span(axis);
    whole.push_back(size);
    if (extra[axis] > window.stride[axis] * window.dilation[axis])
      fail("its output_padding {} is too large", extra);
    if (s.has("output_shape") || mode >= AutoPad::kSameUpper) {
      const Dim wanted = s.has("output_shape")
                             ? checked_shape(per_axis(s, "output_shape", rank, 0))[axis]
                             : stretched;
      const std::int64_t total = (size + extra[axis] - wanted).pinned();
      nn::share_padding(window, axis, std::max<std::int64_t>(total, 0),
                        mode == AutoPad::kSameUpper);
      window.pad_end[axis] += std::min<std::int64_t>(total, 0);
    }
    part.begin[axis + 2] = window.pad_begin[axis];
    part.shape.push_back(size + extra[axis] - window.pad_begin[axis] - window.pad_end[axis]);
    after[axis + 2] = std::max<std::int64_t>(extra[axis] - window.pad_end[axis], 0);
  }
  if (window.pad_begin == window.pad_end && std::ranges::equal(extra, window.stride, std::less())) {
    return s.apply(op::deconvolution, s.optional(2) ? s.inputs() : Values{x, s[1]},
                   {.kernel = window.size,
                    .stride = window.stride,
                    .dilate = window.dilation,
                    .pad = window.pad_begin,
                    .adj = extra,
                    .num_filter = whole[1],
                    .num_group = groups,
                    .no_bias = !s.optional(2)});
  }
  window.pad_begin = window.pad_end = Shape::filled(rank, 0);
  const Value y =
      ir::apply(ir::Conv{ir::Conv::Role::kDataGradient, window, groups, whole}, {x, s[1]});
  return with_bias(ir::apply(part, {pad(y, before, after)}), s.optional(2));
}

nn::Pool pool_of(NodeCall& s, PoolKind kind) {
  const bool rounds_up = s.flag("ceil_mode") && auto_pad(s) == AutoPad::kNotSet;
  return {kind, window_of(s, s[0], s.integers("kernel_shape")),
          rounds_up ? nn::Pool::LastWindow::kKeepIfInside : nn::Pool::LastWindow::kDrop};
}

Values max_pool(NodeCall& s) {
  const Value x = s[0];
  const nn::Pool layer = pool_of(s, PoolKind::kMax);
  const Value y = s.apply(nn::pool, x, layer);
  const bool is_column_major = s.flag("storage_order");
  if (!s.wants_output(1)) return {y};
  ir::Axes axes = ir::all_axes(x.rank());
  if (is_column_major) std::reverse(axes.begin() + 2, axes.end());
  const Value places = transpose(
      reshape(iota(s.graph(), x.shape().size(), DType::kFloat64), ir::permuted(x.shape(), axes)),
      axes);
  return {y, nn::max_pool_argument(x, places, layer)};
}

Value average_pool(NodeCall& s) {
  nn::Pool layer = pool_of(s, PoolKind::kAverage);
  layer.counts_padding = s.flag("count_include_pad");
  // Of a window that reaches past the padding, ONNX's reference counts the rest, and ONNX Runtime
  // doesn't. PyTorch decides for the latter, but has no dilation.
  const Window window = nn::padded_window(layer, s[0].shape());
  for (int axis = 0; layer.counts_padding && axis < window.rank(); ++axis) {
    if (window.dilation[axis] > 1 && window.pad_end.dim(axis) > layer.window.pad_end.dim(axis))
      unsupported("count_include_pad for a dilated window that ceil_mode adds");
  }
  return s.apply(nn::pool, s[0], layer);
}

Value lp_pool(NodeCall& s, nn::Pool layer) {
  layer.lp.p = static_cast<double>(s.integer("p", 2));
  return nn::pool(s[0], layer);
}

}  // namespace

Value convolved(NodeCall& s, Value x, Value weight, Value bias) {
  Window window = window_of(s, x, kernel_of(s, weight));
  if (window.pad_begin.is_symbolic() || window.pad_end.is_symbolic() ||
      window.pad_begin != window.pad_end) {
    x = nn::pad_for(window, x);
    window.pad_begin = Shape::filled(window.rank(), 0);
  }
  return s.apply(op::convolution, bias ? Values{x, weight, bias} : Values{x, weight},
                 {.kernel = window.size,
                  .stride = window.stride,
                  .dilate = window.dilation,
                  .pad = window.pad_begin,
                  .num_filter = weight.shape()[0],
                  .num_group = s.integer("group", 1),
                  .no_bias = !bias});
}

void add_windows(Lowerings& table) {
  table.insert({
      {"AveragePool", average_pool},
      {"Conv", [](NodeCall& s) { return convolved(s, s[0], s[1], s.optional(2)); }},
      {"ConvTranspose", transposed_convolution},
      {"GlobalAveragePool",
       [](NodeCall& s) { return s.apply(nn::pool, s[0], {PoolKind::kAverage}); }},
      {"GlobalLpPool", [](NodeCall& s) { return lp_pool(s, {PoolKind::kLp}); }},
      {"GlobalMaxPool", [](NodeCall& s) { return s.apply(nn::pool, s[0], {PoolKind::kMax}); }},
      {"LpPool", [](NodeCall& s) { return lp_pool(s, pool_of(s, PoolKind::kLp)); }},
      {"MaxPool", max_pool},
  });
}

}  // namespace emmex::onnx
