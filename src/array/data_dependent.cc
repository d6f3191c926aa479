// Operators whose results have a shape that depends on the data. Each waits for the array that
// decides it, and leaves the rest to ordinary operators.

#include <algorithm>
#include <numeric>

#include "array/distinct.h"
#include "array/elements.h"
#include "array/families.h"
#include "array/nonzero.h"
#include "array/sparse/rows.h"
#include "base/system.h"
#include "emmex/ops/elementwise.h"
#include "emmex/ops/layout.h"
#include "emmex/ops/numpy_layout.h"
#include "emmex/ops/numpy_selection.h"
#include "emmex/ops/selection.h"
#include "ops/registry.h"

namespace emmex::ops {
namespace {

namespace np = op::np;
using sparse::array_of;
using sparse::Positions;

NDArray flat_view(const NDArray& x) { return x.view({x.size()}); }

// Rows on the host need no Plan, which each new number of them would compile.
NDArray slices_at(const NDArray& x, int axis, const sparse::SharedPositions& positions) {
  if (axis == 0 && x.context().type != DeviceType::kGpu) return sparse::gather_rows(x, positions);
  return op::take(x, array_of(*positions, x.context()), {.axis = axis});
}

// The transpose of slices_at, for distinct positions.
NDArray spread_slices(const NDArray& slices, int axis, const Positions& positions,
                      const Shape& shape) {
  if (axis == 0 && slices.context().type != DeviceType::kGpu) {
    Positions places(shape[0], sparse::kAbsent);
    for (std::int64_t place = 0; const std::int64_t row : positions) places[row] = place++;
    return sparse::gather_rows(slices, std::move(places));
  }
  const NDArray indices = array_of(positions, slices.context()).view({1, std::ssize(positions)});
  const NDArray rows = op::scatter_nd(np::moveaxis(slices, {{axis}, {0}}), indices,
                                      {shape.without(axis).with_inserted(0, shape[axis])});
  return np::moveaxis(rows, {{0}, {axis}});
}

// The slices at distinct positions, with the gradient of the first input.
OpaqueResult selection(const OpaqueInputs& in, const NDArray& x, int axis,
                       const sparse::SharedPositions& positions) {
  const auto backward = [=, shape = x.shape(), whole = in.arrays[0].shape(),
                         count = in.arrays.size()](const std::vector<NDArray>& arriving,
                                                   bool /*training*/) {
    std::vector<NDArray> leaving(count);
    if (!positions->empty() && !arriving[0].is_none())
      leaving[0] = spread_slices(arriving[0], axis, *positions, shape).view(whole);
    return leaving;
  };
  return {{slices_at(x.to(in.context), axis, positions)}, backward};
}

void infer_boolean_mask(const op::BooleanMask& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const int axis = checked_axis(p.axis, s[0]);
  s.unify(1, {s[0][axis]});
  s.unify(s.output(), s[0].with(axis, kUnknownDimension));
}

OpaqueResult run_boolean_mask(const op::BooleanMask& p, OpaqueInputs& in) {
  return selection(in, in.arrays[0], checked_axis(p.axis, in.arrays[0].shape()),
                   nonzero_positions(in.arrays[1]));
}

OpaqueResult run_nonzero(OpaqueInputs& in) {
  const Shape shape = at_least_vector(in.arrays[0].shape());
  const Positions found = nonzero_positions(in.arrays[0]);
  const Positions sizes(shape.begin(), shape.end());
  // Only a step out of a line of the last axis takes divisions.
  const auto unravel = [&](std::span<std::int64_t> indices) {
    const std::size_t last = sizes.size() - 1;
    Positions line(last);
    std::int64_t line_start = 0;
    std::int64_t* next = indices.data();
    for (const std::int64_t position : found) {
      if (position - line_start >= sizes[last]) {
        std::int64_t rest = position / sizes[last];
        line_start = rest * sizes[last];
        for (std::size_t axis = last; axis-- > 0; rest /= sizes[axis])
          line[axis] = rest % sizes[axis];
      }
      for (const std::int64_t index : line) *next++ = index;
      *next++ = position - line_start;
    }
  };
  return {{written_array<std::int64_t>({std::ssize(found), shape.rank()}, in.context, unravel)}};
}

Outputs unique_outputs(const np::Unique& p) {
  const int count =
      1 + (p.return_index ? 1 : 0) + (p.return_inverse ? 1 : 0) + (p.return_counts ? 1 : 0);
  return count == 1 ? Outputs(1) : numbered_outputs(count);
}

void unique_types(Types& t) {
  t.equate({0, t.output()});
  for (int port = t.output(1); port < t.port_count(); ++port) t.unify(port, DType::kInt64);
}

OpaqueResult run_unique(const np::Unique& p, OpaqueInputs& in) {
  const NDArray x = p.axis ? in.arrays[0] : flat_view(in.arrays[0]);
  const int axis = checked_axis(p.axis.value_or(0), x.shape());
  const DistinctRows groups =
      distinct_rows(axis == 0 ? x : np::moveaxis(x, {{axis}, {0}}), p.return_inverse);
  OpaqueResult result = {{slices_at(x.to(in.context), axis, groups.first)}};
  if (p.return_index) result.outputs.push_back(array_of(groups.first, in.context));
  if (p.return_inverse) result.outputs.push_back(array_of(groups.group_of_row, in.context));
  if (p.return_counts) result.outputs.push_back(array_of(groups.sizes, in.context));
  return result;
}

void infer_bincount(Shapes& s) {
  s.with_rank(0, 1);
  s.equate(0, s.input_count() - 1);
}

void bincount_types(const np::Bincount& p, Types& t) {
  if (is_floating(t[0])) fail("data is {}, but must hold integers", t[0]);
  t.unify(t.output(), p.has_weights ? t[1] : DType::kInt64);
}

// Sum is an integer without weights.
template <class Bin, class Sum>
NDArray sums_in_bins(const np::Bincount& p, const OpaqueInputs& in) {
  constexpr std::int64_t kMaxBins = std::int64_t{1} << 32;
  const std::vector<Sum> weights =
      p.has_weights ? in.arrays[1].to_vector<Sum>() : std::vector<Sum>();
  std::vector<Sum> sums;
  const auto grow_to_hold = [&](std::int64_t bin) {
    if (bin < 0) fail(ErrorKind::kValue, "data holds {}, but must not be negative", bin);
    if (bin >= kMaxBins) fail("there would be more than {} bins", kMaxBins);
    check_allocatable(bin + 1, sizeof(Sum));
    sums.resize(bin + 1);
    return std::span(sums);
  };
  if (p.minlength > 0) grow_to_hold(p.minlength - 1);
  read_elements<Bin>(in.arrays[0], [&](std::span<const Bin> bins) {
    std::span<Sum> held = sums;
    for (std::size_t i = 0; i < bins.size(); ++i) {
      if (static_cast<std::size_t>(bins[i]) >= held.size()) held = grow_to_hold(bins[i]);
      held[bins[i]] += std::is_integral_v<Sum> ? 1 : weights[i];
    }
  });
  return NDArray::from({std::ssize(sums)}, sums, in.context);
}

OpaqueResult run_bincount(const np::Bincount& p, OpaqueInputs& in) {
  const auto count = in.arrays[0].dtype() == DType::kInt32
                         ? sums_in_bins<std::int32_t, std::int64_t>
                         : sums_in_bins<std::int64_t, std::int64_t>;
  const NDArray sums = p.has_weights ? sums_in_bins<std::int64_t, double>(p, in) : count(p, in);
  return {{sums.as_type(in.output_types[0].dtype)}};
}

bool takes_positions(const np::Delete& p) { return !p.step && !p.int_ind; }

// Of a tensor's positions, those out of range are skipped, as in MXNet's day NumPy did.
Positions doomed_positions(const np::Delete& p, const OpaqueInputs& in, std::int64_t dimension) {
  if (takes_positions(p)) {
    if (is_floating(in.arrays[1].dtype()))
      fail("obj is {}, but must hold integers", in.arrays[1].dtype());
    return in.arrays[1].to_vector<std::int64_t>();
  }
  if (p.int_ind) {
    if (*p.int_ind < -dimension || *p.int_ind >= dimension) {
      fail(ErrorKind::kIndex, "index {} is out of range for an axis of size {}", *p.int_ind,
           dimension);
    }
    return {*p.int_ind < 0 ? *p.int_ind + dimension : *p.int_ind};
  }
  Positions all(dimension);
  std::iota(all.begin(), all.end(), 0);
  return op::slice(array_of(all, in.context), {{p.start}, {p.stop}, {p.step}})
      .to_vector<std::int64_t>();
}

OpaqueResult run_delete(const np::Delete& p, OpaqueInputs& in) {
  const NDArray x = p.axis ? in.arrays[0] : flat_view(in.arrays[0]);
  const int axis = checked_axis(p.axis.value_or(0), x.shape());
  check_allocatable(x.shape()[axis], sizeof(std::int64_t));
  Positions kept(x.shape()[axis]);
  std::iota(kept.begin(), kept.end(), 0);
  for (const std::int64_t position : doomed_positions(p, in, std::ssize(kept))) {
    if (position >= 0 && position < std::ssize(kept)) kept[position] = -1;
  }
  std::erase(kept, -1);
  return selection(in, x, axis, std::move(kept));
}

// Without a tensor of positions, the shape does not depend on any data.
void infer_delete(const np::Delete& p, Shapes& s) {
  if (!s[0].is_known() || takes_positions(p)) return;
  const Shape shape = p.axis ? s[0] : Shape{s[0].size()};
  const int axis = checked_axis(p.axis.value_or(0), shape);
  const std::int64_t count =
      p.int_ind ? 1 : python_range(shape[axis], p.start, p.stop, p.step).count.pinned();
  s.unify(s.output(), shape.with(axis, std::max<std::int64_t>(shape[axis] - count, 0)));
}

OpaqueResult run_dynamic_reshape(OpaqueInputs& in) {
  const auto backward = [shape = in.arrays[0].shape()](const std::vector<NDArray>& arriving,
                                                       bool /*training*/) {
    return std::vector{arriving[0].view(shape), NDArray()};
  };
  return {{op::reshape(in.arrays[0], {.shape = Shape(in.arrays[1].to_vector<std::int64_t>())})},
          backward};
}

// Two buffers may have borrowed the same memory.
bool share_addresses(const engine::Region& a, const engine::Region& b) {
  if (a.buffer == b.buffer || !a.buffer->has_memory() || !b.buffer->has_memory())
    return a.overlaps(b);
  return std::less()(a.data(), b.data() + b.size_bytes) &&
         std::less()(b.data(), a.data() + a.size_bytes);
}

OpaqueResult run_share_memory(OpaqueInputs& in) {
  const bool overlap = in.arrays[0].size() > 0 && in.arrays[1].size() > 0 &&
                       share_addresses(in.arrays[0].state().region, in.arrays[1].state().region);
  return {{NDArray::full({}, overlap ? 1 : 0, DType::kBool, in.context)}};
}

}  // namespace

void add_data_dependent_ops(Registry& ops) {
  ops.add(op::boolean_mask, {.aliases = {"_npi_boolean_mask"},
                             .doc = "The slices along an axis whose flag is not zero.",
                             .inputs = {"data", "index"},
                             .params = {param(&op::BooleanMask::axis, "axis", "The axis.")},
                             .infer = infer_boolean_mask,
                             .types = free_second_type,
                             .run = run_boolean_mask});
  ops.add(np::nonzero, {.aliases = {"_npi_nonzero"},
                        .doc = "A row of indices for each element that is not zero.",
                        .inputs = {"x"},
                        .types = fixed_type<DType::kInt64>,
                        .run = run_nonzero});
  ops.add(np::unique,
          {.doc = "The distinct elements or slices, in ascending order.",
           .outputs = unique_outputs,
           .params = {param(&np::Unique::return_index, "return_index",
                            "Also return where each comes first."),
                      param(&np::Unique::return_inverse, "return_inverse",
                            "Also return each input's position in the result."),
                      param(&np::Unique::return_counts, "return_counts",
                            "Also return how often each comes."),
                      param(&np::Unique::axis, "axis",
                            "The axis of the slices; by default that of the flattened array.")},
           .types = unique_types,
           .run = run_unique});
  ops.add(
      np::bincount,
      {.doc = "How often each integer from 0 up comes, or the sum of its weights.",
       .inputs = {"data", when(&np::Bincount::has_weights, "weights")},
       .params =
           {param(&np::Bincount::minlength, "minlength", "The result's least length.").at_least(0),
            param(&np::Bincount::has_weights, "has_weights", "Take weights as a second input.")},
       .infer = infer_bincount,
       .types = bincount_types,
       .run = run_bincount});
  ops.add(np::erase,
          {.doc = "The array without some positions along an axis.",
           .inputs = {"arr", when(takes_positions, "obj")},
           .params = {param(&np::Delete::start, "start", "The start of a slice to remove."),
                      param(&np::Delete::stop, "stop", "Its end."),
                      param(&np::Delete::step, "step", "Its step."),
                      param(&np::Delete::int_ind, "int_ind", "One position to remove."),
                      param(&np::Delete::axis, "axis",
                            "The axis; by default that of the flattened array.")},
           .infer = infer_delete,
           .types = type_of_data,
           .run = run_delete});
  ops.add(np::dynamic_reshape, {.doc = "Reshape, with the shape or its codes as an input.",
                                .inputs = {"data", "shape"},
                                .types = free_second_type,
                                .run = run_dynamic_reshape});
  ops.add(np::share_memory, {.doc = "Whether two arrays have elements in the same memory.",
                             .inputs = {"a", "b"},
                             .infer = [](Shapes& s) { s.unify(s.output(), {}); },
                             .types = fixed_type<DType::kBool>,
                             .run = run_share_memory});
  for (const std::string_view name : {op::boolean_mask.op(), np::nonzero.op(), np::unique.op(),
                                      np::bincount.op(), np::erase.op(), np::dynamic_reshape.op()})
    ops.declared(name).has_dynamic_shape = true;
}

}  // namespace emmex::ops
