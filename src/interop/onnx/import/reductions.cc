// Reductions, running sums, softmax and the losses over it.

#include <array>
#include <limits>

#include "base/element.h"
#include "interop/onnx/import/node_call.h"
#include "ir/graph.h"
#include "nn/losses.h"
#include "nn/norms.h"

namespace emmex::onnx {
namespace {

using ir::Axes;
using ir::Reduction;

// Of nothing, it is the number that every other beats.
Value extreme(Reduction op, Value x, const Axes& axes) {
  if (ir::count_along(x.shape(), axes) > 0) return reduce(op, x, axes);
  const double infinity = std::numeric_limits<double>::infinity();
  const double lowest = is_floating(x.dtype()) ? -infinity : lowest_of(x.dtype());
  const double highest = is_floating(x.dtype()) ? infinity : highest_of(x.dtype());
  return ir::constant(x.graph(), {x.dtype(), ir::reduced(x.shape(), axes)},
                      op == Reduction::kMax ? lowest : highest);
}

Value before_widening(Value x) {
  const bool is_cast = x.node().as<ir::Cast>() != nullptr;
  return is_cast && widened(x.node().inputs[0]).dtype() == x.dtype() ? x.node().inputs[0] : x;
}

// Exporters spell LogSumExp and LogSoftmax out as Log(ReduceSum(Exp(x))).
Value logarithm(NodeCall& s) {
  constexpr int kLongestPattern = 6;
  const Value x = s[0];
  Value total = s.with_producers(0, kLongestPattern);
  while (total.node().as<ir::Reshape>() != nullptr ||
         (total.node().as<ir::Cast>() != nullptr && is_floating(total.dtype())))
    total = total.node().inputs[0];
  const auto* const reduced = total.node().as<ir::Reduce>();
  if (reduced == nullptr || reduced->op != Reduction::kSum) return log(x);
  const ir::Node& terms = before_widening(total.node().inputs[0]).node();
  if (terms.as<ir::Map>() == nullptr || terms.as<ir::Map>()->op != ir::Opcode::kExp) return log(x);
  return reshape(cast(nn::log_sum_exp(terms.inputs[0], reduced->axes), x.dtype()), x.shape());
}

// ONNX defines it by steps in the tensor's own type, which shows in float16.
Value stepwise_softmax(Value x, int axis) {
  if (x.dtype() != DType::kFloat16) return softmax(x, axis);
  const Value terms = exp(x - nn::finite_maximum(x, {axis}));
  const Value total = sum(widened(terms), {axis});
  const Value rounded = widened(cast(total, x.dtype()));
  return cast(widened(terms) / where(is_finite(rounded), rounded, total), x.dtype());
}

Value finished(NodeCall& s, Value y, const Axes& axes) {
  return s.flag("keepdims", true)
             ? y
             : reshape(y, ir::permuted(y.shape(), ir::other_axes(y.rank(), axes)));
}

Rule reduction(Value (*formula)(Value x, const Axes& axes)) {
  return [=](NodeCall& s) {
    const Value x = s[0];
    Axes axes = ops::distinct_axes(s.integers_or_input("axes", 1).value_or(Shape()), x.shape());
    if (!s.flag("noop_with_empty_axes") && axes.empty()) axes = ir::all_axes(x.rank());
    return finished(s, cast(formula(widened(x), axes), x.dtype()), axes);
  };
}

Value position_of(NodeCall& s, Reduction op) {
  const Value x = s[0];
  const int axis = s.axis(x, 0);
  const bool takes_last = s.flag("select_last_index");
  const Value first = ir::apply(ir::ArgReduce{op, axis}, {takes_last ? flip(x, axis) : x});
  return finished(s, takes_last ? x.dim(axis) - 1 - first : first, {axis});
}

// Each element moves that many places on, and `filler` takes the first places.
Value delayed(Value x, int axis, std::int64_t places, double filler) {
  const Shape none = Shape::filled(x.rank(), 0);
  return slice_axis(pad(x, none.with(axis, places), none, filler), axis, 0, x.dim(axis));
}

// In steps of doubling length.
Value running_product(Value x, int axis) {
  for (std::int64_t step = 1; step < x.shape()[axis]; step *= 2) x = x * delayed(x, axis, step, 1);
  return x;
}

Value running(NodeCall& s, Value (*scan)(Value, int), double neutral) {
  const int axis = checked_axis(s.known_integer(s[1]).pinned(), s[0].shape());
  const bool is_reversed = s.flag("reverse");
  const Value x = widened(is_reversed ? flip(s[0], axis) : s[0]);
  const Value y =
      cast(scan(s.flag("exclusive") ? delayed(x, axis, 1, neutral) : x, axis), s[0].dtype());
  return is_reversed ? flip(y, axis) : y;
}

Value hardmax(Value x, int axis) {
  return cast(equal(argmax(x, axis), positions(x.graph(), x.shape(), axis, DType::kInt64)),
              x.dtype());
}

// Before opset 13, all axes from the given one on count as one.
Rule along_one_axis(Value (*function)(Value, int)) {
  return [=](NodeCall& s) {
    const Value x = s[0];
    const int axis = s.axis(x, s.opset() < 13 ? 1 : -1);
    if (s.opset() >= 13) return function(x, axis);
    const Shape merged =
        x.shape().axes(0, axis).followed_by({x.shape().axes(axis, x.rank()).count()});
    return reshape(function(reshape(x, merged), axis), x.shape());
  };
}

Value likelihood_loss(NodeCall& s, Value logs) {
  using enum nn::NllLoss::Reduction;
  constexpr std::array kReductions = {kMean, kSum, kNone};
  nn::NllLoss loss = {checked_axis(1, logs.shape()),
                      kReductions.at(s.choice("reduction", {"mean", "sum", "none"}))};
  if (s.has("ignore_index")) loss.ignored_label = s.integer("ignore_index");
  return cast(nn::nll_loss(logs, s[1], s.optional(2), loss), s[0].dtype());
}

Values cross_entropy(NodeCall& s) {
  const Value logs = nn::log_probabilities(widened(s[0]), checked_axis(1, s[0].shape()));
  return {likelihood_loss(s, logs), cast(logs, s[0].dtype())};
}

}  // namespace

void add_reductions(Lowerings& table) {
  table.insert({
      {"ArgMax", [](NodeCall& s) { return position_of(s, Reduction::kMax); }},
      {"ArgMin", [](NodeCall& s) { return position_of(s, Reduction::kMin); }},
      {"CumProd", [](NodeCall& s) { return running(s, running_product, 1); }},
      {"CumSum", [](NodeCall& s) { return running(s, ir::running_sum, 0); }},
      {"Hardmax", along_one_axis(hardmax)},
      {"Log", [](NodeCall& s) { return logarithm(s); }},
      {"LogSoftmax", along_one_axis(nn::log_probabilities)},
      {"NegativeLogLikelihoodLoss", [](NodeCall& s) { return likelihood_loss(s, s[0]); }},
      {"SoftmaxCrossEntropyLoss", cross_entropy},
      {"Softmax", along_one_axis(stepwise_softmax)},
      {"ReduceL1", reduction([](Value x, const Axes& axes) { return sum(abs(x), axes); })},
      {"ReduceL2", reduction([](Value x, const Axes& axes) { return nn::l2_norm(x, axes); })},
      {"ReduceLogSum",
       reduction([](Value x, const Axes& axes) { return log(sum(as_real(x), axes)); })},
      {"ReduceLogSumExp", reduction(nn::log_sum_exp)},
      {"ReduceMax",
       reduction([](Value x, const Axes& axes) { return extreme(Reduction::kMax, x, axes); })},
      {"ReduceMean", reduction([](Value x, const Axes& axes) { return mean(x, axes); })},
      {"ReduceMin",
       reduction([](Value x, const Axes& axes) { return extreme(Reduction::kMin, x, axes); })},
      {"ReduceProd",
       reduction([](Value x, const Axes& axes) { return reduce(Reduction::kProduct, x, axes); })},
      {"ReduceSum", reduction([](Value x, const Axes& axes) { return sum(x, axes); })},
      {"ReduceSumSquare",
       reduction([](Value x, const Axes& axes) { return sum(square(x), axes); })},
  });
}

}  // namespace emmex::onnx
