// Gathers, scatters and sorts.

#include <algorithm>

#include "interop/onnx/import/node_call.h"

namespace emmex::onnx {
namespace {

Value gather_slices(NodeCall& s) {
  const int axis = s.axis(s[0], 0);
  return take(s[0], s.checked_indices(s[1], s[0].dim(axis)), axis);
}

nn::Scatter scatter_of(NodeCall& s) {
  return static_cast<nn::Scatter>(s.choice("reduction", {"none", "add", "mul", "max", "min"}));
}

Value gather_elements(NodeCall& s) {
  const int axis = s.axis(s[0], 0);
  return nn::gather_elements(s[0], s.checked_indices(s[1], s[0].dim(axis)), axis);
}

Value scatter_elements(NodeCall& s) {
  const int axis = s.axis(s[0], 0);
  return nn::scatter_elements(s[0], s.checked_indices(s[1], s[0].dim(axis)), s[2], axis,
                              scatter_of(s));
}

// The last axis of input 1 holds tuples, and its first `batch_rank` axes are those of the data.
Values indices_of(NodeCall& s, std::int64_t batch_rank) {
  const Shape& shape = s[0].shape();
  const int last = s[1].rank() - 1;
  if (batch_rank < 0 || batch_rank > std::min(last, shape.rank()))
    fail("indices {} don't fit data {}", s[1].shape(), shape);
  const auto first = static_cast<int>(batch_rank);
  Values indices = nn::checked_tuples(s[1], last, shape.axes(first, shape.rank()));
  const Shape outer = shape.axes(0, first).followed_by(Shape::filled(last - first, 1));
  for (int axis = first; axis-- > 0;)
    indices.insert(indices.begin(), positions(s.graph(), outer, axis, DType::kInt64));
  return indices;
}

Value gather_nd(NodeCall& s) { return nn::index(s[0], indices_of(s, s.integer("batch_dims", 0))); }
Value scatter_nd(NodeCall& s) { return nn::index_put(s[0], indices_of(s, 0), s[2], scatter_of(s)); }

Values top_k(NodeCall& s) {
  const int axis = s.axis(s[0], -1);
  s.pass_over("sorted");
  const Dim count = s.has("k") ? s.integer("k") : s.known_integer(s[1]);
  const Value order = ir::apply(ir::Sort{axis, s.flag("largest", true), count}, {s[0]});
  return {gather(s[0], order, axis), order};
}

Value triangle(NodeCall& s) {
  const Value x = s[0];
  const int rows = checked_axis(-2, x.shape());
  const Value offsets = diagonal_offsets(s.graph(), x.dim(rows), x.dim(-1));
  const Value limit = s.optional(1) ? as_scalar(s[1]) : s.scalar(0, DType::kInt64);
  return where(s.flag("upper", true) ? offsets >= limit : offsets <= limit, x, 0);
}

Value reverse_sequence(NodeCall& s) {
  const Value x = s[0];
  const int time = checked_axis(s.integer("time_axis", 0), x.shape());
  const Value lengths = along_axis(cast(s[1], DType::kInt64),
                                   checked_axis(s.integer("batch_axis", 1), x.shape()), x.rank());
  const Value steps = positions(s.graph(), x.shape(), time, DType::kInt64);
  return gather(x, where(steps < lengths, lengths - 1 - steps, steps), time);
}

Value tensor_scatter(NodeCall& s) {
  const Value cache = s[0];
  const Value update = s.with_rank(1, cache.rank());
  const int axis = s.axis(cache, -2);
  Value places = positions(s.graph(), update.shape(), axis, DType::kInt64);
  if (s.optional(2)) places = places + along_axis(s[2], 0, cache.rank());
  if (s.choice("mode", {"linear", "circular"}) == 1) places = modulo(places, cache.dim(axis));
  return scatter_set(cache, s.checked_indices(places, cache.dim(axis)), update, axis);
}

}  // namespace

void add_indexing(Lowerings& table) {
  table.insert({{"Gather", gather_slices},
                {"GatherElements", gather_elements},
                {"GatherND", gather_nd},
                {"ReverseSequence", reverse_sequence},
                {"Scatter", scatter_elements},
                {"ScatterElements", scatter_elements},
                {"ScatterND", scatter_nd},
                {"TensorScatter", tensor_scatter},
                {"TopK", top_k},
                {"Trilu", triangle}});
}

}  // namespace emmex::onnx
