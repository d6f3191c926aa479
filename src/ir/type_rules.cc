// The type rule of each primitive. Operators check what users can get wrong in their own words
// first. These rules are the last guard: whatever passes them is safe for a kernel to run.

#include <algorithm>

#include "base/error.h"
#include "base/shape_env.h"
#include "ir/attention.h"
#include "ir/build.h"
#include "ir/loop.h"
#include "ir/primitives.h"
#include "ir/recurrent.h"

namespace emmex::ir {
namespace {

using Types = std::vector<Type>;

// Keeps sums and products of a window's numbers far from overflow.
constexpr std::int64_t kMaxWindowNumber = std::int64_t{1} << 30;

// Well above what operators take, since a lowering may split each axis.
constexpr int kMaxInnerRank = 256;

void check_dtypes(Value a, Value b) {
  if (a.dtype() != b.dtype()) fail("dtypes {} and {} don't agree", a.dtype(), b.dtype());
}

void check_shapes(const Shape& a, const Shape& b) {
  if (a != b) fail("shapes {} and {} don't agree", a, b);
}

void check_axis(int axis, const Shape& shape) {
  if (axis < 0 || axis >= shape.rank()) fail("axis {} is out of range for shape {}", axis, shape);
}

void check_shapes_off_axis(const Shape& a, const Shape& b, int axis) {
  check_axis(axis, a);
  if (a.rank() != b.rank() || a.without(axis) != b.without(axis)) {
    fail("shapes {} and {} may differ only along axis {}", a, b, axis);
  }
}

void check_floating(Value x) {
  if (!is_floating(x.dtype())) fail("a floating-point dtype is needed, not {}", x.dtype());
}

void check_slice(const Shape& whole, const Shape& begin, const Shape& step, const Shape& part) {
  const int rank = whole.rank();
  expect(begin.rank() == rank && step.rank() == rank && part.rank() == rank, "ranks agree");
  for (int axis = 0; axis < rank; ++axis) {
    if (part.dim(axis) == 0) continue;
    const Dim first = begin.dim(axis);
    const Dim stride = step.dim(axis);
    if (stride == 0 || first < 0 || first >= whole.dim(axis) ||
        part.dim(axis) - 1 > (stride > 0 ? whole.dim(axis) - 1 - first : -first) / stride) {
      fail("a slice of {} from {} in steps of {} leaves shape {}", part, begin, step, whole);
    }
  }
}

void check_indices(Value data, Value indices, int axis) {
  expect(indices.dtype() == DType::kInt64, "indices are int64");
  check_shapes_off_axis(data.shape(), indices.shape(), axis);
  if (data.dim(axis) == 0 && !indices.shape().is_empty()) {
    fail(ErrorKind::kIndex, "axis {} of shape {} has nothing to index", axis, data.shape());
  }
}

Shape window_result(const Window& window, const Shape& data, const Dim& channels) {
  if (data.rank() != window.rank() + 2) {
    fail("a window of {} needs data of {} axes, not {}", window.size, window.rank() + 2, data);
  }
  Shape result = {data.dim(0), channels};
  for (int axis = 0; axis < window.rank(); ++axis) {
    result.push_back(window.positions(axis, data.dim(axis + 2)));
  }
  return result;
}

Shape pooled(const Window& window, const Shape& data) {
  return window_result(window, data, data.rank() > 1 ? data.dim(1) : 0);
}

Types rule(const Input& p, const Values& /*in*/) { return {p.type}; }
Types rule(const Constant& p, const Values& /*in*/) { return {p.type}; }
Types rule(const Size& p, const Values& /*in*/) { return {{p.dtype, {}}}; }
Types rule(const Iota& p, const Values& /*in*/) { return {{p.dtype, {p.count}}}; }
Types rule(const RandomBits& p, const Values& /*in*/) { return {p.type}; }
Types rule(const Cast& p, const Values& in) { return {{p.dtype, in[0].shape()}}; }
Types rule(const StopGradient& /*p*/, const Values& in) { return {in[0].type()}; }
Types rule(const CustomGradient& /*p*/, const Values& in) { return {in[0].type()}; }

Types rule(const Map& p, const Values& in) {
  expect(std::ssize(in) == arity_of(p.op), "a map has its operands");
  for (const Value operand : in) check_shapes(in[0].shape(), operand.shape());
  if (in.size() > 1) check_dtypes(in[in.size() - 2], in.back());
  expect(p.op != Opcode::kSelect || in[0].dtype() == DType::kBool, "a condition is bool");
  expect(!is_bitwise(p.op) || !is_floating(in[0].dtype()), "bits are those of integers");
  return {{is_comparison(p.op) ? DType::kBool : in.back().dtype(), in[0].shape()}};
}

Types rule(const Broadcast& p, const Values& in) {
  const auto fits = [](const Dim& from, const Dim& to) { return from == 1 || from == to; };
  if (!std::ranges::equal(dims_of(in[0].shape()), dims_of(p.shape), fits)) {
    fail("shape {} does not broadcast to {}", in[0].shape(), p.shape);
  }
  return {{in[0].dtype(), p.shape}};
}

Types rule(const Reshape& p, const Values& in) {
  if (p.shape.count() != in[0].shape().count()) {
    fail("shape {} has {} elements, which don't fill {}", in[0].shape(), in[0].shape().size(),
         p.shape);
  }
  return {{in[0].dtype(), p.shape}};
}

Types rule(const Transpose& p, const Values& in) {
  if (!std::ranges::is_permutation(p.axes, all_axes(in[0].rank()))) {
    fail("the axes must name each axis of shape {} once", in[0].shape());
  }
  return {{in[0].dtype(), permuted(in[0].shape(), p.axes)}};
}

Types rule(const Slice& p, const Values& in) {
  check_slice(in[0].shape(), p.begin, p.step, p.shape);
  return {{in[0].dtype(), p.shape}};
}

Types rule(const SliceUpdate& p, const Values& in) {
  check_dtypes(in[0], in[1]);
  check_slice(in[0].shape(), p.begin, p.step, in[1].shape());
  return {in[0].type()};
}

Types rule(const Concat& p, const Values& in) {
  Dim dimension;
  for (const Value part : in) {
    check_dtypes(in[0], part);
    check_shapes_off_axis(in[0].shape(), part.shape(), p.axis);
    dimension += part.dim(p.axis);
    if (dimension < 0) fail("the parts have too many elements to be joined");
  }
  return {{in[0].dtype(), in[0].shape().with(p.axis, dimension)}};
}

Types rule(const Gather& p, const Values& in) {
  check_indices(in[0], in[1], p.axis);
  return {{in[0].dtype(), in[1].shape()}};
}

Types rule(const ScatterAdd& p, const Values& in) {
  check_indices(in[0], in[1], p.axis);
  check_dtypes(in[0], in[2]);
  check_shapes(in[1].shape(), in[2].shape());
  return {in[0].type()};
}

Types rule(const ScatterSet& p, const Values& in) { return rule(ScatterAdd{p.axis}, in); }
Types rule(const Fft& p, const Values& in) {
  check_floating(in[0]);
  const Shape rows = in[0].shape().axes(0, std::min(in[0].rank(), 2));
  const Shape pairs = rows.followed_by({2});
  expect(rows.rank() == 2 && in[0].shape() == (p.is_real && !p.is_inverse ? rows : pairs),
         "a transform takes rows of numbers or of pairs");
  return {{in[0].dtype(), p.is_real && p.is_inverse ? rows : pairs}};
}

Types rule(const Recurrent& p, const Values& in) { return recurrent_types(p, in); }
Types rule(const Attention& p, const Values& in) { return attention_types(p, in); }
Types rule(const Loop& p, const Values& in) { return loop_types(p, in); }

Types rule(const Host& p, const Values& /*in*/) { return p.results; }

Types rule(const Resample& p, const Values& in) {
  expect(p.axes.size() == 1 || (p.axes.size() == 2 && p.axes[1].axis == p.axes[0].axis + 1),
         "a resize has one axis, or two neighbouring ones");
  expect(in[0].rank() == p.shape.rank() && p.axes.back().axis < p.shape.rank(),
         "a resize keeps the rank");
  return {{in[0].dtype(), p.shape}};
}

Types rule(const Scan& p, const Values& in) {
  check_axis(p.axis, in[0].shape());
  return {in[0].type()};
}

Types rule(const Sort& p, const Values& in) {
  check_axis(p.axis, in[0].shape());
  if (p.count < 0 || p.count > in[0].dim(p.axis)) {
    fail("axis {} of shape {} does not have {} elements", p.axis, in[0].shape(), p.count);
  }
  return {{DType::kInt64, in[0].shape().with(p.axis, p.count)}};
}

Types rule(const Reduce& p, const Values& in) {
  for (const int axis : p.axes) {
    check_axis(axis, in[0].shape());
    if (in[0].dim(axis) == 0 && (p.op == Reduction::kMax || p.op == Reduction::kMin)) {
      fail("axis {} of shape {} is empty, so it has no extreme", axis, in[0].shape());
    }
  }
  return {{in[0].dtype(), reduced(in[0].shape(), p.axes)}};
}

Types rule(const ArgReduce& p, const Values& in) {
  return {{DType::kInt64, rule(Reduce{p.op, {p.axis}}, in)[0].shape}};
}

Types rule(const MatMul& /*p*/, const Values& in) {
  check_dtypes(in[0], in[1]);
  const Shape& a = in[0].shape();
  const Shape& b = in[1].shape();
  const int rank = a.rank();
  if (rank < 2 || b.rank() != rank || in[0].dim(-1) != in[1].dim(-2) ||
      a.axes(0, rank - 2) != b.axes(0, rank - 2)) {
    fail("matrices of shapes {} and {} can't be multiplied", a, b);
  }
  return {{in[0].dtype(), a.with(rank - 1, in[1].dim(-1))}};
}

Shape convolved(const Conv& p, const Values& in) {
  expect(in[1].rank() >= 2 && p.data_shape.rank() >= 2, "a convolution's operands have channels");
  const std::int64_t filters = in[1].shape()[p.role == Conv::Role::kWeightGradient ? 1 : 0];
  Shape result = window_result(p.window, p.data_shape, filters);
  if (p.groups < 1 || filters % p.groups != 0 || p.data_shape[1] % p.groups != 0) {
    fail("{} groups don't divide {} channels and {} filters", p.groups, p.data_shape[1], filters);
  }
  const Shape weight = Shape{filters, p.data_shape[1] / p.groups}.followed_by(p.window.size);
  check_shapes(in[0].shape(), p.role == Conv::Role::kDataGradient ? result : p.data_shape);
  check_shapes(in[1].shape(), p.role == Conv::Role::kWeightGradient ? result : weight);
  if (p.role == Conv::Role::kForward) return result;
  return p.role == Conv::Role::kDataGradient ? p.data_shape : weight;
}

Types rule(const Conv& p, const Values& in) {
  check_dtypes(in[0], in[1]);
  return {{in[0].dtype(), convolved(p, in)}};
}

Types rule(const LowPrecisionConv& p, const Values& in) {
  const bool is_bfloat16 = in[0].dtype() == DType::kBfloat16;
  expect(is_bfloat16 || in[0].dtype() == DType::kUint8 || in[0].dtype() == DType::kInt8,
         "low-precision data is bfloat16 or has 8 bits");
  expect(in[1].dtype() == (is_bfloat16 ? DType::kBfloat16 : DType::kInt8),
         "weights are int8 or bfloat16");
  const Shape shape = convolved({Conv::Role::kForward, p.window, p.groups, in[0].shape()}, in);
  if (in.size() > LowPrecisionConv::kScale) {
    const Type vector = {DType::kFloat32, {shape[1]}};
    expect(in[LowPrecisionConv::kScale].type() == vector &&
               in.at(LowPrecisionConv::kBias).type() == vector,
           "a scale and a bias are float32 vectors");
  }
  if (in.size() > LowPrecisionConv::kResidual) {
    check_shapes(in[LowPrecisionConv::kResidual].shape(), shape);
    expect(in.at(LowPrecisionConv::kFactor).type() == Type(), "a residual's factor is one float32");
  }
  return {{p.dtype, shape}};
}

Types rule(const Pool& p, const Values& in) {
  expect(in[0].type() == in.back().type(), "pooled values have the data's type");
  return {{in[0].dtype(), pooled(p.window, in[0].shape())}};
}

Types rule(const Unpool& p, const Values& in) {
  check_shapes(in[0].shape(), pooled(p.window, p.data_shape));
  const Type data = {in[0].dtype(), p.data_shape};
  expect(p.op == Reduction::kSum || in.at(1).type() == data, "a maximum is found in the data");
  return {data};
}

Types rule(const WindowNorm& p, const Values& in) {
  check_floating(in[0]);
  return rule(Pool{Reduction::kSum, p.window}, in);
}

Types rule(const Softmax& p, const Values& in) {
  check_floating(in[0]);
  check_axis(p.axis, in[0].shape());
  return {in[0].type()};
}

Types rule(const Normalize& p, const Values& in) {
  check_floating(in[0]);
  for (const Value operand : {in[1], in[2]}) {
    check_dtypes(in[0], operand);
    rule(Broadcast{in[0].shape()}, {operand});
  }
  const Type statistic = rule(Reduce{Reduction::kSum, p.axes}, in)[0];
  return {in[0].type(), statistic, statistic, statistic};
}

Types rule(const Fused& p, const Values& in) {
  for (const Value operand : in) check_shapes(p.shape, operand.shape());
  Types types;
  for (const Fused::Result& result : p.results) {
    types.push_back(
        {p.code[result.source].dtype, result.reduction ? reduced(p.shape, p.axes) : p.shape});
  }
  return types;
}

}  // namespace

void Window::check() const {
  for (int axis = 0; axis < rank(); ++axis) {
    const auto is_within = [&](const Shape& numbers, int least) {
      return numbers.dim(axis) >= least && numbers.dim(axis) <= kMaxWindowNumber;
    };
    if (!is_within(size, 1) || !is_within(stride, 1) || !is_within(dilation, 1) ||
        !is_within(pad_begin, 0) || !is_within(pad_end, 0)) {
      fail("kernel {}, stride {}, dilation {} or padding {} is out of range", size, stride,
           dilation, pad_begin);
    }
  }
}

Dim Window::positions(int axis, const Dim& dimension) const {
  check();
  const Dim padded = dimension + pad_begin.dim(axis) + pad_end.dim(axis);
  const Dim spanned = ((size.dim(axis) - 1) * dilation[axis]) + 1;
  if (spanned > padded) {
    fail("kernel {} spans {} along its axis {}, but the padded data has only {}", size, spanned,
         axis, padded);
  }
  return ((padded - spanned) / stride[axis]) + 1;
}

std::vector<Type> result_types(const Primitive& primitive, const Values& inputs) {
  const CheckingShapes checking;
  Types types = std::visit([&](const auto& p) { return rule(p, inputs); }, primitive);
  for (const Type& type : types) {
    if (type.shape.rank() > kMaxInnerRank) fail("{} axes are too many", type.shape.rank());
    if (type.shape.count() < 0) fail("shape {} has an unknown or negative dimension", type.shape);
  }
  return types;
}

}  // namespace emmex::ir
