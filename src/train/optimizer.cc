#include "train/optimizer.h"

#include <cmath>
#include <numbers>

#include "base/error.h"
#include "emmex/ops/optimizer.h"

namespace emmex::train {
namespace {

constexpr double kMomentum = 0.9;

bool is_adam(std::string_view optimizer) {
  if (optimizer != "sgd" && optimizer != "adam") {
    fail("the optimizer is sgd or adam, not '{}'", optimizer);
  }
  return optimizer == "adam";
}

// Adam's averages start at zero, so the early ones are too small by a known factor.
double bias_correction(std::int64_t step) {
  constexpr op::AdamUpdate kDefaults;
  const auto count = static_cast<double>(step + 1);
  return std::sqrt(1 - std::pow(kDefaults.beta2, count)) / (1 - std::pow(kDefaults.beta1, count));
}

}  // namespace

double default_learning_rate(std::string_view optimizer) {
  return is_adam(optimizer) ? 0.001 : 0.02;
}

Optimizer::Optimizer(std::string_view name, std::vector<Parameter> parameters, double weight_decay)
    : is_adam_(is_adam(name)), parameters_(std::move(parameters)), weight_decay_(weight_decay) {
  const std::vector<std::string> slots = is_adam_ ? std::vector<std::string>{"mean:", "variance:"}
                                                  : std::vector<std::string>{"momentum:"};
  for (const Parameter& p : parameters_) {
    for (const std::string& slot : slots) {
      state_.emplace(slot + p.name,
                     NDArray::zeros(p.weight.shape(), p.weight.dtype(), p.weight.context()));
    }
  }
}

void Optimizer::update(double learning_rate, std::int64_t step) const {
  for (const Parameter& p : parameters_) {
    const double lr = learning_rate * p.lr_mult;
    const double wd = weight_decay_ * p.wd_mult;
    if (is_adam_) {
      op::adam_update.into(
          p.weight,
          {p.weight, p.gradient, state_.at("mean:" + p.name), state_.at("variance:" + p.name)},
          {.lr = lr * bias_correction(step), .wd = wd, .rescale_grad = p.gradient_scale});
    } else {
      op::sgd_mom_update.into(
          p.weight, {p.weight, p.gradient, state_.at("momentum:" + p.name)},
          {.lr = lr, .momentum = kMomentum, .wd = wd, .rescale_grad = p.gradient_scale});
    }
  }
}

double schedule_factor(std::string_view schedule, std::int64_t epoch, std::int64_t batch,
                       std::int64_t batch_count) {
  if (schedule == "constant") return 1;
  if (schedule != "cosine") fail("the schedule is cosine or constant, not '{}'", schedule);
  // The rate anneals to zero within each epoch, so every epoch's checkpoint is fit to use.
  const double part = static_cast<double>(batch) / static_cast<double>(batch_count);
  return (1 + std::cos(std::numbers::pi * part)) / 2 / std::sqrt(static_cast<double>(epoch + 1));
}

}  // namespace emmex::train
