// Each primitive as MXNet's operators.

#include <algorithm>
#include <array>
#include <limits>

#include "interop/onnx/import/raiser.h"
#include "interop/onnx/special_nodes.h"
#include "ir/build.h"
#include "ir/decomposition.h"
#include "ir/math.h"
#include "ops/inference.h"

namespace emmex::onnx {
namespace {

using ir::Opcode;
using ir::Value;
using Compact = Raiser::Compact;

std::string number(std::int64_t value) { return std::to_string(value); }
std::string tuple(const ir::Axes& axes) {
  return to_string(Shape(Integers(axes.begin(), axes.end())));
}
Value input_of(Value y, int index = 0) { return y.node().inputs[index]; }

Symbol converted(Raiser& out, const Symbol& x, DType dtype) {
  return out.apply("Cast", {x}, {{"dtype", std::string(name_of(stored_dtype(dtype)))}});
}

// An operator of the primitive's inputs in full.
Compact plain(Raiser& out, Value y, const char* op, const Attrs& attrs = {}) {
  std::vector<Symbol> inputs;
  for (const Value input : y.node().inputs) inputs.push_back(out.full(input));
  return {out.apply(op, inputs, attrs), y.shape()};
}

template <class P>
Compact raise(Raiser& out, const P& /*p*/, Value y) {
  if (!has_decomposition(y.node().primitive)) {
    if (y.node().inputs.empty()) refuse_dynamic_batch();  // Else it would have been a constant.
    fail(ErrorKind::kNotImplemented, "MXNet has no operator for its step '{}'",
         describe(y.node().primitive));
  }
  return out.instead(y, [&](const ir::Node& node) {
    return decomposition(node.primitive, node.inputs)[y.index()];
  });
}

Compact raise(Raiser& out, const ir::Constant& p, Value y) {
  const std::string value = text("{}", p.value);
  if (value != text("{}", out.twin_of(y).node().as<ir::Constant>()->value)) refuse_dynamic_batch();
  const Shape ones = Shape::filled(y.rank(), 1);
  return {out.apply("_full", {},
                    {{"shape", to_string(ops::at_least_vector(ones))},
                     {"value", value},
                     {"dtype", std::string(name_of(stored_dtype(y.dtype())))}}),
          ones};
}

const char* operator_for(Opcode op) {
  using enum Opcode;
  static const std::map<Opcode, const char*> names = {{kCopy, "_copy"},
                                                      {kNegate, "negative"},
                                                      {kAbs, "abs"},
                                                      {kSign, "sign"},
                                                      {kRelu, "relu"},
                                                      {kFloor, "floor"},
                                                      {kCeil, "ceil"},
                                                      {kTrunc, "trunc"},
                                                      {kSqrt, "sqrt"},
                                                      {kExp, "exp"},
                                                      {kExpm1, "expm1"},
                                                      {kLog, "log"},
                                                      {kLog1p, "log1p"},
                                                      {kSin, "sin"},
                                                      {kCos, "cos"},
                                                      {kTanh, "tanh"},
                                                      {kErf, "erf"},
                                                      {kSigmoid, "sigmoid"},
                                                      {kAdd, "broadcast_add"},
                                                      {kSubtract, "broadcast_sub"},
                                                      {kMultiply, "broadcast_mul"},
                                                      {kDivide, "broadcast_div"},
                                                      {kPower, "broadcast_power"},
                                                      {kMaximum, "broadcast_maximum"},
                                                      {kMinimum, "broadcast_minimum"},
                                                      {kEqual, "broadcast_equal"},
                                                      {kNotEqual, "broadcast_not_equal"},
                                                      {kLess, "broadcast_lesser"},
                                                      {kLessEqual, "broadcast_lesser_equal"},
                                                      {kTan, "tan"},
                                                      {kAsin, "arcsin"},
                                                      {kAcos, "arccos"},
                                                      {kAtan, "arctan"},
                                                      {kSinh, "sinh"},
                                                      {kCosh, "cosh"},
                                                      {kAsinh, "arcsinh"},
                                                      {kAcosh, "arccosh"},
                                                      {kAtanh, "arctanh"},
                                                      {kModulo, "broadcast_mod"}};
  expect(names.contains(op), "an imported model has only functions that MXNet has");
  return names.at(op);
}

Compact raise(Raiser& out, const ir::Map& p, Value y) {
  if (p.op == Opcode::kSelect) return plain(out, y, "where");
  std::vector<Symbol> inputs;
  Shape shape;
  for (const Value input : y.node().inputs) {
    inputs.push_back(out.compact(input).symbol);
    shape = ir::broadcast_shapes(shape, out.compact(input).shape);
  }
  const Symbol result = out.apply(operator_for(p.op), inputs);
  return {stored_dtype(y.dtype()) == stored_dtype(input_of(y).dtype())
              ? result
              : converted(out, result, y.dtype()),
          shape};
}

Compact raise(Raiser& out, const ir::Cast& p, Value y) {
  if (p.dtype == DType::kBool)
    return out.instead(y, [](const ir::Node& node) { return not_equal(node.inputs[0], 0); });
  const Compact x = out.compact(input_of(y));
  return {converted(out, x.symbol, p.dtype), x.shape};
}

Compact raise(Raiser& out, const ir::Reshape& p, Value y) {
  Shape shape = p.shape;
  for (int axis = 0; axis < y.rank(); ++axis) shape[axis] = out.varies(y, axis) ? -1 : shape[axis];
  if (std::ranges::count(shape, -1) > 1) refuse_dynamic_batch();
  return plain(out, y, "Reshape", {{"shape", to_string(ops::at_least_vector(shape))}});
}

Compact raise(Raiser& out, const ir::Transpose& p, Value y) {
  return plain(out, y, "transpose", {{"axes", tuple(p.axes)}});
}

Attrs slice_attrs(Value y) {
  const ir::Slice& p = *y.node().as<ir::Slice>();
  Attrs attrs = {{"begin", "("}, {"end", "("}, {"step", "("}};
  for (int axis = 0; axis < y.rank(); ++axis) {
    const std::int64_t end = p.begin[axis] + (p.shape[axis] * p.step[axis]);
    const char* const after = axis + 1 == y.rank() ? ")" : ", ";
    attrs["begin"] += number(p.begin[axis]) + after;
    attrs["end"] += (end < 0 || end >= input_of(y).shape()[axis] ? "None" : number(end)) + after;
    attrs["step"] += number(p.step[axis]) + after;
  }
  return attrs;
}

Compact raise(Raiser& out, const ir::Slice& /*p*/, Value y) {
  if (y.rank() == 0) return out.compact(input_of(y));
  if (slice_attrs(y) != slice_attrs(out.twin_of(y))) refuse_dynamic_batch();
  return plain(out, y, "slice", slice_attrs(y));
}

// Padding, as the data between pieces of what it replaces.
Value joined_with_rims(const ir::Node& node) {
  const Shape& begin = node.as<ir::SliceUpdate>()->begin;
  const Value base = node.inputs[0];
  Value x = node.inputs[1];
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t end = begin[axis] + x.shape()[axis];
    const auto rim = [&](std::int64_t from, std::int64_t to) {
      const Shape first =
          Shape::filled(axis, 0).followed_by(begin.axes(axis, x.rank())).with(axis, from);
      return ir::apply(
          ir::Slice{first, Shape::filled(x.rank(), 1), x.shape().with(axis, to - from)}, {base});
    };
    ir::Values parts = {x};
    if (begin[axis] > 0) parts.insert(parts.begin(), rim(0, begin[axis]));
    if (end < base.shape()[axis]) parts.push_back(rim(end, base.shape()[axis]));
    if (parts.size() > 1) x = concatenate(parts, axis);
  }
  return x;
}

Compact raise(Raiser& out, const ir::SliceUpdate& p, Value y) {
  return p.step == Shape::filled(y.rank(), 1) ? out.instead(y, joined_with_rims)
                                              : raise<ir::SliceUpdate>(out, p, y);
}

Compact raise(Raiser& out, const ir::Concat& p, Value y) {
  return plain(out, y, "Concat",
               {{"dim", number(p.axis)}, {"num_args", number(std::ssize(y.node().inputs))}});
}

// By the elements' positions in the whole array.
Value gathered_flat(const ir::Node& node) {
  const int axis = node.as<ir::Gather>()->axis;
  const Shape& shape = node.inputs[0].shape();
  const Value firsts = slice_axis(reshape(iota(*node.graph, shape.size()), shape), axis, 0, 1);
  const Value indices = clamp(node.inputs[1], 0, static_cast<double>(shape[axis] - 1));
  return take(flat(node.inputs[0]),
              firsts + indices * static_cast<double>(shape.axes(axis + 1, shape.rank()).size()), 0);
}

Compact raise(Raiser& out, const ir::Gather& p, Value y) {
  const Compact indices = out.compact(input_of(y, 1));
  if (indices.shape != Shape::filled(y.rank(), 1).with(p.axis, y.shape()[p.axis]))
    return out.instead(y, gathered_flat);
  const Symbol list = out.apply("Reshape", {indices.symbol}, {{"shape", "(-1,)"}});
  return {out.apply("take", {out.full(input_of(y)), list}, {{"axis", number(p.axis)}}), y.shape()};
}

Compact raise(Raiser& out, const ir::Reduce& p, Value y) {
  constexpr std::array kNames = {"sum", "prod", "max", "min"};
  return plain(out, y, kNames[static_cast<int>(p.op)],
               {{"axis", tuple(p.axes)}, {"keepdims", "True"}});
}

Compact raise(Raiser& out, const ir::ArgReduce& p, Value y) {
  const Compact found = plain(out, y, p.op == ir::Reduction::kMax ? "argmax" : "argmin",
                              {{"axis", number(p.axis)}, {"keepdims", "True"}});
  return {converted(out, found.symbol, y.dtype()), y.shape()};
}

Compact raise(Raiser& out, const ir::Scan& p, Value y) {
  return plain(out, y, "_np_cumsum", {{"axis", number(p.axis)}});
}

Compact raise(Raiser& out, const ir::Sort& p, Value y) {
  if (out.varies(y, p.axis)) refuse_dynamic_batch();
  return plain(out, y, "topk",
               {{"axis", number(p.axis)},
                {"k", number(p.count)},
                {"dtype", "int64"},
                {"is_ascend", p.descending ? "False" : "True"}});
}

Compact raise(Raiser& out, const ir::MatMul& /*p*/, Value y) {
  return plain(out, y, y.rank() == 2 ? "dot" : "batch_dot");
}

// The import makes a forward convolution as a layer, and a transposed one without padding.
Compact raise(Raiser& out, const ir::Conv& p, Value y) {
  return plain(out, y, "Deconvolution",
               {{"kernel", to_string(p.window.size)},
                {"stride", to_string(p.window.stride)},
                {"dilate", to_string(p.window.dilation)},
                {"num_filter", number(y.shape()[1])},
                {"num_group", number(p.groups)},
                {"no_bias", "True"}});
}

Value pooled_after_padding(const ir::Node& node) {
  ir::Pool p = *node.as<ir::Pool>();
  const Shape none = Shape::filled(p.window.rank(), 0);
  const Value x =
      pad(node.inputs[0], Shape{0, 0}.followed_by(std::exchange(p.window.pad_begin, none)),
          Shape{0, 0}.followed_by(std::exchange(p.window.pad_end, none)),
          p.op == ir::Reduction::kMax ? std::numeric_limits<float>::lowest() : 0);
  return ir::apply(p, {x});
}

Compact raise(Raiser& out, const ir::Pool& p, Value y) {
  if (y.node().inputs.size() > 1 || p.window.dilation.size() > 1 || !is_floating(y.dtype()))
    return raise<ir::Pool>(out, p, y);
  if (p.window.pad_begin != p.window.pad_end) return out.instead(y, pooled_after_padding);
  return plain(out, y, "Pooling",
               {{"kernel", to_string(p.window.size)},
                {"stride", to_string(p.window.stride)},
                {"pad", to_string(p.window.pad_begin)},
                {"pool_type", p.op == ir::Reduction::kMax ? "max" : "sum"}});
}

Compact raise(Raiser& out, const ir::Softmax& p, Value y) {
  return plain(out, y, p.log ? "log_softmax" : "softmax", {{"axis", number(p.axis)}});
}

Compact raise(Raiser& out, const ir::Normalize& p, Value y) {
  const Shape row = Shape::filled(y.rank() - 1, 1).followed_by({y.shape().back()});
  if (y.index() != 0 || p.axes != ir::Axes{y.rank() - 1} || input_of(y, 1).shape() != row ||
      input_of(y, 2).shape() != row)
    return raise<ir::Normalize>(out, p, y);
  const auto vector = [&](int input) {
    return out.apply("Reshape", {out.full(input_of(y, input))}, {{"shape", "(-1,)"}});
  };
  return {out.apply("LayerNorm", {out.full(input_of(y)), vector(1), vector(2)},
                    {{"eps", text("{}", p.epsilon)}}),
          y.shape()};
}

Compact raise(Raiser& out, const ir::Host& p, Value y) {
  return is_check(p) ? out.compact(input_of(y, 1)) : raise<ir::Host>(out, p, y);
}

}  // namespace

Compact raise_primitive(Raiser& out, Value value) {
  if (passes_through(value.node())) return out.compact(input_of(value));
  return std::visit([&](const auto& p) { return raise(out, p, value); }, value.node().primitive);
}

}  // namespace emmex::onnx
