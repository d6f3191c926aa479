#include "ops/update_rules.h"

#include <limits>

#include "nn/norms.h"

namespace emmex::ops {
namespace {

Value descent(const UpdateTerms& step) {
  return -step.number("lr") * (step.clipped(step.scaled_gradient()) + step.decay());
}

void skip_if_scale_overflowed(UpdateTerms& step) {
  const Value scale = step.number("rescale_grad");
  step.only_if(is_finite(scale) & not_equal(scale, 0));
}

Value unbiased_average(const UpdateTerms& step, int index, std::string_view decay, Value sample) {
  return step.average(index, decay, sample) / (1 - ir::pow(step.number(decay), step.number("t")));
}

// The trust ratio: the weight's norm, within its bounds, over the direction's.
Value trust(const UpdateTerms& step, Value weight_norm, Value direction_norm) {
  const Value upper = step.number("upper_bound");
  const Value raised = maximum(weight_norm, step.number("lower_bound"));
  const Value norm = where(upper < 0, raised, minimum(raised, upper));
  return where(ir::equal(norm, 0) | ir::equal(direction_norm, 0), 1, norm / direction_norm);
}

}  // namespace

Value UpdateTerms::number(std::string_view name) const {
  const auto found = provided_.find(name);
  return found != provided_.end() ? found->second : in_.scalar(name, weight().dtype());
}

void UpdateTerms::provide(std::string_view name, Value value) {
  provided_[name] = cast(reshape(value, {}), weight().dtype());
}

Value UpdateTerms::clipped(Value x, std::string_view limit) const {
  const Value given = number(limit);
  const Value bound = where(given < 0, std::numeric_limits<double>::infinity(), given);
  return clamp(x, -bound, bound);
}

Value UpdateTerms::store(int index, Value state) const {
  in_.update(first_ + index, condition_ ? where(condition_, state, input(index)) : state);
  return state;
}

Value UpdateTerms::average(int index, std::string_view decay, Value sample) const {
  const Value kept = number(decay);
  return store(index, kept * input(index) + (1 - kept) * sample);
}

Value UpdateTerms::finish(Value weight) const {
  if (master_ != first_) store(master_ - first_, weight);
  return condition_ ? where(condition_, weight, input(0)) : weight;
}

Value sgd(UpdateTerms& step) { return step.finish(step.weight() + descent(step)); }

Value sgd_with_momentum(UpdateTerms& step) {
  return step.finish(step.weight() +
                     step.store(2, step.input(2) * step.number("momentum") + descent(step)));
}

Value adamw(UpdateTerms& step) {
  skip_if_scale_overflowed(step);
  const Value grad = step.clipped(step.scaled_gradient());
  const Value mean = step.average(2, "beta1", grad);
  const Value deviation = sqrt(step.average(3, "beta2", square(grad))) + step.number("epsilon");
  return step.finish(step.weight() -
                     step.number("eta") * (step.number("lr") * mean / deviation + step.decay()));
}

Value whole_norm(Value x) { return reshape(nn::l2_norm(x, ir::all_axes(x.rank())), {}); }

Value lamb_direction(const UpdateTerms& step, bool corrects_bias) {
  const Value grad = step.clipped(step.scaled_gradient());
  const auto moment = [&](int index, std::string_view decay, Value sample) {
    return corrects_bias ? unbiased_average(step, index, decay, sample)
                         : step.average(index, decay, sample);
  };
  const Value mean = moment(2, "beta1", grad);
  return mean / (sqrt(moment(3, "beta2", square(grad))) + step.number("epsilon")) + step.decay();
}

Value lamb_step(const UpdateTerms& step, Value direction, Value weight_norm, Value direction_norm) {
  return step.finish(step.weight() -
                     step.number("lr") * trust(step, weight_norm, direction_norm) * direction);
}

Value adabelief(UpdateTerms& step) {
  skip_if_scale_overflowed(step);
  const Value grad = step.clipped(step.scaled_gradient() + step.decay());
  const Value mean = step.average(2, "beta1", grad);
  const Value kept = step.number("beta2");
  const Value epsilon = step.number("epsilon");
  const Value variance =
      step.store(3, kept * step.input(3) + (1 - kept) * square(grad - mean) + epsilon);
  return step.finish(step.weight() -
                     step.number("eta") * step.number("lr") * mean / (sqrt(variance) + epsilon));
}

Value lans(UpdateTerms& step) {
  const Value scaled = step.scaled_gradient();
  const Value length = whole_norm(scaled);
  const Value grad = step.clipped(where(length > 0, scaled / length, 0));
  const Value deviation =
      sqrt(unbiased_average(step, 3, "beta2", square(grad))) + step.number("epsilon");
  const auto trusted = [&](Value numerator) {
    const Value direction = numerator / deviation + step.decay();
    return trust(step, whole_norm(step.weight()), whole_norm(direction)) * direction;
  };
  const Value kept = step.number("beta1");
  return step.finish(step.weight() -
                     step.number("lr") * (kept * trusted(unbiased_average(step, 2, "beta1", grad)) +
                                          (1 - kept) * trusted(grad)));
}

std::string_view update_doc(std::string_view name) {
  static constexpr std::pair<std::string_view, std::string_view> kDocs[] = {
      {"lr", "The learning rate."},
      {"lrs", "Each weight's learning rate."},
      {"learning_rates", "Each weight's learning rate."},
      {"wd", "The weight decay."},
      {"wds", "Each weight's decay."},
      {"wd_lh", "A decay that bypasses the momentum."},
      {"momentum", "The share of the last step that carries on."},
      {"rescale_grad", "Scales the gradient first."},
      {"clip_gradient", "Limits the gradient's size, unless negative."},
      {"clip_grad", "Limits the gradient's size, unless negative."},
      {"clip_weights", "Limits the new weight's size, unless negative."},
      {"beta1", "The decay of the mean."},
      {"beta2", "The decay of the mean square."},
      {"gamma1", "The decay of the moving averages."},
      {"gamma2", "The share of the last step that carries on."},
      {"epsilon", "Keeps the divisor from zero."},
      {"eps", "Keeps the divisor from zero."},
      {"eta", "Scales the whole step."},
      {"etas", "Scales each weight's whole step."},
      {"t", "The number of this step, from 1."},
      {"step_count", "The number of each weight's step, from 1."},
      {"lamda1", "The strength of the L1 penalty."},
      {"beta", "Smooths each element's learning rate."},
      {"lower_bound", "The least norm that the weight counts with, unless negative."},
      {"upper_bound", "The greatest norm that the weight counts with, unless negative."},
      {"bias_correction", "Make up for the averages' start at zero."}};
  for (const auto& [known, doc] : kDocs) {
    if (known == name) return doc;
  }
  fail("parameter '{}' has no documentation", name);
}

void infer_update_shapes(Shapes& s, int first, int count, int output) {
  for (int port = first; port < first + count; ++port) s.equate(port, s.output(output));
  for (int port = first; port < first + count; ++port) s.unify(port, s[s.output(output)]);
}

void infer_update_types(Types& t, int first, int count, int output, bool has_master) {
  ir::Axes ports = ir::axis_range(first, first + (has_master ? 2 : count));
  ports.push_back(t.output(output));
  t.equate(ports);
  check_floating(t, first);
  for (int port = first + 2; has_master && port < first + count; ++port)
    t.unify(port, DType::kFloat32);
}

}  // namespace emmex::ops
