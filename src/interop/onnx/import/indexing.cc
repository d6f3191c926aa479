// Gathers, scatters and sorts.

#include <algorithm>

#include "interop/onnx/import/step.h"

namespace emmex::onnx {
namespace {

Value gather_slices(Step& s) {
  const int axis = s.axis(s[0], 0);
  return take(s[0], checked_indices(s[1], s[0].shape()[axis]), axis);
}

// The indices may cover less than the data along the other axes.
ir::Slice covered_part(Value data, Value indices, int axis) {
  ops::check_rank(indices, data.rank(), "indices");
  return {Shape::filled(data.rank(), 0), Shape::filled(data.rank(), 1),
          indices.shape().with(axis, data.shape()[axis])};
}

Value gather_elements(Step& s) {
  const int axis = s.axis(s[0], 0);
  const ir::Slice part = covered_part(s[0], s[1], axis);
  return gather(part.shape == s[0].shape() ? s[0] : ir::apply(part, {s[0]}),
                checked_indices(s[1], s[0].shape()[axis]), axis);
}

// For the reductions that no primitive has. The arrays are vectors of float64, but the places.
Value scatter_on_host(Value base, Value places, Value updates, int reduction) {
  const auto kernel = [=](ir::HostArrays in, ir::HostArrays out) {
    const std::span<double> result = out[0].elements<double>();
    std::ranges::copy(in[0].elements<double>(), result.begin());
    for (std::size_t i = 0; const std::int64_t place : in[1].elements<std::int64_t>()) {
      const double update = in[2].elements<double>()[i++];
      double& element = result[place];
      if (reduction == 2) element *= update;
      if (reduction == 3) element = std::max(element, update);
      if (reduction == 4) element = std::min(element, update);
    }
  };
  return ir::host(text("scatter {}", reduction), {base, places, updates}, {base.type()}, kernel)[0];
}

Value scattered(Step& s, Value base, Value indices, Value updates, int axis) {
  const int reduction = s.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (reduction < 2)
    return (reduction == 0 ? ir::scatter_set : ir::scatter_add)(base, indices, updates, axis);
  if (!is_floating(base.dtype()) && size_of(base.dtype()) == 8)
    unsupported("this reduction of 64-bit integers");
  const Value places = gather(reshape(iota(s.graph(), base.shape().size()), base.shape()),
                              broadcast_to(indices, updates.shape()), axis);
  if (places.shape() != updates.shape())
    fail("updates {} don't fit data {}", updates.shape(), base.shape());
  const Value result = scatter_on_host(flat(cast(base, DType::kFloat64)), flat(places),
                                       flat(cast(updates, DType::kFloat64)), reduction);
  return reshape(cast(result, base.dtype()), base.shape());
}

Value scatter_elements(Step& s) {
  const Value data = s[0];
  const int axis = s.axis(data, 0);
  const ir::Slice part = covered_part(data, s[1], axis);
  const Value indices = checked_indices(s[1], data.shape()[axis]);
  if (part.shape == data.shape()) return scattered(s, data, indices, s[2], axis);
  return ir::apply(ir::SliceUpdate{part.begin, part.step},
                   {data, scattered(s, ir::apply(part, {data}), indices, s[2], axis)});
}

// The data as (batch, rows, columns), and for each tuple of indices its row, as (batch, tuples, 1).
struct Rows {
  Value data;
  Value indices;
  /// The tuples' axes, and then those of a row.
  Shape picked;
};

Rows rows_of(Value data, Value tuples, std::int64_t batch_rank) {
  const Shape& shape = data.shape();
  const int last = tuples.rank() - 1;
  if (batch_rank < 0 || last < batch_rank || tuples.shape().back() > data.rank() - batch_rank)
    fail("indices {} don't fit data {}", tuples.shape(), shape);
  const auto first = static_cast<int>(batch_rank);
  const int end = first + static_cast<int>(tuples.shape().back());
  const Shape outer = tuples.shape().without(last);
  Value row = ir::constant(data.graph(), {DType::kInt64, outer}, 0);
  for (int axis = first; axis < end; ++axis)
    row = row * static_cast<double>(shape[axis]) +
          checked_indices(index_axis(tuples, last, axis - first), shape[axis]);
  const Shape inner = shape.axes(end, data.rank());
  return {reshape(data, {shape.axes(0, first).size(), shape.axes(first, end).size(), inner.size()}),
          reshape(row, {outer.axes(0, first).size(), outer.axes(first, last).size(), 1}),
          outer.followed_by(inner)};
}

Value gather_nd(Step& s) {
  const Rows rows = rows_of(s[0], s[1], s.integer("batch_dims", 0));
  return reshape(gather(rows.data, rows.indices, 1), rows.picked);
}

Value scatter_nd(Step& s) {
  const Rows rows = rows_of(s[0], s[1], 0);
  const Value updates = reshape(s[2], rows.indices.shape().with(2, rows.data.shape()[2]));
  return reshape(scattered(s, rows.data, rows.indices, updates, 1), s[0].shape());
}

Values top_k(Step& s) {
  const int axis = s.axis(s[0], -1);
  s.pass_over("sorted");
  const std::int64_t count = s.has("k") ? s.integer("k") : s.known_integer(s[1]);
  const Value order = ir::apply(ir::Sort{axis, s.flag("largest", true), count}, {s[0]});
  return {gather(s[0], order, axis), order};
}

Value triangle(Step& s) {
  const Value x = s[0];
  const int rows = checked_axis(-2, x.shape());
  const Value offsets = diagonal_offsets(s.graph(), x.shape()[rows], x.shape().back());
  const Value limit = s.optional(1) ? as_scalar(s[1]) : s.scalar(0, DType::kInt64);
  return where(s.flag("upper", true) ? offsets >= limit : offsets <= limit, x, 0);
}

Value reverse_sequence(Step& s) {
  const Value x = s[0];
  const int time = checked_axis(s.integer("time_axis", 0), x.shape());
  const Value lengths = along_axis(cast(s[1], DType::kInt64),
                                   checked_axis(s.integer("batch_axis", 1), x.shape()), x.rank());
  const Value steps = positions(s.graph(), x.shape(), time, DType::kInt64);
  return gather(x, where(steps < lengths, lengths - 1 - steps, steps), time);
}

Value tensor_scatter(Step& s) {
  const Value cache = s[0];
  const Value update = s.with_rank(1, cache.rank());
  const int axis = s.axis(cache, -2);
  Value places = positions(s.graph(), update.shape(), axis, DType::kInt64);
  if (s.optional(2)) places = places + along_axis(s[2], 0, cache.rank());
  if (s.choice("mode", {"linear", "circular"}) == 1)
    places = modulo(places, static_cast<double>(cache.shape()[axis]));
  return scatter_set(cache, checked_indices(places, cache.shape()[axis]), update, axis);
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
