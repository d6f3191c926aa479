#include "emmex/ops/padding.h"

#include <array>

#include "base/parse.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::NumpyPad;
using op::NumpyPadMode;
using op::Pad;

Value padded_axis(Value x, int axis, std::int64_t before, std::int64_t after, NumpyPadMode mode) {
  if (before == 0 && after == 0) return x;
  const auto dimension = static_cast<double>(x.shape()[axis]);
  if (mode == NumpyPadMode::kMaximum || mode == NumpyPadMode::kMinimum) {
    const Value extreme = reduce(
        mode == NumpyPadMode::kMaximum ? ir::Reduction::kMax : ir::Reduction::kMin, x, {axis});
    return concatenate({repeat(extreme, axis, before), x, repeat(extreme, axis, after)}, axis);
  }
  const Value place =
      iota(x.graph(), before + x.shape()[axis] + after) - static_cast<double>(before);
  if (mode == NumpyPadMode::kEdge) return take(x, place, axis);
  if (mode == NumpyPadMode::kWrap) return take(x, modulo(place, dimension), axis);
  // A mirror stands on the last element, or just past it.
  const double period = mode == NumpyPadMode::kReflect ? 2 * dimension - 2 : 2 * dimension;
  const Value phase = modulo(place, period);
  return take(x, minimum(phase, period - (mode == NumpyPadMode::kReflect ? 0 : 1) - phase), axis);
}

// The widths are before and after each axis in turn.
std::pair<Shape, Shape> before_and_after(const Shape& widths, const Shape& data) {
  if (widths.rank() != 2 * data.rank())
    fail("pad_width {} needs two items for each axis of data {}", widths, data);
  Shape before;
  Shape after;
  for (int i = 0; i < widths.rank(); ++i) (i % 2 == 0 ? before : after).push_back(widths[i]);
  return {before, after};
}

Value padded(Value x, const Shape& widths, NumpyPadMode mode, double value) {
  const auto [before, after] = before_and_after(widths, x.shape());
  const Value filled = pad(x, before, after, value);
  if (mode == NumpyPadMode::kConstant) return filled;
  for (int axis = 0; axis < x.rank(); ++axis)
    x = padded_axis(x, axis, before[axis], after[axis], mode);
  return x;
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
  const auto [before, after] = before_and_after(widths_of(p, s[0].rank()), s[0]);
  Shape shape = s[0];
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] < 0) continue;
    if (__builtin_add_overflow(shape[axis], before[axis], &shape[axis]) ||
        __builtin_add_overflow(shape[axis], after[axis], &shape[axis]) ||
        std::min(before[axis], after[axis]) < 0)
      fail("padding of {} and {} is out of range", before, after);
  }
  s.unify(s.output(), shape);
}

Value lower_pad(const Pad& p, Inputs& in) {
  constexpr std::array kModes = {NumpyPadMode::kConstant, NumpyPadMode::kEdge,
                                 NumpyPadMode::kReflect};
  return padded(in[0], p.pad_width, kModes[static_cast<int>(p.mode)], p.constant_value);
}

Value lower_numpy_pad(const NumpyPad& p, Inputs& in) {
  if (p.reflect_type != "even")
    fail(ErrorKind::kNotImplemented, "reflect_type '{}' is not supported", p.reflect_type);
  return padded(in[0], widths_of(p, in[0].rank()), p.mode, p.constant_value);
}

Value lower_border(const op::Border& p, Inputs& in) {
  using enum NumpyPadMode;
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
