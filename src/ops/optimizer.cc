// Updates of one weight.

#include "emmex/ops/optimizer.h"

#include "base/generation.h"
#include "ops/update_rules.h"

namespace emmex::ops {
namespace {

Value nesterov(UpdateTerms& step) {
  const Value descent = -step.number("lr") * (step.clipped(step.scaled_gradient()) + step.decay());
  const Value momentum = step.number("momentum");
  return step.finish(step.weight() + momentum * step.store(2, momentum * step.input(2) + descent) +
                     descent);
}

// Unlike SGD, most of MXNet's optimizers clipped the weight decay with the gradient, until 2.0.
Value decayed_gradient(const UpdateTerms& step, std::string_view limit = "clip_gradient") {
  if (follows_mxnet_2()) return step.clipped(step.scaled_gradient(), limit) + step.decay();
  return step.clipped(step.scaled_gradient() + step.decay(), limit);
}

// MXNet 2.0 moved epsilon out of the root.
Value padded_root(const UpdateTerms& step, Value x) {
  return follows_mxnet_2() ? sqrt(x) + step.number("epsilon") : sqrt(x + step.number("epsilon"));
}

Value adam(UpdateTerms& step) {
  const Value grad = decayed_gradient(step);
  const Value mean = step.average(2, "beta1", grad);
  const Value variance = step.average(3, "beta2", square(grad));
  return step.weight() - step.number("lr") * mean / (sqrt(variance) + step.number("epsilon"));
}

Value sign_sgd(UpdateTerms& step) {
  return step.weight() - step.number("lr") * (sign(step.scaled_gradient()) + step.decay());
}

Value signum(UpdateTerms& step) {
  const Value momentum =
      step.average(2, "momentum", -(step.clipped(step.scaled_gradient()) + step.decay()));
  return step.weight() +
         step.number("lr") * (sign(momentum) - step.number("wd_lh") * step.weight());
}

Value ftml(UpdateTerms& step) {
  const Value grad = decayed_gradient(step, "clip_grad");
  const Value beta1 = step.number("beta1");
  const Value t = step.number("t");
  const Value variance =
      step.average(3, "beta2", square(grad)) / (1 - ir::pow(step.number("beta2"), t));
  const Value d = step.store(
      2, (1 - ir::pow(beta1, t)) / step.number("lr") * (sqrt(variance) + step.number("epsilon")));
  return -step.store(4, beta1 * step.input(4) + (1 - beta1) * grad -
                            (d - beta1 * step.input(2)) * step.weight()) /
         d;
}

Value ftrl(UpdateTerms& step) {
  const Value grad = step.clipped(step.scaled_gradient());
  const Value rate = step.number("lr");
  const Value penalty = step.number("lamda1");
  const Value root = sqrt(step.store(3, step.input(3) + square(grad)));
  const Value z =
      step.store(2, step.input(2) + grad - (root - sqrt(step.input(3))) * step.weight() / rate);
  return where(abs(z) > penalty,
               (sign(z) * penalty - z) / ((step.number("beta") + root) / rate + step.number("wd")),
               0);
}

Value rmsprop(UpdateTerms& step) {
  const Value grad = decayed_gradient(step);
  const Value deviation = padded_root(step, step.average(2, "gamma1", square(grad)));
  return step.clipped(step.weight() - step.number("lr") * grad / deviation, "clip_weights");
}

Value centered_rmsprop(UpdateTerms& step) {
  const Value grad = decayed_gradient(step);
  const auto [squares, means] = follows_mxnet_2() ? std::pair(3, 2) : std::pair(2, 3);
  const Value mean_square = step.average(squares, "gamma1", square(grad));
  const Value deviation =
      sqrt(mean_square - square(step.average(means, "gamma1", grad)) + step.number("epsilon"));
  const Value change =
      step.store(4, step.number("gamma2") * step.input(4) - step.number("lr") * grad / deviation);
  return step.clipped(step.weight() + change, "clip_weights");
}

Value adagrad(UpdateTerms& step) {
  const Value grad =
      follows_mxnet_2() ? decayed_gradient(step) : step.clipped(step.scaled_gradient());
  const Value change = grad / padded_root(step, step.store(2, step.input(2) + square(grad)));
  return step.weight() - step.number("lr") * (follows_mxnet_2() ? change : change + step.decay());
}

void infer_group_adagrad(Shapes& s) {
  infer_update_shapes(s, 0, 2, 0);
  if (s[0].has_rank())
    s.unify(2, s[2].rank() == 1 ? Shape{s.with_rank(0, 2)[0]} : s.with_rank(0, 2).with(1, 1));
}

Value lower_group_adagrad(Inputs& in) {
  const UpdateTerms step(in, 0, 0);
  const Value grad = step.clipped(step.scaled_gradient());
  const Value history =
      step.store(2, step.input(2) + reshape(mean(square(grad), {1}), in[2].shape()));
  return step.weight() - step.number("lr") * grad / padded_root(step, along_axis(history, 0, 2));
}

constexpr std::string_view kMaster = "weight32";

std::vector<InputRule> inputs_with(const std::vector<const char*>& states) {
  std::vector<InputRule> inputs = {"weight", "grad"};
  for (const char* name : states) inputs.emplace_back(state(name));
  return inputs;
}

struct Method {
  std::string_view method;
  std::vector<const char*> states;
  UpdateRule rule;
  bool has_sparse_alias = false;
  /// Whether the gradient's scale comes as a last input.
  bool takes_scale = false;
};

template <class P>
void add_update(Registry& ops, op::Function<P> name, const Method& update, const Params& params) {
  const bool has_master = !update.states.empty() && update.states.back() == kMaster;
  const int count = 2 + static_cast<int>(update.states.size());
  std::vector<InputRule> inputs = inputs_with(update.states);
  if (update.takes_scale) inputs.emplace_back("rescale_grad");
  ops.add(name,
          {.aliases = update.has_sparse_alias ? Names{text("_sparse_{}", name.op())} : Names{},
           .doc = text("The weight after a step of {}{}.", update.method,
                       has_master ? ", made on its float32 copy" : ""),
           .inputs = inputs,
           .params = params,
           .infer = [=](const P&, Shapes& s) { infer_update_shapes(s, 0, count, 0); },
           .types = [=](const P&, Types& t) { infer_update_types(t, 0, count, 0, has_master); },
           .lower =
               [=, rule = update.rule](const P&, Inputs& in) {
                 UpdateTerms step(in, 0, has_master ? count - 1 : 0);
                 if (in.size() > count) step.provide("rescale_grad", in[count]);
                 return rule(step);
               }});
}

template <class P>
Params gradient_params() {
  return {number(&P::wd, "wd"), number(&P::rescale_grad, "rescale_grad"),
          number(&P::clip_gradient, "clip_gradient")};
}

// The learning rate, the optimizer's own numbers, and those that treat the gradient.
template <class P>
Params usual_params(const Params& own = {}) {
  Params params = Params{required_number(&P::lr, "lr")} + own + gradient_params<P>();
  if constexpr (requires { &P::lazy_update; })
    params.push_back(param(&P::lazy_update, "lazy_update", "Matters only to sparse gradients."));
  return params;
}

template <class P>
Params moment_params() {
  return {number(&P::beta1, "beta1"), number(&P::beta2, "beta2"), number(&P::epsilon, "epsilon")};
}

void add_descents(Registry& ops) {
  using Signum = op::SignumUpdate;
  const Params plain = usual_params<op::SgdUpdate>();
  const Params heavy =
      usual_params<op::SgdMomUpdate>({number(&op::SgdMomUpdate::momentum, "momentum")});
  const Params ahead = usual_params<op::NagUpdate>({number(&op::NagUpdate::momentum, "momentum")});
  add_update(ops, op::sgd_update, {"gradient descent", {}, sgd, true}, plain);
  add_update(ops, op::mp_sgd_update, {"gradient descent", {"weight32"}, sgd}, plain);
  add_update(ops, op::sgd_mom_update,
             {"gradient descent with momentum", {"mom"}, sgd_with_momentum, true}, heavy);
  add_update(ops, op::mp_sgd_mom_update,
             {"gradient descent with momentum", {"mom", "weight32"}, sgd_with_momentum}, heavy);
  add_update(ops, op::nag_mom_update, {"Nesterov's method", {"mom"}, nesterov}, ahead);
  add_update(ops, op::mp_nag_mom_update, {"Nesterov's method", {"mom", "weight32"}, nesterov},
             ahead);
  add_update(ops, op::signsgd_update, {"descent along the gradient's sign", {}, sign_sgd},
             usual_params<op::SignSgdUpdate>());
  add_update(ops, op::signum_update, {"descent along the momentum's sign", {"mom"}, signum},
             usual_params<Signum>({number(&Signum::momentum, "momentum")}) +
                 Params{number(&Signum::wd_lh, "wd_lh")});
}

void add_adaptive(Registry& ops) {
  using Ftml = op::FtmlUpdate;
  using Ftrl = op::FtrlUpdate;
  using Rms = op::RmsPropUpdate;
  using Centered = op::CenteredRmsPropUpdate;
  using AdamW = op::AdamWUpdate;
  using Group = op::GroupAdagradUpdate;
  add_update(ops, op::adam_update, {"Adam, without bias correction", {"mean", "var"}, adam, true},
             usual_params<op::AdamUpdate>(moment_params<op::AdamUpdate>()));
  add_update(ops, op::ftml_update, {"FTML", {"d", "v", "z"}, ftml},
             Params{required_number(&Ftml::lr, "lr")} + moment_params<Ftml>() +
                 Params{required_number(&Ftml::t, "t"), number(&Ftml::wd, "wd"),
                        number(&Ftml::rescale_grad, "rescale_grad"),
                        number(&Ftml::clip_grad, "clip_grad")});
  add_update(ops, op::ftrl_update, {"FTRL", {"z", "n"}, ftrl, true},
             usual_params<Ftrl>({number(&Ftrl::lamda1, "lamda1"), number(&Ftrl::beta, "beta")}));
  add_update(ops, op::rmsprop_update, {"RMSProp", {"n"}, rmsprop},
             usual_params<Rms>({number(&Rms::gamma1, "gamma1").renamed_in_2("rho"),
                                number(&Rms::epsilon, "epsilon")}) +
                 Params{number(&Rms::clip_weights, "clip_weights")});
  add_update(ops, op::rmspropalex_update,
             {"centred RMSProp with momentum", {"n", "g", "delta"}, centered_rmsprop},
             usual_params<Centered>({number(&Centered::gamma1, "gamma1").renamed_in_2("rho"),
                                     number(&Centered::gamma2, "gamma2").renamed_in_2("momentum"),
                                     number(&Centered::epsilon, "epsilon")}) +
                 Params{number(&Centered::clip_weights, "clip_weights")});
  add_update(ops, op::adagrad_update, {"AdaGrad", {"history"}, adagrad},
             usual_params<op::AdagradUpdate>({number(&op::AdagradUpdate::epsilon, "epsilon")}));
  const Params decoupled = Params{required_number(&AdamW::lr, "lr")} + moment_params<AdamW>() +
                           Params{number(&AdamW::wd, "wd"), required_number(&AdamW::eta, "eta"),
                                  number(&AdamW::clip_gradient, "clip_gradient")};
  add_update(ops, op::adamw_update,
             {"Adam with decoupled decay", {"mean", "var"}, adamw, false, true}, decoupled);
  add_update(ops, op::mp_adamw_update,
             {"Adam with decoupled decay", {"mean", "var", "weight32"}, adamw, false, true},
             decoupled);
  add_update(ops, op::adabelief_update, {"AdaBelief", {"mean", "var"}, adabelief, false, true},
             decoupled);
  add_update(ops, op::mp_adabelief_update,
             {"AdaBelief", {"mean", "var", "weight32"}, adabelief, false, true}, decoupled);
  ops.add(
      op::group_adagrad_update,
      {.doc = "The weight after a step of AdaGrad with one history for each row.",
       .inputs = inputs_with({"history"}),
       .params = {required_number(&Group::lr, "lr"), number(&Group::rescale_grad, "rescale_grad"),
                  number(&Group::clip_gradient, "clip_gradient"),
                  number(&Group::epsilon, "epsilon")},
       .infer = infer_group_adagrad,
       .types = floating_types,
       .lower = lower_group_adagrad});
}

// With a master copy, which is the last input, the direction and its norms are float32.
template <bool kHasMaster>
void add_lamb(Registry& ops, op::Function<op::LambDirection> first,
              op::Function<op::LambStep> second) {
  using Direction = op::LambDirection;
  using Move = op::LambStep;
  constexpr int kWeight = kHasMaster ? 4 : 0;
  std::vector<InputRule> moments = inputs_with({"mean", "var"});
  std::vector<InputRule> norms = {"weight", "g", "r1", "r2"};
  if (kHasMaster) {
    moments.emplace_back("weight32");
    norms.emplace_back(state("weight32"));
  }
  ops.add(first, {.doc = "The direction of a step of LAMB.",
                  .inputs = moments,
                  .params = moment_params<Direction>() +
                            Params{required_number(&Direction::t, "t"),
                                   param(&Direction::bias_correction, "bias_correction",
                                         update_doc("bias_correction")),
                                   required_number(&Direction::wd, "wd"),
                                   number(&Direction::rescale_grad, "rescale_grad"),
                                   number(&Direction::clip_gradient, "clip_gradient")},
                  .infer = same_shapes,
                  .types =
                      [](Types& t) {
                        t.equate({0, 1});
                        t.equate(ir::axis_range(kHasMaster ? 2 : 0, t.port_count()));
                        if (kHasMaster) t.unify(t.output(), DType::kFloat32);
                      },
                  .lower =
                      [](const Direction& p, Inputs& in) {
                        return lamb_direction(UpdateTerms(in, 0, kWeight), p.bias_correction);
                      }});
  ops.add(second,
          {.doc = "The weight after a step of LAMB in direction g, given the norms r1 of the "
                  "weight and r2 of g.",
           .inputs = norms,
           .params = {required_number(&Move::lr, "lr"), number(&Move::lower_bound, "lower_bound"),
                      number(&Move::upper_bound, "upper_bound")},
           .infer =
               [](Shapes& s) {
                 infer_update_shapes(s, 0, 2, 0);
                 s.equate(0, kWeight);
               },
           .types =
               [](Types& t) {
                 t.equate({0, t.output()});
                 t.equate({kWeight, 1, 2, 3});
               },
           .lower =
               [](Inputs& in) {
                 const UpdateTerms step(in, 0, kWeight);
                 return lamb_step(step, step.input(1), reshape(step.input(2), {}),
                                  reshape(step.input(3), {}));
               }});
}

}  // namespace

void add_optimizer_ops(Registry& ops) {
  add_descents(ops);
  add_adaptive(ops);
  add_lamb<false>(ops, op::lamb_update_phase1, op::lamb_update_phase2);
  add_lamb<true>(ops, op::mp_lamb_update_phase1, op::mp_lamb_update_phase2);
}

}  // namespace emmex::ops
