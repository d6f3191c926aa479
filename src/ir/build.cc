#include "ir/build.h"

#include <algorithm>
#include <cstring>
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

// A new axis before an old one repeats it whole; one after it repeats each element.
Value repeated(Value x, int axis, int new_axis, std::int64_t count) {
  if (count == 1) return x;
  const Shape& shape = x.shape();
  const Value copies = broadcast_to(with_axis(x, new_axis), shape.with_inserted(new_axis, count));
  return reshape(copies, shape.with(axis, Shape{shape[axis], count}.size()));
}

// Of matrices whose two axes are merged.
Slice diagonal_slice(const Shape& batch, const Shape& matrix, std::int64_t offset) {
  matrix.size();  // Throws if the position below could overflow.
  offset = std::clamp(offset, -matrix[0], matrix[1]);
  const std::int64_t row = std::max<std::int64_t>(-offset, 0);
  const std::int64_t column = std::max<std::int64_t>(offset, 0);
  return {Shape::filled(batch.rank(), 0).followed_by({row * matrix[1] + column}),
          Shape::filled(batch.rank(), 1).followed_by({matrix[1] + 1}),
          batch.followed_by({std::min(matrix[0] - row, matrix[1] - column)})};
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

Value iota(Graph& graph, std::int64_t size, DType dtype) {
  return graph.add(Iota{dtype, size}, {});
}

Value positions(Graph& graph, const Shape& shape, int axis, DType dtype) {
  return along_axis(iota(graph, shape[axis], dtype), axis, shape.rank());
}

Value cast(Value x, DType dtype) { return x.dtype() == dtype ? x : ir::apply(Cast{dtype}, {x}); }

Value widened(Value x) {
  return is_floating(x.dtype()) && size_of(x.dtype()) == 2 ? cast(x, DType::kFloat32) : x;
}

Value as_real(Value x) { return is_floating(x.dtype()) ? widened(x) : cast(x, DType::kFloat64); }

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

Value flat(Value x) { return reshape(x, {x.shape().size()}); }
Value with_axis(Value x, int axis) { return reshape(x, x.shape().with_inserted(axis, 1)); }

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

Value stack(const Values& parts, int axis) {
  Values expanded;
  for (const Value part : parts) expanded.push_back(with_axis(part, axis));
  return concatenate(expanded, axis);
}

Value index_axis(Value x, int axis, std::int64_t position) {
  return reshape(slice_axis(x, axis, position, position + 1), x.shape().without(axis));
}

Value flip(Value x, int axis) {
  if (x.shape()[axis] < 2) return x;
  return ir::apply(Slice{Shape::filled(x.rank(), 0).with(axis, x.shape()[axis] - 1),
                         Shape::filled(x.rank(), 1).with(axis, -1), x.shape()},
                   {x});
}

Value repeat(Value x, int axis, std::int64_t count) { return repeated(x, axis, axis + 1, count); }
Value tile(Value x, int axis, std::int64_t count) { return repeated(x, axis, axis, count); }

Value diagonal(Value x, std::int64_t offset) {
  const Shape batch = x.shape().axes(0, x.rank() - 2);
  const Shape matrix = x.shape().axes(x.rank() - 2, x.rank());
  return ir::apply(diagonal_slice(batch, matrix, offset),
                   {reshape(x, batch.followed_by({matrix.size()}))});
}

Value diagonal_matrix(Value x, std::int64_t offset) {
  constexpr std::int64_t kMaxOffset = std::int64_t{1} << 32;
  if (offset < -kMaxOffset || offset > kMaxOffset) fail("diagonal {} is too far out", offset);
  const Shape batch = x.shape().axes(0, x.rank() - 1);
  const Shape matrix = Shape::filled(2, x.shape().back() + std::abs(offset));
  const Slice place = diagonal_slice(batch, matrix, offset);
  const Value zeros = constant(x.graph(), {x.dtype(), batch.followed_by({matrix.size()})}, 0);
  return reshape(ir::apply(SliceUpdate{place.begin, place.step}, {zeros, x}),
                 batch.followed_by(matrix));
}

Value diagonal_offsets(Graph& graph, std::int64_t rows, std::int64_t columns) {
  return iota(graph, columns) - with_axis(iota(graph, rows), 1);
}

Value pad(Value x, const Shape& before, const Shape& after, double value) {
  Shape shape = x.shape();
  constexpr std::int64_t kMaxPadding = std::int64_t{1} << 40;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::min(before[axis], after[axis]) < 0 ||
        std::max(before[axis], after[axis]) > kMaxPadding) {
      fail("padding of {} and {} is out of range", before, after);
    }
    shape[axis] += before[axis] + after[axis];
  }
  if (shape == x.shape()) return x;
  return ir::apply(SliceUpdate{before, Shape::filled(x.rank(), 1)},
                   {constant(x.graph(), {x.dtype(), shape}, value), x});
}

