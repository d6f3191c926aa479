#include "ir/build.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/collections.h"
#include "base/error.h"
#include "base/shape_env.h"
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
Value repeated(Value x, int axis, int new_axis, const Dim& count) {
  if (count == 1) return x;
  const Shape& shape = x.shape();
  const Value copies = broadcast_to(with_axis(x, new_axis), shape.with_inserted(new_axis, count));
  return reshape(copies, shape.with(axis, Shape{shape.dim(axis), count}.count()));
}

// Of matrices whose two axes are merged.
Slice diagonal_slice(const Shape& batch, const Shape& matrix, std::int64_t offset) {
  matrix.count();  // Throws if the position below could overflow.
  const Dim row = clamp(-Dim(std::max(offset, -INT64_MAX)), 0, matrix.dim(0));
  const Dim column = clamp(offset, 0, matrix.dim(1));
  return {Shape::filled(batch.rank(), 0).followed_by({(row * matrix.dim(1)) + column}),
          Shape::filled(batch.rank(), 1).followed_by({matrix.dim(1) + 1}),
          batch.followed_by({min(matrix.dim(0) - row, matrix.dim(1) - column)})};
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
  for (const int axis : axes) result.push_back(shape.dim(axis));
  return result;
}

Dim count_along(const Shape& shape, const Axes& axes) { return permuted(shape, axes).count(); }

