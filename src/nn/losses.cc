#include "nn/losses.h"

#include "base/error.h"
#include "ir/build.h"
#include "ir/math.h"
#include "nn/indexing.h"

namespace emmex::nn {
namespace {

using ir::Value;

// The largest term is 1. Apart from it, the others aren't rounded away.
Value log_sum_exp_of_shifted(Value x, const ir::Axes& axes) {
  const Value is_top = cast(equal(x, 0), x.dtype());
  return log1p(sum(exp(x) - is_top, axes) + (sum(is_top, axes) - 1));
}

}  // namespace

Value finite_maximum(Value x, const ir::Axes& axes) {
  if (x.shape().is_empty())
    return constant(x.graph(), {x.dtype(), ir::reduced(x.shape(), axes)}, 0);
  const Value top = stop_gradient(reduce(ir::Reduction::kMax, x, axes));
  return where(is_finite(top), top, 0);
}

Value log_sum_exp(Value x, const ir::Axes& axes) {
  x = as_real(x);
  const Value shift = finite_maximum(x, axes);
  return log_sum_exp_of_shifted(x - shift, axes) + shift;
}

Value log_probabilities(Value scores, int axis) {
  const Value x = widened(scores);
  const Value shifted = x - finite_maximum(x, {axis});
  return cast(shifted - log_sum_exp_of_shifted(shifted, {axis}), scores.dtype());
}

Value nll_loss(Value logs, Value labels, Value weights, const NllLoss& p) {
  const Value x = widened(logs);
  const std::int64_t classes = x.shape()[p.axis];
  if (labels.shape() != x.shape().without(p.axis) || (weights && weights.shape() != Shape{classes}))
    fail("scores {} need a label for each row, and a weight for each class or none", x.shape());
  weights = weights ? cast(weights, x.dtype()) : constant(x.graph(), {x.dtype(), {classes}}, 1);
  const Value given = with_axis(cast(labels, DType::kInt64), p.axis);
  const Value counts = p.ignored_label ? not_equal(given, static_cast<double>(*p.ignored_label))
                                       : full_like(equal(given, 0), 1);
  const Value targets = checked_indices(where(counts, given, 0), classes);
  const Value weight = where(counts, take(weights, targets, 0), 0);
  Value losses = gather(x, targets, p.axis) * weight * (p.smoothing - 1);
  if (p.smoothing != 0) {
    losses = losses - sum(x * along_axis(weights, p.axis, x.rank()), {p.axis}) *
                          (p.smoothing / static_cast<double>(classes));
  }
  losses = reshape(where(counts, losses, 0), labels.shape());
  if (p.reduction == NllLoss::Reduction::kNone) return losses;
  return p.reduction == NllLoss::Reduction::kSum ? total(losses) : total(losses) / total(weight);
}

}  // namespace emmex::nn
