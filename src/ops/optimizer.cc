#include "emmex/ops/optimizer.h"

#include <limits>

#include "ops/registry.h"

namespace emmex::ops {
namespace {

using op::AdamUpdate;
using op::SgdMomUpdate;
using op::SgdUpdate;

// Every number is fed at launch, so that a schedule needs no new Plan.
template <class P>
class Step {
 public:
  explicit Step(Inputs& in) : in_(in) {}

  Value input(int index) const { return widened(in_[index]); }
  Value number(double P::* member) const { return in_.scalar(member, input(0).dtype()); }
  Value scaled_gradient() const { return input(1) * number(&P::rescale_grad); }
  Value decay() const { return input(0) * number(&P::wd); }
  Value clipped(Value grad) const {
    const Value given = number(&P::clip_gradient);
    const Value limit = where(given < 0, std::numeric_limits<double>::infinity(), given);
    return minimum(maximum(grad, -limit), limit);
  }
  Value stored(int index, Value state) const {
    in_.update(index, cast(state, in_[index].dtype()));
    return state;
  }
  Values weight_plus(Value change) const { return {cast(input(0) + change, in_[0].dtype())}; }

 private:
  Inputs& in_;
};

template <class P>
Value descent(const Step<P>& step) {
  return -step.number(&P::lr) * (step.clipped(step.scaled_gradient()) + step.decay());
}

Values lower_sgd(const SgdUpdate& /*p*/, Inputs& in) {
  const Step<SgdUpdate> step(in);
  return step.weight_plus(descent(step));
}

Values lower_sgd_momentum(const SgdMomUpdate& /*p*/, Inputs& in) {
  const Step<SgdMomUpdate> step(in);
  return step.weight_plus(
      step.stored(2, step.input(2) * step.number(&SgdMomUpdate::momentum) + descent(step)));
}

// Unlike SGD, MXNet's Adam clips the decay too.
Values lower_adam(const AdamUpdate& /*p*/, Inputs& in) {
  using P = AdamUpdate;
  const Step<P> step(in);
  const auto averaged = [&](int state, double P::* member, Value sample) {
    const Value beta = step.number(member);
    return step.stored(state, beta * step.input(state) + (1 - beta) * sample);
  };
  const Value grad = step.clipped(step.scaled_gradient() + step.decay());
  const Value mean = averaged(2, &P::beta1, grad);
  const Value variance = averaged(3, &P::beta2, square(grad));
  return step.weight_plus(-step.number(&P::lr) * mean /
                          (sqrt(variance) + step.number(&P::epsilon)));
}

template <class P>
void add_update(Registry& ops, op::Function<P> name, std::string_view doc,
                const std::vector<const char*>& states, std::vector<Param> params,
                Values (*lower)(const P&, Inputs&)) {
  std::vector<InputRule> inputs = {"weight", "grad"};
  for (const char* state_name : states) inputs.emplace_back(state(state_name));
  params.insert(params.begin(), required(&P::lr, "lr", "The learning rate.").at_launch());
  params.insert(
      params.end(),
      {param(&P::wd, "wd", "The weight's share that is added to the gradient.").at_launch(),
       param(&P::rescale_grad, "rescale_grad", "Scales the gradient first.").at_launch(),
       param(&P::clip_gradient, "clip_gradient", "Limits the gradient's size, unless negative.")
           .at_launch(),
       param(&P::lazy_update, "lazy_update", "Matters only to sparse gradients.")});
  ops.add(name, {.doc = doc,
                 .inputs = inputs,
                 .params = params,
                 .infer = same_shapes,
                 .types = floating_types,
                 .lower = lower});
}

}  // namespace

void add_optimizer_ops(Registry& ops) {
  add_update(ops, op::sgd_update, "The weight after a step of gradient descent.", {}, {},
             lower_sgd);
  add_update(
      ops, op::sgd_mom_update, "The weight after a step of gradient descent with momentum.",
      {"mom"},
      {param(&SgdMomUpdate::momentum, "momentum", "The share of the last step that carries on.")
           .at_launch()},
      lower_sgd_momentum);
  add_update(ops, op::adam_update, "The weight after a step of Adam, without bias correction.",
             {"mean", "var"},
             {param(&AdamUpdate::beta1, "beta1", "The decay of the mean.").at_launch(),
              param(&AdamUpdate::beta2, "beta2", "The decay of the mean square.").at_launch(),
              param(&AdamUpdate::epsilon, "epsilon", "Added to the divisor.").at_launch()},
             lower_adam);
}

}  // namespace emmex::ops
