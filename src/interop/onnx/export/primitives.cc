// Each primitive as ONNX nodes.

#include <algorithm>
#include <array>
#include <limits>

#include "array/tracer/layer_scope.h"
#include "graph/formula.h"
#include "interop/onnx/export/builder.h"
#include "ir/build.h"
#include "ir/decomposition.h"
#include "ir/math.h"

namespace emmex::onnx {
namespace {

using ir::Value;

Shape as_shape(const ir::Axes& axes) { return Shape(Integers(axes.begin(), axes.end())); }

// A primitive without an ONNX counterpart is exported as its decomposition.
template <class P>
void write(Builder& out, const P& /*p*/, const ir::Node& node) {
  if (!has_decomposition(node.primitive))
    fail(ErrorKind::kNotImplemented, "ONNX has no form for its step '{}'",
         describe(node.primitive));
  for (int i = 0; const Value result : decomposition(node.primitive, node.inputs))
    out.bind(node.output(i++), out.compact(result));
}

void write(Builder& out, const ir::Constant& p, const ir::Node& node) {
  out.bind(node.output(), Compact{out.scalar(p.value, p.type.dtype), {}});
}

void write(Builder& out, const ir::Size& p, const ir::Node& node) {
  const std::string number = out.integer(p.count);
  out.bind(node.output(), p.dtype == DType::kInt64 ? number : out.cast(number, p.dtype));
}

void write(Builder& out, const ir::Loop& p, const ir::Node& node) {
  for (int i = 0; const Value result : write_loop(out, p, node.inputs))
    out.bind(node.output(i++), out.compact(result));
}

void write(Builder& out, const ir::Iota& p, const ir::Node& node) {
  const std::string numbers = out.range(p.count);
  out.bind(node.output(), p.dtype == DType::kInt64 ? numbers : out.cast(numbers, p.dtype));
}

void write(Builder& out, const ir::Map& p, const ir::Node& node) {
  out.bind(node.output(), write_map(out, p.op, node.inputs));
}

void write(Builder& out, const ir::Cast& p, const ir::Node& node) {
  const Compact x = out.compact(node.inputs[0]);
  out.bind(node.output(), {out.cast(x.name, p.dtype), x.shape});
}

void write(Builder& out, const ir::Reshape& p, const ir::Node& node) {
  const Compact x = out.compact(node.inputs[0]);
  if (x.shape.rank() == 0) return out.bind(node.output(), x);
  out.bind(node.output(), out.reshape(out.full(node.inputs[0]), p.shape));
}

void write(Builder& out, const ir::Transpose& p, const ir::Node& node) {
  out.bind(node.output(),
           out.add("Transpose", {out.full(node.inputs[0])}, {{"perm", as_shape(p.axes)}}));
}

void write(Builder& out, const ir::Slice& p, const ir::Node& node) {
  Shape begins;
  Shape ends;
  Shape axes;
  Shape steps;
  for (int axis = 0; axis < p.shape.rank(); ++axis) {
    const Dim count = p.shape.dim(axis);
    if (p.step[axis] == 1 && surely_equal(count, node.inputs[0].shape().dim(axis))) continue;
    const bool is_empty = surely_equal(count, 0);
    const Dim end = p.begin.dim(axis) + (count * p.step[axis]);
    begins.push_back(is_empty ? 0 : p.begin.dim(axis));
    // An end below zero would count from the back, so all do that go backwards.
    ends.push_back(is_empty ? 0 : end - (p.step[axis] < 0 ? node.inputs[0].shape().dim(axis) : 0));
    axes.push_back(axis);
    steps.push_back(p.step[axis]);
  }
  if (axes.rank() == 0) return out.bind(node.output(), out.compact(node.inputs[0]));
  out.bind(node.output(),
           out.add("Slice", {out.full(node.inputs[0]), out.integers(begins), out.integers(ends),
                             out.integers(axes), out.integers(steps)}));
}

void write(Builder& out, const ir::SliceUpdate& p, const ir::Node& node) {
  const Value base = node.inputs[0];
  const Value part = node.inputs[1];
  if (surely_equal(part.shape().count(), 0)) return out.bind(node.output(), out.compact(base));
  const Compact filler = out.compact(base);
  if (filler.shape.rank() == 0 && base.rank() > 0 && p.step == Shape::filled(base.rank(), 1)) {
    Shape pads = p.begin;
    for (int axis = 0; axis < base.rank(); ++axis)
      pads.push_back(base.shape().dim(axis) - p.begin.dim(axis) - part.shape().dim(axis));
    return out.bind(node.output(),
                    out.add("Pad", {out.full(part), out.integers(pads), filler.name}));
  }
  const Value places = ir::apply(ir::Slice{p.begin, p.step, part.shape()},
                                 {reshape(iota(base.graph(), base.shape().count()), base.shape())});
  const std::string updated =
      out.add("ScatterElements", out.full({flat(base), flat(places), flat(part)}));
  out.bind(node.output(), out.reshape(updated, base.shape()));
}

void write(Builder& out, const ir::Concat& p, const ir::Node& node) {
  out.bind(node.output(), out.add("Concat", out.full(node.inputs), {{"axis", p.axis}}));
}

Value clamped_indices(const ir::Node& node, int axis) {
  const Value indices = node.inputs[1];
  const Dim last = node.inputs[0].shape().dim(axis) - 1;
  return minimum(maximum(indices, 0), size_value(indices.graph(), last, indices.dtype()));
}

void write(Builder& out, const ir::Gather& p, const ir::Node& node) {
  const Value indices = clamped_indices(node, p.axis);
  const Compact given = out.compact(indices);
  const Dim count = indices.shape().dim(p.axis);
  const std::string data = out.full(node.inputs[0]);
  const bool takes_slices =
      surely_equal(given.shape, Shape::filled(indices.rank(), 1).with(p.axis, count));
  out.bind(node.output(),
           takes_slices
               ? out.add("Gather", {data, out.reshape(given.name, {count})}, {{"axis", p.axis}})
               : out.add("GatherElements", {data, out.full(indices)}, {{"axis", p.axis}}));
}

void write_scatter(Builder& out, const ir::Node& node, int axis, const char* reduction) {
  out.bind(node.output(),
           out.add("ScatterElements",
                   out.full({node.inputs[0], clamped_indices(node, axis), node.inputs[2]}),
                   {{"axis", axis}, {"reduction", reduction}}));
}

void write(Builder& out, const ir::ScatterAdd& p, const ir::Node& node) {
  write_scatter(out, node, p.axis, "add");
}

void write(Builder& out, const ir::ScatterSet& p, const ir::Node& node) {
  write_scatter(out, node, p.axis, "none");
}

// ONNX's reductions and sorts lack the integers under 32 bits.
Value at_least_int32(Value x) {
  return is_floating(x.dtype()) || size_of(x.dtype()) >= 4 ? x : cast(x, DType::kInt32);
}

void bind_cast_back(Builder& out, const ir::Node& node, const std::string& result) {
  const Value y = node.output();
  out.bind(y, at_least_int32(y) == y ? result : out.cast(result, y.dtype()));
}

void write(Builder& out, const ir::Reduce& p, const ir::Node& node) {
  constexpr std::array kNames = {"ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin"};
  if (p.axes.empty()) return out.bind(node.output(), out.compact(node.inputs[0]));
  bind_cast_back(out, node,
                 out.add(kNames[static_cast<int>(p.op)], {out.full(at_least_int32(node.inputs[0])),
                                                          out.integers(as_shape(p.axes))}));
}

void write(Builder& out, const ir::Scan& p, const ir::Node& node) {
  bind_cast_back(out, node,
                 out.add("CumSum", {out.full(at_least_int32(node.inputs[0])),
                                    out.scalar(p.axis, DType::kInt64)}));
}

void write(Builder& out, const ir::ArgReduce& p, const ir::Node& node) {
  out.bind(node.output(), out.add(p.op == ir::Reduction::kMax ? "ArgMax" : "ArgMin",
                                  {out.full(at_least_int32(node.inputs[0]))}, {{"axis", p.axis}}));
}

void write(Builder& out, const ir::Sort& p, const ir::Node& node) {
  out.bind(node.output(),
           out.add_node("TopK", {out.full(at_least_int32(node.inputs[0])), out.integers({p.count})},
                        {{"axis", p.axis}, {"largest", p.descending}}, 2)[1]);
}

void write(Builder& out, const ir::MatMul& /*p*/, const ir::Node& node) {
  const Compact right = out.compact(node.inputs[1]);
  const Shape& shape = node.inputs[1].shape();
  const int rank = right.shape.rank();
  // ONNX broadcasts the batch axes itself.
  const bool has_matrices = rank >= 2 && surely_equal(right.shape.axes(rank - 2, rank),
                                                      shape.axes(shape.rank() - 2, shape.rank()));
  out.bind(node.output(),
           out.add("MatMul", {out.full(node.inputs[0]),
                              has_matrices ? right.name : out.full(node.inputs[1])}));
}

void write(Builder& out, const ir::Conv& /*p*/, const ir::Node& node) {
  out.bind(node.output(), write_convolution(out, node, out.full(node.inputs)));
}

// ONNX's pooling needs less padding than the kernel size, so the data is padded first.
void write(Builder& out, const ir::Pool& p, const ir::Node& node) {
  if (node.inputs.size() > 1) return write<ir::Pool>(out, p, node);
  const bool is_max = p.op == ir::Reduction::kMax;
  const Value x = node.inputs[0];
  const Value real = is_floating(x.dtype()) ? x : cast(x, DType::kFloat32);
  const Value padded = pad(real, Shape{0, 0}.followed_by(p.window.pad_begin),
                           Shape{0, 0}.followed_by(p.window.pad_end),
                           is_max ? std::numeric_limits<float>::lowest() : 0);
  ir::Window window = p.window;
  window.pad_begin = window.pad_end = Shape::filled(window.rank(), 0);
  const Attributes attributes = window_attributes(window);
  std::string y = out.add(is_max ? "MaxPool" : "AveragePool", {out.full(padded)}, attributes);
  if (!is_max)
    y = out.add("Mul", {y, out.scalar(static_cast<double>(p.window.size.size()), real.dtype())});
  out.bind(node.output(), real == x ? y : out.cast(y, x.dtype()));
}

void write(Builder& out, const ir::Softmax& p, const ir::Node& node) {
  out.bind(node.output(),
           out.add(p.log ? "LogSoftmax" : "Softmax", out.full(node.inputs), {{"axis", p.axis}}));
}

void write(Builder& out, const ir::Host& p, const ir::Node& node) {
  if (p.decomposition) return write<ir::Host>(out, p, node);
  if (const std::optional<NDArray> table = tracer::table_of(node.output()))
    return out.bind(node.output(), out.constant(*table));
  if (graph::is_check(node)) return out.bind(node.output(), out.compact(node.inputs[1]));
  if (!write_suppression(out, node))
    fail(ErrorKind::kNotImplemented, "its algorithm has no form in ONNX");
}

}  // namespace

Attributes window_attributes(const ir::Window& window) {
  Attributes attributes = {{"kernel_shape", window.size},
                           {"strides", window.stride},
                           {"pads", window.pad_begin.followed_by(window.pad_end)}};
  if (window.dilation.size() > 1) attributes.emplace("dilations", window.dilation);
  return attributes;
}

std::string write_convolution(Builder& out, const ir::Node& node, Names inputs) {
  const ir::Conv& p = *node.as<ir::Conv>();
  if (p.role == ir::Conv::Role::kWeightGradient)
    fail(ErrorKind::kNotImplemented, "ONNX has no gradient of a convolution's weights");
  Attributes attributes = window_attributes(p.window);
  attributes.emplace("group", p.groups);
  if (p.role == ir::Conv::Role::kForward) return out.add("Conv", std::move(inputs), attributes);
  Shape extra;
  for (int axis = 0; axis < p.window.rank(); ++axis) {
    extra.push_back(p.data_shape.dim(axis + 2) + p.window.pad_begin[axis] + p.window.pad_end[axis] -
                    ((node.inputs[0].shape().dim(axis + 2) - 1) * p.window.stride[axis]) -
                    p.window.span(axis));
  }
  attributes.emplace("output_padding", extra);
  return out.add("ConvTranspose", std::move(inputs), attributes);
}

void write_primitive(Builder& out, const ir::Node& node) {
  if (graph::passes_through(node)) return out.bind(node.output(), out.compact(node.inputs[0]));
  std::visit([&](const auto& p) { write(out, p, node); }, node.primitive);
}

}  // namespace emmex::onnx
