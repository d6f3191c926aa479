// Operators over many weights at once.

#include "emmex/ops/multi_optimizer.h"

#include "ops/update_rules.h"

namespace emmex::ops {
namespace {

using op::ArrayCount;
using op::Lars;
using op::MultiAdamW;
using op::MultiAllFinite;
using op::MultiLamb;

struct MultiMethod {
  std::string_view name;
  std::vector<std::string_view> states;
  /// The inputs that follow those of all weights.
  std::vector<std::string> shared{};
};

template <class P>
std::int64_t weight_count(const P& p) {
  if constexpr (std::is_same_v<P, MultiLamb>) {
    return p.num_tensors;
  } else {
    return p.num_weights;
  }
}

std::vector<Input> inputs_of(const MultiMethod& method, bool has_master, std::int64_t weights) {
  std::vector<Input> inputs;
  for (const Input& suffix : numbered_inputs("_", weights)) {
    inputs.insert(inputs.end(), {{"weight" + suffix.name}, {"grad" + suffix.name}});
    for (const std::string_view name : method.states)
      inputs.push_back({std::string(name) + suffix.name, InputRole::kState});
    if (has_master) inputs.push_back({"weight32" + suffix.name, InputRole::kState});
  }
  for (const std::string& name : method.shared) inputs.push_back({name});
  return inputs;
}

// Passes one weight's own hyperparameters to its update, and runs that.
template <class P>
using Rule = Value (*)(const P& p, Inputs& in, int index, UpdateTerms& step);

template <class P>
void add_updates(Registry& ops, op::Function<P> plain, op::Function<P> mixed,
                 const MultiMethod& method, const Params& params, Rule<P> rule) {
  for (const bool has_master : {false, true}) {
    const int count = 2 + static_cast<int>(method.states.size()) + (has_master ? 1 : 0);
    ops.add(
        has_master ? mixed : plain,
        {.doc = text("Many weights after a step of {}{}.", method.name,
                     has_master ? ", made on their float32 copies" : ""),
         .list_inputs = [=](const P& p) { return inputs_of(method, has_master, weight_count(p)); },
         .outputs =
             [](const P& p) {
               return weight_count(p) == 1 ? Outputs(1) : numbered_outputs(weight_count(p));
             },
         .params = params,
         .infer =
             [=](const P& p, Shapes& s) {
               for (int i = 0; i < weight_count(p); ++i)
                 infer_update_shapes(s, i * count, count, i);
             },
         .types =
             [=](const P& p, Types& t) {
               for (int i = 0; i < weight_count(p); ++i)
                 infer_update_types(t, i * count, count, i, has_master);
             },
         .lower =
             [=](const P& p, Inputs& in) {
               Values weights;
               for (int i = 0; i < weight_count(p); ++i) {
                 UpdateTerms step(in, i * count, has_master ? (i + 1) * count - 1 : i * count);
                 weights.push_back(rule(p, in, i, step));
               }
               return weights;
             }});
  }
}

void provide_item(UpdateTerms& step, std::string_view name, Inputs& in, std::string_view list,
                  int index) {
  step.provide(name, in.scalar(list, step.weight().dtype(), index));
}

template <class P, UpdateRule kRule>
Value with_listed_rates(const P& /*p*/, Inputs& in, int index, UpdateTerms& step) {
  provide_item(step, "lr", in, "lrs", index);
  provide_item(step, "wd", in, "wds", index);
  return kRule(step);
}

template <class P, UpdateRule kRule>
Value with_preloaded_rates(const P& p, Inputs& in, int index, UpdateTerms& step) {
  const auto item = [&](int from_end) {
    return index_axis(reshape(in[in.size() - from_end], {p.num_weights}), 0, index);
  };
  step.provide("lr", item(2));
  step.provide("wd", item(1));
  return kRule(step);
}

template <UpdateRule kRule>
Value with_listed_etas(const MultiAdamW& p, Inputs& in, int index, UpdateTerms& step) {
  provide_item(step, "eta", in, "etas", index);
  step.provide("rescale_grad", in.values().back());
  return with_listed_rates<MultiAdamW, kRule>(p, in, index, step);
}

void provide_lamb_items(Inputs& in, int index, UpdateTerms& step) {
  provide_item(step, "lr", in, "learning_rates", index);
  provide_item(step, "wd", in, "wds", index);
  provide_item(step, "t", in, "step_count", index);
}

Value multi_lans(const MultiLamb& /*p*/, Inputs& in, int index, UpdateTerms& step) {
  provide_lamb_items(in, index, step);
  return lans(step);
}

Value multi_lamb(const MultiLamb& p, Inputs& in, int index, UpdateTerms& step) {
  provide_lamb_items(in, index, step);
  const Value direction = lamb_direction(step, p.bias_correction);
  return lamb_step(step, direction, whole_norm(step.weight()), whole_norm(direction));
}

template <class P>
Param count_param() {
  return param(&P::num_weights, "num_weights", "The number of weights.").at_least(1);
}

template <class P>
Params sgd_params() {
  Params params;
  if constexpr (requires { &P::lrs; })
    params = {required_number(&P::lrs, "lrs"), required_number(&P::wds, "wds")};
  if constexpr (requires { &P::momentum; }) params.push_back(number(&P::momentum, "momentum"));
  return params + Params{number(&P::rescale_grad, "rescale_grad"),
                         number(&P::clip_gradient, "clip_gradient"), count_param<P>()};
}

void add_multi_updates(Registry& ops) {
  constexpr std::string_view kPlain = "gradient descent";
  constexpr std::string_view kHeavy = "gradient descent with momentum";
  using AdamW = MultiAdamW;
  using Lamb = MultiLamb;
  add_updates(ops, op::multi_sgd_update, op::multi_mp_sgd_update, {kPlain, {}},
              sgd_params<op::MultiSgd>(), with_listed_rates<op::MultiSgd, sgd>);
  add_updates(ops, op::multi_sgd_mom_update, op::multi_mp_sgd_mom_update, {kHeavy, {"mom"}},
              sgd_params<op::MultiSgdMom>(), with_listed_rates<op::MultiSgdMom, sgd_with_momentum>);
  add_updates(ops, op::preloaded_multi_sgd_update, op::preloaded_multi_mp_sgd_update,
              {kPlain, {}, {"lrs", "wds"}}, sgd_params<op::PreloadedSgd>(),
              with_preloaded_rates<op::PreloadedSgd, sgd>);
  add_updates(ops, op::preloaded_multi_sgd_mom_update, op::preloaded_multi_mp_sgd_mom_update,
              {kHeavy, {"mom"}, {"lrs", "wds"}}, sgd_params<op::PreloadedSgdMom>(),
              with_preloaded_rates<op::PreloadedSgdMom, sgd_with_momentum>);
  const Params decoupled = {required_number(&AdamW::lrs, "lrs"),
                            number(&AdamW::beta1, "beta1"),
                            number(&AdamW::beta2, "beta2"),
                            number(&AdamW::epsilon, "epsilon"),
                            required_number(&AdamW::wds, "wds"),
                            required_number(&AdamW::etas, "etas"),
                            number(&AdamW::clip_gradient, "clip_gradient"),
                            count_param<AdamW>()};
  add_updates(ops, op::multi_adamw_update, op::multi_mp_adamw_update,
              {"Adam with decoupled decay", {"mean", "var"}, {"rescale_grad"}}, decoupled,
              with_listed_etas<adamw>);
  add_updates(ops, op::multi_adabelief_update, op::multi_mp_adabelief_update,
              {"AdaBelief", {"mean", "var"}, {"rescale_grad"}}, decoupled,
              with_listed_etas<adabelief>);
  const Params layerwise = {required_number(&Lamb::learning_rates, "learning_rates"),
                            number(&Lamb::beta1, "beta1"),
                            number(&Lamb::beta2, "beta2"),
                            number(&Lamb::epsilon, "epsilon"),
                            required_number(&Lamb::wds, "wds"),
                            number(&Lamb::rescale_grad, "rescale_grad"),
                            number(&Lamb::lower_bound, "lower_bound"),
                            number(&Lamb::upper_bound, "upper_bound"),
                            number(&Lamb::clip_gradient, "clip_gradient")};
  const Params correction = {
      param(&Lamb::bias_correction, "bias_correction", update_doc("bias_correction"))};
  const Params counts = {
      required_number(&Lamb::step_count, "step_count"),
      param(&Lamb::num_tensors, "num_tensors", "The number of weights.").at_least(1)};
  add_updates(ops, op::multi_lamb_update, op::multi_mp_lamb_update, {"LAMB", {"mean", "var"}},
              layerwise + correction + counts, multi_lamb);
  add_updates(ops, op::multi_lans_update, op::multi_mp_lans_update, {"LANS", {"mean", "var"}},
              layerwise + counts, multi_lans);
}

Value lower_lars(Inputs& in) {
  const Values numbers = in.scalars(in[0].dtype());
  const Value weight_norm = sqrt(in[1]);
  const Value trust =
      numbers[0] * weight_norm / (sqrt(in[2]) * numbers[2] + in[3] * weight_norm + numbers[1]);
  return where((in[1] > 0) & (in[2] > 0), in[0] * trust, in[0]);
}

Value lower_sums_of_squares(const ArrayCount& p, Inputs& in) {
  Values sums;
  for (const Value x : in.values())
    sums.push_back(cast(total(square(as_real(x) * p.scale)), DType::kFloat32));
  return stack(sums, 0);
}

Values lower_reset(Inputs& in) {
  for (int i = 0; i < in.size(); ++i) in.update(i, zeros_like(in[i]));
  return {};
}

// Without init_output, src/array joins the result with what the caller's array holds.
Value lower_all_finite(Inputs& in) {
  Value result = constant(in.graph(), {DType::kBool, {1}}, 1);
  for (const Value x : in.values()) result = result & all(is_finite(x));
  return result;
}

}  // namespace

void add_multi_optimizer_ops(Registry& ops) {
  constexpr std::string_view kFiniteDoc = "1 if every element is finite, else 0.";
  constexpr std::string_view kInitDoc = "Overwrite the output array; else a 0 in it stays.";
  const Params count = {required(&ArrayCount::num_arrays, "num_arrays", kCountDoc).at_least(1)};
  add_multi_updates(ops);
  ops.add(
      op::multi_lars,
      {.doc = "Learning rates, each scaled by the ratio of its weight's norm to its gradient's.",
       .inputs = {"lrs", "weights_sum_sq", "grads_sum_sq", "wds"},
       .params = {required_number(&Lars::eta, "eta"), required_number(&Lars::eps, "eps"),
                  number(&Lars::rescale_grad, "rescale_grad")},
       .infer = same_shapes,
       .types = floating_types,
       .lower = lower_lars});
  ops.add(
      op::multi_sum_sq,
      {.doc = "Each input's sum of squares, as a float32 vector.",
       .list_inputs = [](const ArrayCount& p) { return numbered_inputs("array_", p.num_arrays); },
       .params =
           count +
           Params{param(&ArrayCount::scale, "scale", "Scales each element first.").new_in_2()},
       .types = fixed_type<DType::kFloat32>,
       .lower = lower_sums_of_squares});
  ops.add(op::reset_arrays, {.doc = "Overwrites each input with zeros.",
                             .list_inputs =
                                 [](const ArrayCount& p) {
                                   return numbered_inputs("array_", p.num_arrays,
                                                          InputRole::kState);
                                 },
                             .outputs = [] { return Outputs(); },
                             .params = count,
                             .infer = [](Shapes&) {},
                             .types = [](Types&) {},
                             .lower = lower_reset});
  ops.add(op::all_finite, {.doc = kFiniteDoc,
                           .params = {param(&op::AllFinite::init_output, "init_output", kInitDoc)},
                           .types = fixed_type<DType::kFloat32>,
                           .lower = lower_all_finite});
  ops.add(op::multi_all_finite,
          {.doc = kFiniteDoc,
           .list_inputs =
               [](const MultiAllFinite& p) { return numbered_inputs("array_", p.num_arrays); },
           .params = {param(&MultiAllFinite::num_arrays, "num_arrays", kCountDoc).at_least(1),
                      param(&MultiAllFinite::init_output, "init_output", kInitDoc)},
           .types = fixed_type<DType::kFloat32>,
           .lower = lower_all_finite});
}

}  // namespace emmex::ops
