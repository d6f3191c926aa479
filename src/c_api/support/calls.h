#pragma once

// What calling an operator and calling a CachedOp have in common.

#include <atomic>
#include <map>
#include <mutex>
#include <thread>
#include <tuple>

#include "array/cached_op.h"
#include "base/fork.h"
#include "base/function_ref.h"
#include "c_api/support/results.h"
#include "emmex/sparse.h"
#include "graph/node.h"

namespace emmex::c_api {

using Compute = FunctionRef<std::vector<NDArray>(const std::vector<NDArray>& outputs)>;

/// If `*outputs` is null, returns new handles there. Else it lists `*count` arrays to overwrite;
/// those that are none become the results.
void compute_outputs(int* count, void*** outputs, Compute compute);

/// Makes a C call that returns `*count` outputs, and adds their storage types. Only 2.0 takes null
/// for those.
int with_storage_types(const int** storage_types, const int* count, void*** outputs,
                       FunctionRef<int()> call);

/// Runs an operator, or defers it if this thread does. It overwrites `outputs` unless that is
/// empty.
std::vector<NDArray> call_operator(const ops::Operator& op, const std::vector<NDArray>& inputs,
                                   const Attrs& attrs, const std::vector<NDArray>& outputs,
                                   const std::vector<Symbol>& subgraphs = {});

/// All of MXImperativeInvoke but the storage types.
int invoke_operator(void* creator, int input_count, void** inputs, int* output_count,
                    void*** outputs, int parameter_count, const char** keys, const char** values);

/// The arrays that a monitor's callback gets. As in MXNet, each run writes to the same ones: the
/// frontends' calibration never frees most of its handles, which would keep every run's memory.
class MonitorArrays {
 public:
  /// For the callback to free.
  void* handle_for(const std::string& name, const graph::Node& node, const NDArray& array) {
    if (storage_of(array) != Storage::kDense) return lent_handle(array);
    NDArray& kept = kept_for(name, node);
    if (!kept.is_none() && kept.shape() == array.shape() && kept.dtype() == array.dtype() &&
        kept.context() == array.context()) {
      array.copy_to(kept);
    } else {
      kept = array.copy();
    }
    return lent_handle(kept);
  }

 private:
  NDArray& kept_for(const std::string& name, const graph::Node& node) {
    const ForkDelay delay;
    const std::scoped_lock lock(mutex_);
    return kept_[{std::this_thread::get_id(), &node, name}];
  }

  std::mutex mutex_;
  std::map<std::tuple<std::thread::id, const graph::Node*, std::string>, NDArray> kept_;
};

/// What a CachedOpHandle points to.
class CachedFunction {
 public:
  using Hook = void (*)(const char* name, const char* op, void* array);

  CachedFunction(const Symbol& symbol, const Attrs& flags);

  Symbol symbol() const { return function()->symbol(); }
  /// `context` is for a graph without inputs.
  std::vector<NDArray> operator()(const std::vector<NDArray>& inputs,
                                  const std::vector<NDArray>& outputs, Context context) const;
  /// Gluon sets it anew before every call, so only a change of kind builds the function again.
  void set_hook(Hook hook, bool sees_inputs);

 private:
  /// With static_alloc and static_shape, what opaque operators keep between calls on inputs of the
  /// same types.
  struct KeptStates {
    std::vector<ir::Type> types;
    CachedOp::States states;
  };

  std::shared_ptr<const CachedOp> function() const;
  /// A call takes the states away, so that no other thread's call shares them.
  KeptStates exchange_states(KeptStates next) const;
  KeptStates states_for(const std::vector<NDArray>& inputs) const;

  mutable std::mutex mutex_;
  std::shared_ptr<const CachedOp> function_;
  std::atomic<Hook> hook_ = nullptr;
  bool sees_inputs_ = false;
  bool keeps_states_ = false;
  mutable KeptStates kept_;
};

inline CachedFunction& function_of(void* handle) { return object_of<CachedFunction>(handle); }

int create_cached_op(void* symbol, int flag_count, const char** keys, const char** values,
                     void** out);
int invoke_cached_op(void* handle, int input_count, void** inputs, int* output_count,
                     void*** outputs, int device_type = 1, int device_id = 0);

}  // namespace emmex::c_api
