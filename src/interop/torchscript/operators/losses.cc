// PyTorch's loss functions.

#include "nn/losses.h"

#include "emmex/ops/numpy_elementwise.h"
#include "emmex/ops/selection.h"
#include "interop/torchscript/operators/operator.h"
#include "interop/torchscript/tensors/formulas.h"

namespace emmex::torchscript {
namespace {

namespace np = op::np;

// A loss's `reduction` is 0 for none, 1 for the mean and 2 for the sum.
Proxy total_loss(const Proxy& losses, Int reduction) {
  if (reduction == 0) return losses;
  const Shape axes = axes_of(losses.rank());
  return reshape(reduction == 1 ? mean(losses, axes) : sum(losses, axes), {});
}

// The negative log likelihood. `in` is (self, target, weight, reduction, ignore_index).
Proxy class_loss(const Proxy& logs, In in, double smoothing) {
  const int axis = logs.rank() > 1 ? 1 : 0;
  if (logs.rank() == 0 || in[1].shape() != logs.shape().without(axis) || is_floating(in[1].dtype()))
    fail(ErrorKind::kNotImplemented, "the target must be a class index for each row of {}",
         logs.shape());
  const auto loss = [](const ir::Values& x, Int reduction, Int ignored, double share) {
    using enum nn::NllLoss::Reduction;
    const auto kind = reduction == 0 ? kNone : (reduction == 1 ? kMean : kSum);
    return nn::nll_loss(x[0], x[1], x[2], {x[0].rank() > 1 ? 1 : 0, kind, ignored, share});
  };
  return formula({logs, in[1], in[2]}, loss, in.integer(3), in.integer(4), smoothing);
}

Proxy smooth_l1_loss(In in) {
  const Proxy error = apply(op::abs, {in[0] - in[1]});
  const double beta = in.real(3);
  if (beta < 0) fail("beta must not be negative");
  if (beta == 0) return total_loss(error, in.integer(2));
  const Proxy is_small = combine(np::less, error, number_like(error, beta));
  return total_loss(where(is_small, error * error / (2 * beta), error + (-beta / 2)),
                    in.integer(2));
}

// `in` is (self, target, weight, pos_weight, reduction).
Proxy logistic_loss(In in) {
  const Proxy logs = proxy_of(call_operator("log_sigmoid", {in.value(0)}));
  const Proxy losses =
      (in[1] * -1 + 1) * in[0] - (in.has(3) ? logs * ((in[3] + -1) * in[1] + 1) : logs);
  return total_loss(in.has(2) ? losses * in[2] : losses, in.integer(4));
}

}  // namespace

void add_loss_operators(Table& table) {
  table.add("smooth_l1_loss(Tensor self, Tensor target, int reduction=1, float beta=1)",
            smooth_l1_loss);
  table.add(
      "binary_cross_entropy_with_logits(Tensor self, Tensor target, Tensor? weight=None, Tensor? "
      "pos_weight=None, int reduction=1)",
      logistic_loss);
  constexpr std::string_view kForm =
      "Tensor self, Tensor target, Tensor? weight=None, int reduction=1, int ignore_index=-100";
  table.add("mse_loss(Tensor self, Tensor target, int reduction=1)",
            [](In in) { return total_loss(apply(op::square, {in[0] - in[1]}), in.integer(2)); });
  table.add("l1_loss(Tensor self, Tensor target, int reduction=1)",
            [](In in) { return total_loss(apply(op::abs, {in[0] - in[1]}), in.integer(2)); });
  table.add(text("nll_loss|nll_loss_nd({})", kForm),
            [](In in) { return class_loss(in[0], in, 0); });
  table.add(text("cross_entropy_loss({}, float label_smoothing=0)", kForm), [](In in) {
    return class_loss(
        proxy_of(call_operator("log_softmax", {in.value(0), Int{in[0].rank() > 1 ? 1 : 0}})), in,
        in.real(5));
  });
  table.mark_compound(
      "smooth_l1_loss binary_cross_entropy_with_logits mse_loss l1_loss nll_loss nll_loss_nd "
      "cross_entropy_loss");
}

}  // namespace emmex::torchscript
