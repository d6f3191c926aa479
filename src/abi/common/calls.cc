#include "abi/common/calls.h"

#include <algorithm>

#include "abi/common/arguments.h"
#include "abi/common/results.h"
#include "base/parse.h"
#include "emmex/autograd.h"

namespace emmex::abi {
namespace {

// They choose among MXNet's ways to plan memory and to batch work. A Plan always does all of that.
void check_flag(const std::string& key, const std::string& value) {
  if (key == "static_alloc" || key == "static_shape" || key == "is_dynamic") {
    parse_bool(value);
  } else if (key == "inline_limit" || key == "forward_bulk_size" || key == "backward_bulk_size") {
    parse_integer(value);
  } else if (key == "data_indices" || key == "param_indices") {
    parse_shape(value);
  } else {
    fail(
        "there is no such flag; there are static_alloc, static_shape, is_dynamic, inline_limit, "
        "forward_bulk_size, backward_bulk_size, data_indices and param_indices");
  }
}

}  // namespace

void compute_outputs(int* count, void*** outputs, Compute compute) {
  not_null(count, "num_outputs");
  if (not_null(outputs, "outputs") == nullptr) {
    const std::vector<NDArray> results = compute({});
    thread_local Handles store;
    store.give(results, count, outputs);
    return;
  }
  const std::vector<NDArray> targets = arrays_of(*outputs, *count, "outputs");
  if (!targets.empty() && std::ranges::none_of(targets, &NDArray::is_none)) {
    compute(targets);
    return;
  }
  const std::vector<NDArray> results = compute({});
  if (results.size() != targets.size())
    fail("there are {} outputs, but {} arrays were given for them", results.size(), *count);
  for (std::size_t i = 0; i < results.size(); ++i) {
    array_of((*outputs)[i]) =
        targets[i].is_none() ? results[i] : delivered({results[i]}, {targets[i]})[0];
  }
}

int with_storage_types(const int** storage_types, const int* count, void*** outputs,
                       FunctionRef<int()> call) {
  if (storage_types == nullptr) return guard([&] { not_null(storage_types, "out_stypes"); });
  return call() != 0 ? -1 : guard([&] { *storage_types = storage_types_of(*outputs, *count); });
}

CachedFunction::CachedFunction(const Symbol& symbol, const Attrs& flags) {
  for (const auto& [key, value] : flags) {
    try {
      check_flag(key, value);
    } catch (const Error& error) {
      rethrow_at(text("CachedOp: flag '{}'", key), error);
    }
  }
  function_ = std::make_shared<const CachedOp>(symbol);
}

std::vector<NDArray> CachedFunction::operator()(const std::vector<NDArray>& inputs,
                                                const std::vector<NDArray>& outputs) const {
  const std::shared_ptr<const CachedOp> function = [&] {
    const std::scoped_lock lock(mutex_);
    return function_;
  }();
  CachedOp::States states;
  return (*function)(inputs, outputs, {.training = autograd::is_training()}, states);
}

void CachedFunction::set_hook(Hook hook, bool sees_inputs) {
  const std::scoped_lock lock(mutex_);
  const bool had_hook = hook_.exchange(hook) != nullptr;
  if (had_hook == (hook != nullptr) && sees_inputs == sees_inputs_) return;
  sees_inputs_ = sees_inputs;
  Monitor monitor = {.sees_inputs = sees_inputs};
  if (hook != nullptr) {
    monitor.report = [this](const std::string& name, const graph::Node& node,
                            const NDArray& array) {
      if (const Hook current = hook_)
        current(name.c_str(), node.call.op->name.c_str(), lent_handle(array));
    };
  }
  function_ = std::make_shared<const CachedOp>(function_->symbol(), std::move(monitor));
}

}  // namespace emmex::abi
