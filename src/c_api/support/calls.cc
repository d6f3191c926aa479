#include "c_api/support/calls.h"

#include <algorithm>

#include "array/deferred.h"
#include "base/fork.h"
#include "base/parse.h"
#include "c_api/support/arguments.h"
#include "c_api/support/operator_listing.h"
#include "c_api/support/results.h"
#include "c_api/support/symbol_handle.h"
#include "c_api/support/version.h"
#include "emmex/autograd.h"

namespace emmex::c_api {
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
    store.write(results, count, outputs);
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
  if (storage_types == nullptr && is_api_2()) return call();
  if (storage_types == nullptr) return guard([&] { not_null(storage_types, "out_stypes"); });
  return call() != 0 ? -1 : guard([&] { *storage_types = storage_types_of(*outputs, *count); });
}

std::vector<NDArray> call_operator(const ops::Operator& op, const std::vector<NDArray>& inputs,
                                   const Attrs& attrs, const std::vector<NDArray>& outputs,
                                   const std::vector<Symbol>& subgraphs) {
  if (deferred::is_on()) return deferred::invoke(op, inputs, attrs, outputs, subgraphs);
  for (const NDArray& input : inputs) deferred::compute(input);
  for (const NDArray& output : outputs) deferred::compute(output);
  return run_parsed(op, inputs, attrs, outputs, subgraphs);
}

int invoke_operator(void* creator, int input_count, void** inputs, int* output_count,
                    void*** outputs, int parameter_count, const char** keys, const char** values) {
  return guard(
      [&] {
        const ops::Operator& op = operator_of(creator);
        const std::vector<NDArray> arrays = arrays_as_are(inputs, input_count, "inputs");
        const Attrs attrs = parameters_of(op, parameter_count, keys, values);
        compute_outputs(output_count, outputs, [&](const std::vector<NDArray>& targets) {
          return call_operator(op, arrays, attrs, targets);
        });
      },
      "MXImperativeInvoke");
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
  const auto is_set = [&](const char* flag) {
    return flags.contains(flag) && parse_bool(flags.at(flag));
  };
  keeps_states_ = is_set("static_alloc") && is_set("static_shape");
}

CachedFunction::KeptStates CachedFunction::exchange_states(KeptStates next) const {
  const ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  return std::exchange(kept_, std::move(next));
}

CachedFunction::KeptStates CachedFunction::states_for(const std::vector<NDArray>& inputs) const {
  KeptStates result;
  for (const NDArray& input : inputs) result.types.push_back({input.dtype(), input.shape()});
  KeptStates last = exchange_states({});
  if (last.types == result.types) result.states = std::move(last.states);
  // A backward pass that is still to come needs its state as it is.
  for (std::shared_ptr<void>& state : result.states) {
    if (state.use_count() > 1) state.reset();
  }
  return result;
}

std::shared_ptr<const CachedOp> CachedFunction::function() const {
  const ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  return function_;
}

std::vector<NDArray> CachedFunction::operator()(const std::vector<NDArray>& inputs,
                                                const std::vector<NDArray>& outputs,
                                                Context context) const {
  const std::shared_ptr<const CachedOp> current = function();
  const auto run = [&] {
    const bool keeps = keeps_states_ && current->whole_program() == nullptr;
    KeptStates kept = keeps ? states_for(inputs) : KeptStates();
    std::vector<NDArray> results = (*current)(
        inputs, outputs, {.context = context, .training = autograd::is_training()}, kept.states);
    if (keeps) exchange_states(std::move(kept));
    return results;
  };
  return deferred::is_on() ? deferred::record_graph(current->symbol(), inputs, run) : run();
}

void CachedFunction::set_hook(Hook hook, bool sees_inputs) {
  const ForkDelay delay;
  const std::scoped_lock lock(mutex_);
  const bool had_hook = hook_.exchange(hook) != nullptr;
  if (had_hook == (hook != nullptr) && sees_inputs == sees_inputs_) return;
  sees_inputs_ = sees_inputs;
  Monitor monitor = {.sees_inputs = sees_inputs};
  if (hook != nullptr) {
    monitor.report = [this, shown = std::make_shared<MonitorArrays>()](
                         const std::string& name, const graph::Node& node, const NDArray& array) {
      if (const Hook current = hook_)
        current(name.c_str(), node.call.op->name.c_str(), shown->handle_for(name, node, array));
    };
  }
  function_ = std::make_shared<const CachedOp>(function_->symbol(), std::move(monitor));
}

int create_cached_op(void* symbol, int flag_count, const char** keys, const char** values,
                     void** out) {
  return guard(
      [&] {
        void*& result = not_null(out, "out");
        result = new CachedFunction(symbol_of(symbol), attrs_of(flag_count, keys, values));
      },
      "MXCreateCachedOpEx");
}

int invoke_cached_op(void* handle, int input_count, void** inputs, int* output_count,
                     void*** outputs, int device_type, int device_id) {
  return guard(
      [&] {
        const CachedFunction& function = function_of(handle);
        const std::vector<NDArray> arrays = arrays_of(inputs, input_count, "inputs");
        compute_outputs(output_count, outputs, [&](const std::vector<NDArray>& targets) {
          return function(arrays, targets, context_of(device_type, device_id));
        });
      },
      "MXInvokeCachedOp");
}

}  // namespace emmex::c_api