Shape reduced(const Shape& shape, const Axes& axes) {
  Shape result = shape;
  for (const int axis : axes) result.set(axis, 1);
  return result;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = with_rank(a, b.rank());
  const Shape other = with_rank(b, a.rank());
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (surely_equal(other.dim(axis), 1)) continue;
    const CheckingShapes checking;
    if (result.dim(axis).hint() == 1 && result.dim(axis) == 1) {
      result.set(axis, other.dim(axis));
    } else if (other.dim(axis) != (other.dim(axis).hint() == 1 ? 1 : result.dim(axis))) {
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

Value size_value(Graph& graph, const Dim& size, DType dtype) {
  return size.is_symbolic() ? graph.add(Size{dtype, size}, {})
                            : constant(graph, {dtype, {}}, static_cast<double>(size.hint()));
}

Value iota(Graph& graph, const Dim& size, DType dtype) { return graph.add(Iota{dtype, size}, {}); }

Value positions(Graph& graph, const Shape& shape, int axis, DType dtype) {
  return along_axis(iota(graph, shape.dim(axis), dtype), axis, shape.rank());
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
  return surely_equal(x.shape(), shape) ? x : ir::apply(Reshape{shape}, {x});
}

Value flat(Value x) { return reshape(x, {x.shape().count()}); }
Value with_axis(Value x, int axis) { return reshape(x, x.shape().with_inserted(axis, 1)); }

Value broadcast_to(Value x, const Shape& shape) {
  if (surely_equal(x.shape(), shape)) return x;
  x = reshape(x, with_rank(x.shape(), shape.rank()));
  return surely_equal(x.shape(), shape) ? x : ir::apply(Broadcast{shape}, {x});
}

Value sum_to(Value x, const Shape& shape) {
  Axes axes;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (surely_equal(shape.dim(axis), 1)) axes.push_back(axis);
  }
  return sum(x, axes);
}

Value along_axis(Value vector, int axis, int rank) {
  return reshape(vector, Shape::filled(rank, 1).with(axis, vector.shape().count()));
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

Value slice_axis(Value x, int axis, const Dim& begin, const Dim& end) {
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

Value index_axis(Value x, int axis, const Dim& position) {
  return reshape(slice_axis(x, axis, position, position + 1), x.shape().without(axis));
}

Value flip(Value x, int axis) {
  if (!x.dim(axis).is_symbolic() && x.dim(axis) < 2) return x;
  return ir::apply(Slice{Shape::filled(x.rank(), 0).with(axis, x.dim(axis) - 1),
                         Shape::filled(x.rank(), 1).with(axis, -1), x.shape()},
                   {x});
}

Value repeat(Value x, int axis, const Dim& count) { return repeated(x, axis, axis + 1, count); }
Value tile(Value x, int axis, const Dim& count) { return repeated(x, axis, axis, count); }

Value diagonal(Value x, std::int64_t offset) {
  const Shape batch = x.shape().axes(0, x.rank() - 2);
  const Shape matrix = x.shape().axes(x.rank() - 2, x.rank());
  return ir::apply(diagonal_slice(batch, matrix, offset),
                   {reshape(x, batch.followed_by({matrix.count()}))});
}

Value diagonal_matrix(Value x, std::int64_t offset) {
  constexpr std::int64_t kMaxOffset = std::int64_t{1} << 32;
  if (offset < -kMaxOffset || offset > kMaxOffset) fail("diagonal {} is too far out", offset);
  const Shape batch = x.shape().axes(0, x.rank() - 1);
  const Shape matrix = shape_of(Dims(2, x.dim(-1) + std::abs(offset)));
  const Slice place = diagonal_slice(batch, matrix, offset);
  const Value zeros = constant(x.graph(), {x.dtype(), batch.followed_by({matrix.count()})}, 0);
  return reshape(ir::apply(SliceUpdate{place.begin, place.step}, {zeros, x}),
                 batch.followed_by(matrix));
}

Value eye(Graph& graph, const Type& type, std::int64_t offset) {
  const Slice place = diagonal_slice({}, type.shape, offset);
  const Value zeros = constant(graph, {type.dtype, {type.shape.count()}}, 0);
  return reshape(ir::apply(SliceUpdate{place.begin, place.step},
                           {zeros, constant(graph, {type.dtype, place.shape}, 1)}),
                 type.shape);
}

Value diagonal_offsets(Graph& graph, const Dim& rows, const Dim& columns) {
  return iota(graph, columns) - with_axis(iota(graph, rows), 1);
}

Value pad(Value x, const Shape& before, const Shape& after, double value) {
  Shape shape = x.shape();
  constexpr std::int64_t kMaxPadding = std::int64_t{1} << 40;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const CheckingShapes checking;
    if (before.dim(axis) < 0 || after.dim(axis) < 0 || before.dim(axis) > kMaxPadding ||
        after.dim(axis) > kMaxPadding) {
      fail("padding of {} and {} is out of range", before, after);
    }
    shape.set(axis, shape.dim(axis) + before.dim(axis) + after.dim(axis));
  }
  if (surely_equal(shape, x.shape())) return x;
  return ir::apply(SliceUpdate{before, Shape::filled(x.rank(), 1)},
                   {constant(x.graph(), {x.dtype(), shape}, value), x});
}

Value gather(Value data, Value indices, int axis) {
  const Shape shape = broadcast_shapes(data.shape().with(axis, 1), indices.shape());
  return ir::apply(Gather{axis}, {broadcast_to(data, shape.with(axis, data.dim(axis))),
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
                     reshape(rows, base.shape().with(0, indices.shape().count())), 0);
}

Value sort_order(Value x, int axis, bool descending) {
  return ir::apply(Sort{axis, descending, x.dim(axis)}, {x});
}

Value reduce(Reduction op, Value x, Axes axes) {
  // One spelling for each reduction lets the passes see that two are over the same axes.
  std::ranges::sort(axes);
  std::erase_if(axes, [&](int axis) { return axis < x.rank() && surely_equal(x.dim(axis), 1); });
  return axes.empty() ? x : ir::apply(Reduce{op, std::move(axes)}, {x});
}

Value sum(Value x, Axes axes) { return reduce(Reduction::kSum, x, std::move(axes)); }

Value mean(Value x, Axes axes) {
  const Dim count = count_along(x.shape(), axes);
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

Value provided(Value condition, Value x, const std::string& message, ErrorKind kind,
               const std::optional<Dim>& size) {
  if (size && !size->is_symbolic()) return provided(condition, x, message + to_string(*size), kind);
  Values operands = {condition, stop_gradient(x)};
  if (size) operands.push_back(size_value(x.graph(), *size, DType::kInt64));
  const auto check = [=](HostArrays in, HostArrays out) {
    if (in[0].type->size_bytes() > 0 &&
        std::memchr(in[0].data, 0, in[0].type->size_bytes()) != nullptr)
      throw Error(
          in.size() > 2 ? text("{}{}", message, in[2].elements<std::int64_t>()[0]) : message, kind);
    if (const std::size_t size_bytes = out[0].type->size_bytes())
      std::memcpy(out[0].data, in[1].data, size_bytes);
  };
  const Value copy = host("check " + message, operands, {x.type()}, check)[0];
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

Value table(Graph& graph, std::string name, const Dims& sizes, const Dim& count, DType dtype,
            const TableFunction& function) {
  if (std::ranges::none_of(sizes, &Dim::is_symbolic))
    return table(graph, function(map_to_vector(sizes, &Dim::hint)), dtype);
  const auto fill = [=](HostArrays in, HostArrays out) {
    const std::vector<double> numbers = function(in[0].elements<std::int64_t>());
    expect(std::ssize(numbers) == out[0].shape().size(), "a table has its size");
    std::ranges::copy(numbers, out[0].elements<double>().begin());
  };
  return cast(host(std::move(name), {size_vector(graph, shape_of(sizes))},
                   {{DType::kFloat64, {count}}}, fill)[0],
              dtype);
}

Value size_vector(Graph& graph, const Shape& sizes) {
  if (!sizes.is_symbolic()) return table(graph, {sizes.begin(), sizes.end()}, DType::kInt64);
  return stack(
      map_to_vector(dims_of(sizes),
                    [&](const Dim& size) { return size_value(graph, size, DType::kInt64); }),
      0);
}

}  // namespace emmex::ir
