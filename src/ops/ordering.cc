// Sorting, top-k, percentiles and histograms.

#include "emmex/ops/ordering.h"

#include <algorithm>

#include "base/rounding.h"
#include "base/thread_pool.h"
#include "nn/precision.h"
#include "ops/sources.h"

namespace emmex::ops {
namespace {

using op::ArgSort;
using op::Histogram;
using op::Interpolation;
using op::Percentile;
using op::Sort;
using op::TopK;
using op::TopKResult;

constexpr std::string_view kAxisDoc = "The axis; with None, that of the flattened array.";
constexpr std::string_view kAscendDoc = "Put the smallest first.";
constexpr std::string_view kIndexDoc = "The positions' dtype.";

struct Ranked {
  Value data;
  int axis;
  Value order;
};

// A count below 1 stands for all.
Ranked ranked(Value data, std::optional<std::int64_t> given_axis, bool ascends,
              std::int64_t count = 0) {
  const Value x = given_axis && data.rank() > 0 ? data : flat(data);
  const int axis = checked_axis(given_axis.value_or(0), x.shape());
  return {x, axis, ir::apply(ir::Sort{axis, !ascends, count > 0 ? Dim(count) : x.dim(axis)}, {x})};
}

// A float dtype too short for the positions is widened later; an integer dtype is an error.
Value positions_as(DType dtype, const Ranked& ranking) {
  const Dim size = ranking.data.dim(ranking.axis);
  if (!is_floating(dtype) && nn::dtype_for_positions(dtype, size) != dtype)
    fail("{} can't hold the positions of {} elements; give a wider dtype", dtype, size);
  return ranking.order;
}

template <class P>
void infer_ranking(const P& p, Shapes& s) {
  p.axis ? same_shapes(s) : s.unify(s.output(), {s[0].count()});
}

void infer_topk(const TopK& p, Shapes& s) {
  if (!s[0].has_rank()) return;
  const Shape data = p.axis && s[0].rank() > 0 ? s[0] : Shape{s[0].count()};
  const Shape top = p.k > 0 ? data.with(checked_axis(p.axis.value_or(0), data), p.k) : data;
  for (int port = s.output(); port < s.port_count(); ++port)
    s.unify(port, p.ret_typ == TopKResult::kMask ? s[0] : top);
}

Value unless_scalar(Value result, std::optional<std::int64_t> axis, const Inputs& in) {
  return axis && in[0].rank() == 0 ? reshape(result, {}) : result;
}

Value lower_sort(const Sort& p, Inputs& in) {
  const auto [x, axis, order] = ranked(in[0], p.axis, p.is_ascend);
  return unless_scalar(gather(x, order, axis), p.axis, in);
}

Value lower_argsort(const ArgSort& p, Inputs& in) {
  return unless_scalar(positions_as(p.dtype, ranked(in[0], p.axis, p.is_ascend)), p.axis, in);
}

Outputs topk_outputs(const TopK& p) {
  if (p.ret_typ == TopKResult::kIndices || p.ret_typ == TopKResult::kMask) return Outputs(1);
  return {{"output0"}, {"output1", p.ret_typ == TopKResult::kValue}};
}

void topk_types(const TopK& p, Types& t) {
  if (p.ret_typ != TopKResult::kIndices) t.equate({0, t.output()});
  if (p.ret_typ != TopKResult::kMask) t.unify(t.port_count() - 1, p.dtype);
}

Values lower_topk(const TopK& p, Inputs& in) {
  const Ranked ranking = ranked(in[0], p.axis, p.is_ascend, p.k);
  const auto& [x, axis, order] = ranking;
  if (p.ret_typ == TopKResult::kIndices) return {positions_as(p.dtype, ranking)};
  if (p.ret_typ == TopKResult::kValue) return {gather(x, order, axis), order};
  if (p.ret_typ == TopKResult::kBoth)
    return {gather(x, order, axis), positions_as(p.dtype, ranking)};
  const Value ones = constant(in.graph(), {x.dtype(), order.shape()}, 1);
  return {reshape(scatter_set(zeros_like(x), order, ones, axis), in[0].shape())};
}

// The last bin holds its upper edge too. Most bins are even, so that guess comes before a search.
template <class T>
void count_in_bins(ir::HostArrays in, ir::HostArrays out) {
  const auto data = in[0].elements<T>();
  const auto edges = in[1].elements<double>();
  if (!std::ranges::is_sorted(edges)) fail("the bins' edges must ascend");
  const std::int64_t bins = std::ssize(edges) - 1;
  const std::int64_t part_size = std::max<std::int64_t>(1 << 16, 16 * bins);
  std::vector<std::vector<std::int64_t>> parts(divided_up(std::ssize(data), part_size));
  parallel_ranges(std::ssize(parts), 1, [&](std::int64_t begin, std::int64_t end) {
    const double low = edges.front();
    const double high = edges.back();
    const auto last = static_cast<double>(bins - 1);
    const double scale = (last + 1) / (high - low);
    parts[begin].resize(bins);
    std::int64_t* const counts = parts[begin].data();
    for (const double x :
         data.first(std::min(end * part_size, std::ssize(data))).subspan(begin * part_size)) {
      if (!(x >= low && x <= high)) continue;
      auto bin = static_cast<std::int64_t>(std::min(last, (x - low) * scale));  // NaN loses.
      if (!(x >= edges[bin] && x < edges[bin + 1]))
        bin = std::upper_bound(edges.begin() + 1, edges.end() - 1, x) - edges.begin() - 1;
      ++counts[bin];
    }
  });
  const auto totals = out[0].elements<std::int64_t>();
  for (const auto& part : parts) std::ranges::transform(part, totals, totals.begin(), std::plus());
}

Value bin_edges(const Histogram& p, const Inputs& in) {
  if (!p.bin_cnt) {
    if (in[1].rank() != 1 || in[1].dim(0) < 2)
      fail("bins is {}, but must list 2 or more edges", in[1].shape());
    return cast(in[1], DType::kFloat64);
  }
  if (!p.range || p.range->size() != 2 || !((*p.range)[0] <= (*p.range)[1]))
    fail("bin_cnt needs a range of two ascending numbers");
  const double margin = (*p.range)[0] == (*p.range)[1] ? 0.5 : 0;
  return evenly_spaced(in.graph(), (*p.range)[0] - margin, (*p.range)[1] + margin, *p.bin_cnt + 1,
                       true);
}

Values lower_histogram(const Histogram& p, Inputs& in) {
  const Value edges = stop_gradient(bin_edges(p, in));
  const Value data = as_real(in[0]);
  return {host("histogram", {data, edges}, {{DType::kInt64, {edges.dim(0) - 1}}},
               data.dtype() == DType::kFloat64 ? count_in_bins<double> : count_in_bins<float>)[0],
          edges};
}

Value lower_percentile(const Percentile& p, Inputs& in) {
  const Shape& shape = in[0].shape();
  const ir::Axes axes = p.axis ? distinct_axes(*p.axis, shape) : ir::all_axes(shape.rank());
  const ir::Axes kept = ir::other_axes(shape.rank(), axes);
  ir::Axes order = axes;
  order.insert(order.end(), kept.begin(), kept.end());
  const std::int64_t count = ir::permuted(shape, axes).size();
  const Value x =
      reshape(transpose(as_real(in[0]), order), {count, ir::permuted(shape, kept).size()});
  const Value ascending = sort_order(x, 0);
  const auto ranked = [&](Value place) { return gather(x, gather(ascending, place, 0), 0); };
  const Value q = p.q_scalar ? in.scalars(DType::kFloat64)[0] : cast(in[1], DType::kFloat64);
  Value place = with_axis(flat(provided((q >= 0) & (q <= 100), q,
                                        "percentages must be from 0 to 100", ErrorKind::kValue)),
                          1) *
                static_cast<double>(count - 1) / 100;
  if (p.interpolation == Interpolation::kLower) place = floor(place);
  if (p.interpolation == Interpolation::kHigher) place = ceil(place);
  if (p.interpolation == Interpolation::kMidpoint) place = (floor(place) + ceil(place)) / 2;
  if (p.interpolation == Interpolation::kNearest) place = round_half_even(place);
  const Value low = ranked(floor(place));
  const Value share = cast(place - floor(place), x.dtype());
  const Value between = where(share > 0, low + (ranked(ceil(place)) - low) * share, low);
  // NaN sorts last.
  const Value last = ranked(full_like(place, static_cast<double>(count - 1)));
  const Value y = where(is_nan(last), last, between);
  return reshape(
      y, q.shape().followed_by(p.keepdims ? ir::reduced(shape, axes) : ir::permuted(shape, kept)));
}

}  // namespace

void add_ordering_ops(Registry& ops) {
  ops.add(op::sort, {.aliases = {"_npi_sort"},
                     .doc = "Sorts along an axis.",
                     .outputs = [] { return first_of_outputs(2); },
                     .params = {param(&Sort::axis, "axis", kAxisDoc),
                                param(&Sort::is_ascend, "is_ascend", kAscendDoc)},
                     .infer = infer_ranking<Sort>,
                     .lower = lower_sort});
  ops.add(op::argsort, {.aliases = {"_npi_argsort"},
                        .doc = "The positions that sort an axis.",
                        .params = {param(&ArgSort::axis, "axis", kAxisDoc),
                                   param(&ArgSort::is_ascend, "is_ascend", kAscendDoc),
                                   param(&ArgSort::dtype, "dtype", kIndexDoc)},
                        .infer = infer_ranking<ArgSort>,
                        .types = requested_type<ArgSort>,
                        .lower = lower_argsort});
  ops.add(
      op::topk,
      {.aliases = {"_npx_topk"},
       .doc = "The largest or smallest elements along an axis, in order.",
       .outputs = topk_outputs,
       .params = {param(&TopK::axis, "axis", kAxisDoc),
                  param(&TopK::k, "k", "How many; all if less than 1."),
                  param(
                      &TopK::ret_typ, "ret_typ",
                      "What to return: values and positions, positions, a mask of ones, or values.")
                      .one_of({"both", "indices", "mask", "value"}),
                  param(&TopK::is_ascend, "is_ascend", kAscendDoc),
                  param(&TopK::dtype, "dtype", kIndexDoc)},
       .infer = infer_topk,
       .types = topk_types,
       .lower = lower_topk});
  ops.add(op::histogram,
          {.aliases = {"_npi_histogram"},
           .doc = "Counts the elements in each bin, and returns the bins' edges too.",
           .inputs = {"data", when(
                                  +[](const Histogram& p) { return !p.bin_cnt; }, "bins")},
           .outputs = [] { return numbered_outputs(2); },
           .params = {param(&Histogram::bin_cnt, "bin_cnt",
                            "The number of equal bins, without a second input.")
                          .at_least(1)
                          .at_most(1e12),
                      param(&Histogram::range, "range", "Their lowest and highest edge.")},
           .types =
               [](Types& t) {
                 t.unify(t.output(), DType::kInt64);
                 t.unify(t.output(1), t[0]);
               },
           .lower = lower_histogram});
  ops.add(op::percentile,
          {.doc = "The values below which given percentages of the elements lie.",
           .inputs = {"a", when(
                               +[](const Percentile& p) { return !p.q_scalar; }, "q")},
           .params = {param(&Percentile::axis, "axis", "The axes to reduce; all by default."),
                      param(&Percentile::interpolation, "interpolation",
                            "What to return between two elements.")
                          .one_of({"higher", "linear", "lower", "midpoint", "nearest"}),
                      param(&Percentile::keepdims, "keepdims", kKeepdimsDoc),
                      param(&Percentile::q_scalar, "q_scalar",
                            "One percentage, without a second input.")
                          .at_launch()},
           .types = floating_result,
           .lower = lower_percentile});
}

}  // namespace emmex::ops
