#include "array/bound_graph.h"

#include "array/sparse/entries.h"
#include "array/sparse/inference.h"
#include "array/tape.h"
#include "base/collections.h"
#include "base/error.h"
#include "emmex/autograd.h"
#include "graph/inference.h"

namespace emmex {

Context Placement::context_of(const graph::Node& node) const {
  const auto group = node.attrs.find("__ctx_group__");
  return group == node.attrs.end() ? context : value_or(groups, group->second, context);
}

NDArray borrowed(const NDArray& donor, const Shape& shape, DType dtype) {
  if (donor.is_none() || sparse::is_sparse(donor) || donor.dtype() != dtype ||
      donor.size() < shape.size())
    return {};
  return donor.detach().view({donor.size()}).slice(0, shape.size()).view(shape);
}

BoundGraph::BoundGraph(const Symbol& symbol, Placement placement, std::vector<NDArray> arrays,
                       std::vector<Gradient> gradients, const std::vector<NDArray>& donors)
    : function_(std::make_unique<CachedOp>(symbol)),
      placement_(std::move(placement)),
      arrays_(std::move(arrays)),
      gradients_(std::move(gradients)),
      signature_{placement_.context} {
  engine::check_available(placement_.context);
  for (std::size_t i = 0; const graph::Node* variable : function_->order().variables()) {
    const NDArray& array = arrays_.at(i);
    const auto& [gradient, request] = gradients_.at(i++);
    if (array.is_none()) fail("no array is bound to '{}'", variable->name);
    signature_.inputs.push_back(array.state().type);
    signature_.gradients.push_back(request);
    needs_steps_ = needs_steps_ || sparse::is_sparse(array);
    if (request == GradReq::kNull) continue;
    if (gradient.is_none() || gradient.shape() != array.shape()) {
      fail("the gradient of '{}' must be {}, as its array is", variable->name, array.shape());
    }
    has_gradients_ = true;
    needs_steps_ = needs_steps_ || sparse::is_sparse(gradient) || gradient.dtype() != array.dtype();
    targets_.push_back(gradient.state().region);
  }
  allocate_outputs(donors);
}

void BoundGraph::allocate_outputs(const std::vector<NDArray>& donors) {
  const graph::NodeOrder& order = function_->order();
  const auto shapes = graph::infer_entry_shapes(order, map_to_vector(arrays_, &NDArray::shape));
  const auto types = graph::infer_entry_types(order, map_to_vector(arrays_, &NDArray::dtype));
  const auto storages = sparse::entry_storages(order, map_to_vector(arrays_, storage_of));
  for (const graph::Entry& head : function_->symbol().heads()) {
    const int entry = order.entry_id(head);
    const Context context = placement_.context_of(*head.node);
    if (!shapes[entry].is_known() || types[entry] == DType::kUnknown) {
      needs_steps_ = true;
      outputs_.push_back(NDArray::empty({0}, DType::kFloat32, context));
      continue;
    }
    const bool may_borrow = outputs_.size() < donors.size() && storages[entry] == Storage::kDense;
    NDArray& output = outputs_.emplace_back(
        borrowed(may_borrow ? donors[outputs_.size()] : NDArray(), shapes[entry], types[entry]));
    if (output.is_none())
      output = sparse::zeros(storages[entry], shapes[entry], types[entry], context);
  }
}

void BoundGraph::set_monitor(Monitor monitor) {
  function_ = std::make_unique<CachedOp>(function_->symbol(), std::move(monitor));
  has_monitor_ = true;
  states_.clear();
}

void BoundGraph::share_plans_with(const BoundGraph& other) {
  if (!other.has_monitor_) function_ = other.function_;
}

const graph::Executable& BoundGraph::executable(bool training, bool with_backward) {
  auto& compiled = executables_[training ? 1 : 0][with_backward ? 1 : 0];
  if (compiled == nullptr) {
    compiled = function_->whole_program()->compile(
        {signature_.context, signature_.inputs, training,
         with_backward ? signature_.gradients : std::vector<GradReq>()});
  }
  return *compiled;
}

std::size_t BoundGraph::working_bytes() {
  std::size_t total = runs_whole() ? executable(has_gradients_, has_gradients_).arena_bytes() : 0;
  for (const NDArray& output : outputs_) total += output.size_bytes();
  return total;
}

void BoundGraph::run_whole(Pass& pass, bool with_backward) {
  const graph::Executable& compiled = executable(pass.training, with_backward);
  // Positions along a long axis get a larger dtype than inference gave them.
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const auto& [dtype, shape] = compiled.output_types()[i];
    if (outputs_[i].dtype() != dtype)
      outputs_[i] = NDArray::empty(shape, dtype, outputs_[i].context());
  }
  engine::Snapshot saved = compiled.forward(regions_of(arrays_), regions_of(outputs_), pass.values);
  if (with_backward) pass.saved = std::move(saved);
}

// The steps go on a tape whose variables are handles of our own.
void BoundGraph::run_in_steps(Pass& pass) {
  std::vector<NDArray> inputs;
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    inputs.push_back(arrays_[i].detach());
    const auto& [gradient, request] = gradients_[i];
    if (request != GradReq::kNull) autograd::mark_variable(inputs.back(), gradient, request);
  }
  const autograd::Scope recording(true, pass.training);
  pass.recorded_outputs =
      (*function_)(inputs, {}, {.context = placement_.context, .training = pass.training}, states_);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const NDArray result = pass.recorded_outputs[i].detach();
    if (result.state().type == outputs_[i].state().type) {
      result.copy_to(outputs_[i].detach());
    } else {
      outputs_[i] = result.copy();
    }
  }
}

void BoundGraph::forward(bool training) {
  last_pass_.reset();
  Pass pass = {training};
  if (runs_whole()) {
    run_whole(pass, training && has_gradients());
  } else {
    run_in_steps(pass);
  }
  last_pass_ = std::move(pass);
}

void BoundGraph::backward(std::vector<NDArray> head_gradients, bool training) {
  if (!has_gradients()) return;
  if (!last_pass_) forward(training);
  if (head_gradients.size() > outputs_.size()) {
    fail("there are {} outputs, but {} head gradients", outputs_.size(), head_gradients.size());
  }
  const autograd::Scope paused(false, training);
  head_gradients.resize(outputs_.size());
  if (!last_pass_->recorded_outputs.empty()) {
    autograd::backward_retaining_until_write(last_pass_->recorded_outputs,
                                             std::move(head_gradients));
    return;
  }
  const graph::Executable& compiled = executable(last_pass_->training, true);
  graph::Regions arriving(outputs_.size());
  for (int i = 0; i < std::ssize(arriving); ++i) {
    if (!compiled.reads_gradient_of(i)) continue;
    arriving[i] = region_of(sparse::converted(
        autograd::head_gradient(outputs_[i], head_gradients[i], i), Storage::kDense));
  }
  // An inference pass keeps nothing for a backward pass, so it is run again to do so.
  if (!last_pass_->saved) run_whole(*last_pass_, true);
  compiled.backward(*last_pass_->saved, arriving, targets_);
  // The update that comes next must not copy every weight.
  last_pass_->saved->stop_copying();
}

}  // namespace emmex
