#pragma once

// The functions that operators and gradient rules compute with; ir/math.h has the elementwise
// ones. Each adds to the graph of its operands. Axes are never negative here.

#include "ir/primitives.h"

namespace emmex::ir {

Axes all_axes(int rank);
/// The axes from `first` up to `last`, exclusive.
Axes axis_range(int first, int last);
/// The axes of that rank that `axes` lacks.
Axes other_axes(int rank, const Axes& axes);
Axes inverse_of(const Axes& permutation);
Shape permuted(const Shape& shape, const Axes& axes);
/// The shape with extent 1 on the axes.
Shape reduced(const Shape& shape, const Axes& axes);
/// The shape that NumPy's rules give; throws if there is none.
Shape broadcast_shapes(const Shape& a, const Shape& b);

/// Any primitive, in the graph of its first input.
Value apply(Primitive primitive, Values inputs);

Value constant(Graph& graph, Type type, double value);
Value full_like(Value x, double value);
Value zeros_like(Value x);
/// The positions along one axis of `shape`, with extent 1 on the other axes.
Value positions(Graph& graph, const Shape& shape, int axis, DType dtype);

Value cast(Value x, DType dtype);
/// float32 for a 16-bit float, else unchanged: for arithmetic that needs the precision.
Value widened(Value x);
Value stop_gradient(Value x);
/// `result`, with its gradient sent to `operands` by `rule` instead of through its own steps.
Value with_gradient(Value result, const Values& operands, GradientRule rule);
/// The same for an output layer, whose rule applies whether or not a gradient arrives.
Value starting_gradient(Value result, const Values& operands, GradientRule rule);

Value reshape(Value x, const Shape& shape);
/// Adds leading axes as needed.
Value broadcast_to(Value x, const Shape& shape);
/// Sums over the axes on which `shape`, of the same rank, has extent 1.
Value sum_to(Value x, const Shape& shape);
/// A vector, shaped to broadcast along one axis of an array of that rank.
Value along_axis(Value vector, int axis, int rank);
Value transpose(Value x, const Axes& axes);
Value swap_last_axes(Value x);
Value move_axis(Value x, int from, int to);
Value slice_axis(Value x, int axis, std::int64_t begin, std::int64_t end);
Value concatenate(const Values& parts, int axis);
/// The indices broadcast with the data along the other axes.
Value gather(Value data, Value indices, int axis);

// Reductions leave their axes with extent 1.
Value reduce(Reduction op, Value x, Axes axes);
Value sum(Value x, Axes axes);
Value mean(Value x, Axes axes);

Value matmul(Value a, Value b);
Value softmax(Value x, int axis);
Value log_softmax(Value x, int axis);

}  // namespace emmex::ir
