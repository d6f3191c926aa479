#pragma once

// The functions that operators and gradient rules compute with; ir/math.h has the elementwise
// ones. Each adds to the graph of its operands. Axes are never negative here.

#include "emmex/error.h"
#include "ir/primitives.h"

namespace emmex::ir {

Axes all_axes(int rank);
/// The axes from `first` up to `last`, exclusive.
Axes axis_range(int first, int last);
/// The axes of that rank that `axes` lacks.
Axes other_axes(int rank, const Axes& axes);
Axes inverse_of(const Axes& permutation);
Shape permuted(const Shape& shape, const Axes& axes);
/// The number of elements along those axes.
Dim count_along(const Shape& shape, const Axes& axes);
/// The shape with size 1 on the axes.
Shape reduced(const Shape& shape, const Axes& axes);
/// The shape that NumPy's rules give; throws if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// Any primitive, in the graph of its first input.
Value apply(Primitive primitive, Values inputs);

Value constant(Graph& graph, Type type, double value);
Value full_like(Value x, double value);
Value zeros_like(Value x);
/// A dimension as a number of rank 0.
Value size_value(Graph& graph, const Dim& size, DType dtype);
Value iota(Graph& graph, const Dim& size, DType dtype = DType::kInt64);
/// The positions along one axis of `shape`, with size 1 on the other axes.
Value positions(Graph& graph, const Shape& shape, int axis, DType dtype);

Value cast(Value x, DType dtype);
/// float32 for a 16-bit float, else unchanged: for arithmetic that needs the precision.
Value widened(Value x);
/// Like widened(), but float64 for an integer.
Value as_real(Value x);
Value stop_gradient(Value x);
/// `result`, with its gradient sent to `operands` by `rule` instead of through its own steps.
Value with_gradient(Value result, const Values& operands, GradientRule rule);
/// Like with_gradient(), for an output layer, whose rule applies whether or not a gradient arrives.
Value starting_gradient(Value result, const Values& operands, GradientRule rule);

Value reshape(Value x, const Shape& shape);
/// Flattened to a vector.
Value flat(Value x);
/// With a new axis of size 1.
Value with_axis(Value x, int axis);
/// Adds leading axes as needed.
Value broadcast_to(Value x, const Shape& shape);
/// Sums over the axes on which `shape`, of the same rank, has size 1.
Value sum_to(Value x, const Shape& shape);
/// A vector, shaped to broadcast along one axis of an array of that rank.
Value along_axis(Value vector, int axis, int rank);
Value transpose(Value x, const Axes& axes);
Value swap_last_axes(Value x);
Value move_axis(Value x, int from, int to);
Value slice_axis(Value x, int axis, const Dim& begin, const Dim& end);
/// One position of an axis, without that axis.
Value index_axis(Value x, int axis, const Dim& position);
Value flip(Value x, int axis);
/// That many copies of each element, side by side along the axis.
Value repeat(Value x, int axis, const Dim& count);
/// That many copies of the whole axis.
Value tile(Value x, int axis, const Dim& count);
/// Without its first `offset` columns, or rows if negative, the diagonal of the last two axes.
Value diagonal(Value x, std::int64_t offset = 0);
/// Square matrices of zeros that have the last axis as such a diagonal.
Value diagonal_matrix(Value x, std::int64_t offset = 0);
/// A matrix of zeros with ones on such a diagonal.
Value eye(Graph& graph, const Type& type, std::int64_t offset = 0);
/// The column minus the row of each element of a matrix, as int64.
Value diagonal_offsets(Graph& graph, const Dim& rows, const Dim& columns);
/// With that many copies of a number before and after each axis.
Value pad(Value x, const Shape& before, const Shape& after, double value = 0);
Value concatenate(const Values& parts, int axis);
/// Joins values of one shape along a new axis.
Value stack(const Values& parts, int axis);
/// The indices broadcast with the data along the other axes.
Value gather(Value data, Value indices, int axis);
/// Whole slices, one for each index; the indices' axes take the place of `axis`.
Value take(Value data, Value indices, int axis);
// The indices broadcast to the updates.
Value scatter_add(Value base, Value indices, Value updates, int axis);
Value scatter_set(Value base, Value indices, Value updates, int axis);
/// The transpose of `take` along the first axis.
Value add_rows(Value base, Value indices, Value rows);
/// The positions that sort an axis.
Value sort_order(Value x, int axis, bool descending = false);

// Reductions leave their axes with size 1.
Value reduce(Reduction op, Value x, Axes axes);
Value sum(Value x, Axes axes);
Value mean(Value x, Axes axes);
/// The whole array's sum, of rank 0.
Value total(Value x);
Value running_sum(Value x, int axis);
Value argmax(Value x, int axis);
/// Whether no element is zero, as a bool of rank 0.
Value all(Value x);

Value matmul(Value a, Value b);
/// matmul() for a layer that MXNet computes in TF32 on a GPU.
Value layer_matmul(Value a, Value b);
Value softmax(Value x, int axis);
Value log_softmax(Value x, int axis);

/// The results of a host kernel.
Values host(std::string name, const Values& inputs, std::vector<Type> results,
            HostFunction function);
/// A copy of `x`, whose computation fails unless the condition holds everywhere. The message ends
/// in the size, if there is one.
Value provided(Value condition, Value x, const std::string& message,
               ErrorKind kind = ErrorKind::kGeneral, const std::optional<Dim>& size = {});
/// An array of given numbers.
Value table(Graph& graph, const std::vector<double>& numbers, DType dtype);
using TableFunction = std::function<std::vector<double>(std::span<const std::int64_t> sizes)>;
/// A table of `count` numbers that follow from some dimensions. If those are symbolic it is
/// computed at each run, and equal names must mean equal functions.
Value table(Graph& graph, std::string name, const Dims& sizes, const Dim& count, DType dtype,
            const TableFunction& function);
/// A vector of dimensions, as int64.
Value size_vector(Graph& graph, const Shape& sizes);

}  // namespace emmex::ir
