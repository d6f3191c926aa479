// Convolution and pooling.

#include "interop/onnx/import/windows.h"

#include <algorithm>

#include "nn/norms.h"

namespace emmex::onnx {
namespace {

using ir::Reduction;
using ir::Window;

enum class AutoPad { kNotSet, kValid, kSameUpper, kSameLower };

Shape spatial(Value x) {
  if (x.rank() < 3 || x.rank() > 5) fail("a tensor is {}, but must have 3, 4 or 5 axes", x.shape());
  return x.shape().axes(2, x.rank());
}

Shape per_axis(Step& s, std::string_view name, int count, std::int64_t fallback) {
  const Shape items = s.integers(name, Shape::filled(count, fallback));
  if (items.rank() != count) fail("its {} are {}, but must be {} numbers", name, items, count);
  return items;
}

AutoPad auto_pad(Step& s) {
  return static_cast<AutoPad>(
      s.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
}

// With the padding that the node lists.
Window listed_window(Step& s, Value x, const Shape& kernel) {
  const int rank = spatial(x).rank();
  if (kernel.rank() != rank) fail("the kernel {} doesn't suit data {}", kernel, x.shape());
  const Shape pads = per_axis(s, "pads", 2 * rank, 0);
  Window window = {kernel, per_axis(s, "strides", rank, 1), per_axis(s, "dilations", rank, 1),
                   pads.axes(0, rank), pads.axes(rank, 2 * rank)};
  window.check();
  return window;
}

void share_padding(Window& window, int axis, std::int64_t total, bool has_more_at_end) {
  const std::int64_t half = total >> 1;
  window.pad_begin[axis] = has_more_at_end ? half : total - half;
  window.pad_end[axis] = total - window.pad_begin[axis];
}

Window window_of(Step& s, Value x, const Shape& kernel) {
  Window window = listed_window(s, x, kernel);
  const AutoPad mode = auto_pad(s);
  for (int axis = 0; mode >= AutoPad::kSameUpper && axis < window.rank(); ++axis) {
    const std::int64_t dimension = x.shape()[axis + 2];
    const std::int64_t last_start = (dimension - 1) / window.stride[axis] * window.stride[axis];
    share_padding(window, axis,
                  std::max<std::int64_t>(last_start + window.span(axis) - dimension, 0),
                  mode == AutoPad::kSameUpper);
  }
  return window;
}

Value padded(Value x, const Window& window, double filler) {
  return pad(x, Shape{0, 0}.followed_by(window.pad_begin), Shape{0, 0}.followed_by(window.pad_end),
             filler);
}

Shape kernel_of(Step& s, Value weight) {
  const Shape kernel = spatial(weight);
  if (s.integers("kernel_shape", kernel) != kernel)
    fail("its kernel_shape is not that of its weights {}", weight.shape());
  return kernel;
}

Value with_bias(Value y, Value bias) { return bias ? y + along_axis(bias, 1, y.rank()) : y; }

Value transposed_convolution(Step& s) {
  const Value x = s[0];
  Window window = listed_window(s, x, kernel_of(s, s[1]));
  const int rank = window.rank();
  const AutoPad mode = auto_pad(s);
  const Shape extra = checked_shape(per_axis(s, "output_padding", rank, 0));
  const std::int64_t groups = s.integer("group", 1);
  Shape whole = {x.shape()[0], checked_shape({s[1].shape()[1], groups}).size()};
  ir::Slice part = {Shape::filled(x.rank(), 0), Shape::filled(x.rank(), 1), whole};
  Shape before = part.begin;
  Shape after = part.begin;
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t stretched = Shape{x.shape()[axis + 2], window.stride[axis]}.size();
    whole.push_back(stretched - window.stride[axis] + window.span(axis));
    if (extra[axis] > window.stride[axis] * window.dilation[axis])
      fail("its output_padding {} is too large", extra);
    if (s.has("output_shape") || mode >= AutoPad::kSameUpper) {
      const std::int64_t wanted = checked_shape(per_axis(s, "output_shape", rank, stretched))[axis];
      const std::int64_t total = whole.back() + extra[axis] - wanted;
      share_padding(window, axis, std::max<std::int64_t>(total, 0), mode == AutoPad::kSameUpper);
      window.pad_end[axis] += std::min<std::int64_t>(total, 0);
    }
    part.begin[axis + 2] = window.pad_begin[axis];
    part.shape.push_back(whole.back() + extra[axis] - window.pad_begin[axis] -
                         window.pad_end[axis]);
    after[axis + 2] = std::max<std::int64_t>(extra[axis] - window.pad_end[axis], 0);
  }
  window.pad_begin = window.pad_end = Shape::filled(rank, 0);
  const Value y =
      ir::apply(ir::Conv{ir::Conv::Role::kDataGradient, window, groups, whole}, {x, s[1]});
  return with_bias(ir::apply(part, {pad(y, before, after)}), s.optional(2));
}

// With ceil_mode, more padding makes room for a last window, if that starts before the padding.
Window with_last_window(Step& s, Window window, Value x) {
  if (!s.flag("ceil_mode") || auto_pad(s) != AutoPad::kNotSet) return window;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const std::int64_t filled = x.shape()[axis + 2] + window.pad_begin[axis];
    const std::int64_t stride = window.stride[axis];
    std::int64_t steps =
        (std::max<std::int64_t>(filled + window.pad_end[axis] - window.span(axis), 0) + stride -
         1) /
        stride;
    if (steps * stride >= filled) --steps;
    window.pad_end[axis] = std::max<std::int64_t>((steps * stride) + window.span(axis) - filled, 0);
  }
  return window;
}

// MXNet's operator, if it can express the window.
Value plain_pooling(Step& s, Value x, const Window& window, Attrs attrs) {
  if (window.pad_begin != window.pad_end || window.dilation.size() != 1 ||
      x.dtype() != DType::kFloat32)
    return {};
  attrs.insert({{"kernel", to_string(window.size)},
                {"stride", to_string(window.stride)},
                {"pad", to_string(window.pad_begin)}});
  return s.apply("Pooling", {x}, std::move(attrs));
}

Values max_pool(Step& s) {
  const Value x = s[0];
  const Window window = with_last_window(s, window_of(s, x, s.integers("kernel_shape")), x);
  const Value plain = plain_pooling(s, x, window, {{"pool_type", "max"}});
  const Value y = plain ? plain : ir::apply(ir::Pool{Reduction::kMax, window}, {x});
  const bool is_column_major = s.flag("storage_order");
  if (!s.wants_output(1)) return {y};
  ir::Axes axes = ir::all_axes(x.rank());
  if (is_column_major) std::reverse(axes.begin() + 2, axes.end());
  const Value places = transpose(
      reshape(iota(s.graph(), x.shape().size(), DType::kFloat64), ir::permuted(x.shape(), axes)),
      axes);
  return {y, cast(ir::apply(ir::Pool{Reduction::kMax, window}, {cast(x, DType::kFloat64), places}),
                  DType::kInt64)};
}

Value window_sums(Value x, const Window& window) {
  return ir::apply(ir::Pool{Reduction::kSum, window}, {x});
}

Value average_pool(Step& s) {
  const Value x = widened(s[0]);
  const Window given = window_of(s, x, s.integers("kernel_shape"));
  const Window window = with_last_window(s, given, x);
  const bool counts_pad = s.flag("count_include_pad");
  if (given.pad_end == window.pad_end) {
    const Value y = plain_pooling(
        s, x, window, {{"pool_type", "avg"}, {"count_include_pad", counts_pad ? "True" : "False"}});
    if (y) return cast(y, s[0].dtype());
  }
  // Of a window that reaches past the padding, ONNX's reference counts the rest, and ONNX Runtime
  // doesn't. PyTorch decides for the latter, but has no dilation.
  for (int axis = 0; counts_pad && axis < window.rank(); ++axis) {
    if (window.dilation[axis] > 1 && window.pad_end[axis] > given.pad_end[axis])
      unsupported("count_include_pad for a dilated window that ceil_mode adds");
  }
  Value counted = ir::constant(s.graph(), {x.dtype(), x.shape().with(0, 1).with(1, 1)}, 1);
  Window counting = window;
  if (counts_pad) {
    Window within = given;
    for (int axis = 0; axis < window.rank(); ++axis) {
      within.pad_end[axis] = std::min(given.pad_end[axis], window.pad_end[axis]);
      counting.pad_begin[axis] = 0;
      counting.pad_end[axis] -= within.pad_end[axis];
    }
    counted = padded(counted, within, 1);
  }
  return cast(window_sums(x, window) / window_sums(counted, counting), s[0].dtype());
}

Value lp_pool(Step& s, bool is_global) {
  const Value x = s[0];
  const nn::LpOptions options = {static_cast<double>(s.integer("p", 2))};
  if (is_global) return cast(nn::lp_norm(x, ir::axis_range(2, x.rank()), options), x.dtype());
  const Window window = with_last_window(s, window_of(s, x, s.integers("kernel_shape")), x);
  return cast(nn::lp_pool(x, window, options), x.dtype());
}

Value global_pool(Step& s, bool is_max) {
  const Value x = s[0];
  if (x.rank() >= 3 && x.rank() <= 5)
    return s.apply("Pooling", {x},
                   {{"global_pool", "True"},
                    {"kernel", to_string(Shape::filled(x.rank() - 2, 1))},
                    {"pool_type", is_max ? "max" : "avg"}});
  const ir::Axes axes = ir::axis_range(2, x.rank());
  return is_max ? reduce(Reduction::kMax, x, axes) : mean(x, axes);
}

}  // namespace

