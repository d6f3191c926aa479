#pragma once

// The optimizers' formulas, for updates of one weight and of many alike.

#include <map>

#include "ops/registry.h"

namespace emmex::ops {

/// The update of one weight, whose inputs are the weight, its gradient and then its states.
/// Every number is fed at launch, so that a schedule needs no new Plan.
class UpdateTerms {
 public:
  /// `master` is the input to compute with: `first` itself, or a float32 copy of it.
  UpdateTerms(Inputs& in, int first, int master) : in_(in), first_(first), master_(master) {}

  Value input(int index) const { return widened(in_[first_ + index]); }
  Value weight() const { return widened(in_[master_]); }
  /// The parameter of that name, unless `provide` has given another value for it.
  Value number(std::string_view name) const;
  void provide(std::string_view name, Value value);

  Value scaled_gradient() const { return input(1) * number("rescale_grad"); }
  Value decay() const { return weight() * number("wd"); }
  /// A negative limit means none.
  Value clipped(Value x, std::string_view limit = "clip_gradient") const;

  /// From now on, nothing changes where the condition fails.
  void only_if(Value condition) { condition_ = condition; }
  /// Overwrites a state input, and returns the new value.
  Value store(int index, Value state) const;
  /// Stores and returns a state's moving average.
  Value average(int index, std::string_view decay, Value sample) const;
  /// The operator's output for that new weight.
  Value finish(Value weight) const;

 private:
  Inputs& in_;
  int first_;
  int master_;
  std::map<std::string_view, Value> provided_;
  Value condition_;
};

/// Returns the operator's output.
using UpdateRule = Value (*)(UpdateTerms&);

Value sgd(UpdateTerms& step);
Value sgd_with_momentum(UpdateTerms& step);
Value adamw(UpdateTerms& step);
Value adabelief(UpdateTerms& step);
Value lans(UpdateTerms& step);
/// The L2 norm of a whole array, of rank 0.
Value whole_norm(Value x);
Value lamb_direction(const UpdateTerms& step, bool corrects_bias);
Value lamb_step(const UpdateTerms& step, Value direction, Value weight_norm, Value direction_norm);

/// The documentation of a parameter that several optimizers have.
std::string_view update_doc(std::string_view name);

/// A parameter that several optimizers have, fed at launch.
template <class P, class T>
Param number(T P::* member, std::string_view name) {
  return param(member, name, update_doc(name)).at_launch();
}

template <class P, class T>
Param required_number(T P::* member, std::string_view name) {
  return required(member, name, update_doc(name)).at_launch();
}

/// Each group of inputs shares a shape with its output.
void infer_update_shapes(Shapes& s, int first, int count, int output);
/// Each group of inputs shares a dtype with its output, but with a master copy the states are
/// float32.
void infer_update_types(Types& t, int first, int count, int output, bool has_master);

}  // namespace emmex::ops
