// MXNet's padding operators.

#include "emmex/ops/padding.h"

#include <algorithm>
#include <array>

#include "base/parse.h"
#include "ops/layer_calls.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::NumpyPad;
using op::Pad;

// In the order of op::PadMode.
constexpr std::array kPadModes = {nn::Pad::Mode::kConstant, nn::Pad::Mode::kEdge,
                                  nn::Pad::Mode::kReflect};

// The widths are before and after each axis in turn.
nn::Pad padding_of(const Shape& widths, const Shape& data, nn::Pad::Mode mode = {},
                   double value = 0) {
  if (widths.rank() != 2 * data.rank())
    fail("pad_width {} needs two items for each axis of data {}", widths, data);
  nn::Pad layer = {.mode = mode, .value = value};
  for (int i = 0; i < widths.rank(); ++i) {
    if (widths[i] < 0) fail("padding of {} is out of range", widths);
    (i % 2 == 0 ? layer.before : layer.after).push_back(widths[i]);
  }
  return layer;
}

Value padded(Value x, const Shape& widths, nn::Pad::Mode mode, double value) {
  return nn::pad(x, padding_of(widths, x.shape(), mode, value));
}

Shape widths_of(const Pad& p, int /*rank*/) { return p.pad_width; }

// One number or one pair serves all axes.
Shape widths_of(const NumpyPad& p, int rank) {
  std::string numbers = p.pad_width;
  std::erase_if(numbers,
                [](char c) { return std::string_view("()[] ").find(c) != std::string_view::npos; });
  const Shape given = parse_shape("(" + numbers + ")");
  const bool is_shared = given.rank() == 1 || given.rank() == 2;
  Shape widths = is_shared ? Shape() : given;
  for (int i = 0; is_shared && i < 2 * rank; ++i) widths.push_back(given[i % given.rank()]);
  return widths;
}

template <class P>
void infer_pad(const P& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  s.unify(s.output(), nn::padded_shape(s[0], padding_of(widths_of(p, s[0].rank()), s[0])));
}

Value lower_pad(const Pad& p, Inputs& in) {
  return padded(in[0], p.pad_width, kPadModes[static_cast<int>(p.mode)], p.constant_value);
}

Value lower_numpy_pad(const NumpyPad& p, Inputs& in) {
  if (p.reflect_type != "even")
    fail(ErrorKind::kNotImplemented, "reflect_type '{}' is not supported", p.reflect_type);
  return padded(in[0], widths_of(p, in[0].rank()), static_cast<nn::Pad::Mode>(p.mode),
                p.constant_value);
}

Value lower_border(const op::Border& p, Inputs& in) {
  using enum nn::Pad::Mode;
  constexpr std::array kModes = {kConstant, kEdge, kSymmetric, kWrap, kReflect};
  check_rank(in[0], 3, "src");
  const Shape widths = {p.top, p.bot, p.left, p.right, 0, 0};
  const Value y = padded(in[0], widths, kModes[p.type], p.value);
  if (p.type != 0 || p.values.empty()) return y;
  std::vector<double> colour = p.values;
  colour.resize(std::min(std::ssize(colour), y.shape()[2]));
  const Value is_inside =
      padded(constant(in.graph(), {DType::kBool, in[0].shape()}, 1), widths, kConstant, 0);
  return where(
      is_inside, y,
      pad(table(in.graph(), colour, y.dtype()), {0}, {y.shape()[2] - std::ssize(colour)}, 0));
}

}  // namespace

// MXNet 1.9 pads only the axes after the channels of images and volumes.
std::optional<Call> call_for(const nn::Pad& layer, const ir::Type& data) {
  const auto mode = std::ranges::find(kPadModes, layer.mode) - kPadModes.begin();
  const int rank = data.shape.rank();
  if (layer.before.is_symbolic() || layer.after.is_symbolic() || rank < 4 || rank > 5 ||
      !is_floating(data.dtype) || mode == std::ssize(kPadModes))
    return std::nullopt;
  Shape widths;
  for (int axis = 0; axis < rank; ++axis) {
    for (const std::int64_t width : {layer.before[axis], layer.after[axis]}) {
      if (width < 0 || (width > 0 && (axis < 2 || width >= data.shape.dim(axis))))
        return std::nullopt;
      widths.push_back(width);
    }
  }
  return call_of(op::pad, {static_cast<op::PadMode>(mode), widths, layer.value});
}

void add_padding_ops(Registry& ops) {
  constexpr std::string_view kDoc = "Extends each axis at both ends.";
  constexpr std::string_view kModeDoc = "Where the new elements come from.";
  constexpr std::string_view kValueDoc = "The number for the mode 'constant'.";
  ops.add(
      op::pad,
      {.aliases = {"pad"},
       .doc = kDoc,
       .params = {required(&Pad::mode, "mode", kModeDoc).one_of({"constant", "edge", "reflect"}),
                  required(&Pad::pad_width, "pad_width",
                           "The widths before and after each axis in turn.")
                      .at_least(0),
                  param(&Pad::constant_value, "constant_value", kValueDoc)},
       .infer = infer_pad<Pad>,
       .lower = lower_pad});
  ops.add(
      op::numpy_pad,
      {.doc = kDoc,
       .params = {required(&NumpyPad::pad_width, "pad_width", "A pair of widths for each axis."),
                  param(&NumpyPad::mode, "mode", kModeDoc)
                      .one_of({"constant", "edge", "maximum", "minimum", "reflect", "symmetric",
                               "wrap"}),
                  param(&NumpyPad::constant_value, "constant_value", kValueDoc)
                      .renamed_in_2("constant_values"),
                  param(&NumpyPad::reflect_type, "reflect_type", "Must be 'even'.")},
       .infer = infer_pad<NumpyPad>,
       .lower = lower_numpy_pad});
  ops.add(op::copy_make_border,
          {.doc = "Puts a border around an image with the channels last.",
           .inputs = {"src"},
           .params = {required(&op::Border::top, "top", "The rows above."),
                      required(&op::Border::bot, "bot", "The rows below."),
                      required(&op::Border::left, "left", "The columns to the left."),
                      required(&op::Border::right, "right", "The columns to the right."),
                      param(&op::Border::type, "type",
                            "0 is constant, 1 edge, 2 symmetric, 3 wrap and 4 reflect.")
                          .at_least(0)
                          .at_most(4),
                      param(&op::Border::value, "value", "The constant."),
                      param(&op::Border::values, "values", "A constant for each channel instead.")},
           .lower = lower_border});
}

}  // namespace emmex::ops