Value gather(Value data, Value indices, int axis) {
  const Shape shape = broadcast_shapes(data.shape().with(axis, 1), indices.shape());
  return ir::apply(Gather{axis}, {broadcast_to(data, shape.with(axis, data.shape()[axis])),
                                  broadcast_to(cast(indices, DType::kInt64), shape)});
}

Value take(Value data, Value indices, int axis) {
  const Shape& shape = data.shape();
  return reshape(gather(data, along_axis(indices, axis, data.rank()), axis),
                 shape.axes(0, axis)
                     .followed_by(indices.shape())
                     .followed_by(shape.axes(axis + 1, shape.rank())));
}

Value scatter_add(Value base, Value indices, Value updates, int axis) {
  return ir::apply(ScatterAdd{axis},
                   {base, broadcast_to(cast(indices, DType::kInt64), updates.shape()), updates});
}

Value scatter_set(Value base, Value indices, Value updates, int axis) {
  return ir::apply(ScatterSet{axis},
                   {base, broadcast_to(cast(indices, DType::kInt64), updates.shape()), updates});
}

Value add_rows(Value base, Value indices, Value rows) {
  return scatter_add(base, along_axis(indices, 0, base.rank()),
                     reshape(rows, base.shape().with(0, indices.shape().size())), 0);
}

Value sort_order(Value x, int axis, bool descending) {
  return ir::apply(Sort{axis, descending, x.shape()[axis]}, {x});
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
  return cast(sum(as_real(x), std::move(axes)) / count, x.dtype());
}

Value total(Value x) { return reshape(sum(x, all_axes(x.rank())), {}); }

Value running_sum(Value x, int axis) { return ir::apply(Scan{axis}, {x}); }
Value argmax(Value x, int axis) { return ir::apply(ArgReduce{Reduction::kMax, axis}, {x}); }

Value all(Value x) { return equal(total(cast(equal(x, 0), DType::kFloat32)), 0); }

Value matmul(Value a, Value b) { return ir::apply(MatMul{}, {a, b}); }

Value layer_matmul(Value a, Value b) {
  return ir::apply(MatMul{.allows_tf32 = a.graph().allows_tf32_matmul}, {a, b});
}
Value softmax(Value x, int axis) { return ir::apply(Softmax{axis, false}, {x}); }
Value log_softmax(Value x, int axis) { return ir::apply(Softmax{axis, true}, {x}); }

Values host(std::string name, const Values& inputs, std::vector<Type> results,
            HostFunction function) {
  return inputs.at(0).graph().add_node(
      Host{std::move(name), std::move(results), std::move(function)}, inputs);
}

Value provided(Value condition, Value x, const std::string& message, ErrorKind kind) {
  const auto check = [=](HostArrays in, HostArrays out) {
    if (std::ranges::count(in[0].elements<std::uint8_t>(), 0) > 0) throw Error(message, kind);
    if (const std::size_t size = out[0].type->size_bytes())
      std::memcpy(out[0].data, in[1].data, size);
  };
  const Value copy = host("check " + message, {condition, stop_gradient(x)}, {x.type()}, check)[0];
  return with_gradient(copy, {x}, [](const Values&, Value, Value grad) { return Values{grad}; });
}

Value table(Graph& graph, const std::vector<double>& numbers, DType dtype) {
  Host filled = {
      "table", {{DType::kFloat64, {std::ssize(numbers)}}}, [=](HostArrays /*in*/, HostArrays out) {
        std::ranges::copy(numbers, out[0].elements<double>().begin());
      }};
  for (const double number : numbers) filled.name += text(" {}", number);
  return cast(graph.add(std::move(filled), {}), dtype);
}

}  // namespace emmex::ir
