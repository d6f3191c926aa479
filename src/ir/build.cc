#include "ir/build.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "ir/graph.h"
#include "ir/math.h"

namespace emmex::ir {
namespace {

Shape with_rank(const Shape& shape, int rank) {
  return Shape::filled(std::max(rank - shape.rank(), 0), 1).followed_by(shape);
}

Value attach(CustomGradient gradient, Value result, Values operands) {
  operands.insert(operands.begin(), result);
  return ir::apply(std::move(gradient), std::move(operands));
}

}  // namespace

Axes axis_range(int first, int last) {
  Axes axes(std::max(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Axes all_axes(int rank) { return axis_range(0, rank); }

Axes other_axes(int rank, const Axes& axes) {
  Axes others = all_axes(rank);
  for (const int axis : axes) std::erase(others, axis);
  return others;
}

Axes inverse_of(const Axes& permutation) {
  Axes inverse(permutation.size());
  for (int i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
  return inverse;
}

Shape permuted(const Shape& shape, const Axes& axes) {
  Shape result;
  for (const int axis : axes) result.push_back(shape[axis]);
  return result;
}

Shape reduced(const Shape& shape, const Axes& axes) {
  Shape result = shape;
  for (const int axis : axes) result[axis] = 1;
  return result;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = with_rank(a, b.rank());
  const Shape other = with_rank(b, a.rank());
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (result[axis] == 1) result[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != result[axis]) {
      fail("shapes {} and {} don't broadcast together", a, b);
    }
  }
  return result;
}

Value apply(Primitive primitive, Values inputs) {
  Graph& graph = inputs.at(0).graph();
  return graph.add(std::move(primitive), std::move(inputs));
}

Value constant(Graph& graph, Type type, double value) {
  return graph.add(Constant{std::move(type), value}, {});
}

Value full_like(Value x, double value) { return constant(x.graph(), x.type(), value); }
Value zeros_like(Value x) { return full_like(x, 0); }

Value positions(Graph& graph, const Shape& shape, int axis, DType dtype) {
  return along_axis(graph.add(Iota{dtype, shape[axis]}, {}), axis, shape.rank());
}

Value cast(Value x, DType dtype) { return x.dtype() == dtype ? x : ir::apply(Cast{dtype}, {x}); }

Value widened(Value x) {
  return is_floating(x.dtype()) && size_of(x.dtype()) == 2 ? cast(x, DType::kFloat32) : x;
}

Value stop_gradient(Value x) { return ir::apply(StopGradient{}, {x}); }

Value with_gradient(Value result, const Values& operands, GradientRule rule) {
  return attach({std::move(rule), false}, result, operands);
}

Value starting_gradient(Value result, const Values& operands, GradientRule rule) {
  return attach({std::move(rule), true}, result, operands);
}

Value reshape(Value x, const Shape& shape) {
  return x.shape() == shape ? x : ir::apply(Reshape{shape}, {x});
}

Value broadcast_to(Value x, const Shape& shape) {
  if (x.shape() == shape) return x;
  x = reshape(x, with_rank(x.shape(), shape.rank()));
  return x.shape() == shape ? x : ir::apply(Broadcast{shape}, {x});
}

Value sum_to(Value x, const Shape& shape) {
  Axes axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) axes.push_back(axis);
  }
  return sum(x, axes);
}

Value along_axis(Value vector, int axis, int rank) {
  return reshape(vector, Shape::filled(rank, 1).with(axis, vector.shape().size()));
}

Value transpose(Value x, const Axes& axes) {
  return axes == all_axes(x.rank()) ? x : ir::apply(Transpose{axes}, {x});
}

Value swap_last_axes(Value x) { return move_axis(x, x.rank() - 1, x.rank() - 2); }

Value move_axis(Value x, int from, int to) {
  Axes axes = other_axes(x.rank(), {from});
  axes.insert(axes.begin() + to, from);
  return transpose(x, axes);
}

Value slice_axis(Value x, int axis, std::int64_t begin, std::int64_t end) {
  return ir::apply(Slice{Shape::filled(x.rank(), 0).with(axis, begin), Shape::filled(x.rank(), 1),
                         x.shape().with(axis, end - begin)},
                   {x});
}

Value concatenate(const Values& parts, int axis) { return ir::apply(Concat{axis}, parts); }

Value gather(Value data, Value indices, int axis) {
  const Shape shape = broadcast_shapes(data.shape().with(axis, 1), indices.shape());
  return ir::apply(Gather{axis}, {broadcast_to(data, shape.with(axis, data.shape()[axis])),
                                  broadcast_to(cast(indices, DType::kInt64), shape)});
}

Value reduce(Reduction op, Value x, Axes axes) {
  // One spelling for each reduction lets the passes see that two are over the same axes.
  std::ranges::sort(axes);
  std::erase_if(axes, [&](int axis) { return axis < x.rank() && x.shape()[axis] == 1; });
  return axes.empty() ? x : ir::apply(Reduce{op, std::move(axes)}, {x});
}

Value sum(Value x, Axes axes) { return reduce(Reduction::kSum, x, std::move(axes)); }

Value mean(Value x, Axes axes) {
  const auto count = static_cast<double>(permuted(x.shape(), axes).size());
  // Neither the sum nor the count need fit the dtype.
  const Value wide = is_floating(x.dtype()) ? widened(x) : cast(x, DType::kFloat64);
  return cast(sum(wide, std::move(axes)) / count, x.dtype());
}

Value matmul(Value a, Value b) { return ir::apply(MatMul{}, {a, b}); }
Value softmax(Value x, int axis) { return ir::apply(Softmax{axis, false}, {x}); }
Value log_softmax(Value x, int axis) { return ir::apply(Softmax{axis, true}, {x}); }

}  // namespace emmex::ir
