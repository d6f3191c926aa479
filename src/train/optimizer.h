#pragma once

// The optimizers and learning-rate schedules of the training loop.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "emmex/ndarray.h"
#include "emmex/symbol.h"

namespace emmex::train {

/// An array that is learned, and the gradient that each backward pass overwrites.
struct Parameter {
  std::string name;
  NDArray weight;
  NDArray gradient;
  double gradient_scale = 1;
  double lr_mult = 1;
  double wd_mult = 1;
};

/// The rate at which an optimizer usually does well.
double default_learning_rate(std::string_view optimizer);

/// SGD with a momentum of 0.9, or Adam.
class Optimizer {
 public:
  /// `name` is "sgd" or "adam".
  Optimizer(std::string_view name, std::vector<Parameter> parameters, double weight_decay);

  /// Updates every weight; `step` counts the updates before this one.
  void update(double learning_rate, std::int64_t step) const;

  /// The optimizer's state, as `momentum:NAME`, or `mean:NAME` and `variance:NAME`.
  const ByName<NDArray>& state() const { return state_; }

 private:
  bool is_adam_;
  std::vector<Parameter> parameters_;
  double weight_decay_;
  ByName<NDArray> state_;
};

/// The share of the learning rate that a batch gets under the schedule "cosine" or "constant".
/// It doesn't depend on the number of epochs, so a run that is extended equals a longer one.
double schedule_factor(std::string_view schedule, std::int64_t epoch, std::int64_t batch,
                       std::int64_t batch_count);

}  // namespace emmex::train