Value convolved(Step& s, Value x, Value weight, Value bias) {
  Window window = window_of(s, x, kernel_of(s, weight));
  if (window.pad_begin != window.pad_end) {
    x = padded(x, window, 0);
    window.pad_begin = Shape::filled(window.rank(), 0);
  }
  return s.apply("Convolution", bias ? Values{x, weight, bias} : Values{x, weight},
                 {{"kernel", to_string(window.size)},
                  {"stride", to_string(window.stride)},
                  {"dilate", to_string(window.dilation)},
                  {"pad", to_string(window.pad_begin)},
                  {"num_filter", std::to_string(weight.shape()[0])},
                  {"num_group", std::to_string(s.integer("group", 1))},
                  {"no_bias", bias ? "False" : "True"}});
}

void add_windows(Lowerings& table) {
  table.insert({
      {"AveragePool", average_pool},
      {"Conv", [](Step& s) { return convolved(s, s[0], s[1], s.optional(2)); }},
      {"ConvTranspose", transposed_convolution},
      {"GlobalAveragePool", [](Step& s) { return global_pool(s, false); }},
      {"GlobalLpPool", [](Step& s) { return lp_pool(s, true); }},
      {"GlobalMaxPool", [](Step& s) { return global_pool(s, true); }},
      {"LpPool", [](Step& s) { return lp_pool(s, false); }},
      {"MaxPool", max_pool},
  });
}

}  // namespace emmex::onnx
