#pragma once

// What calling an operator and calling a CachedOp have in common.

#include <atomic>
#include <mutex>

#include "array/cached_op.h"
#include "base/function_ref.h"

namespace emmex::abi {

using Compute = FunctionRef<std::vector<NDArray>(const std::vector<NDArray>& outputs)>;

/// If `*outputs` is null, gives new handles there. Else it lists `*count` arrays to overwrite;
/// those that are none become the results.
void compute_outputs(int* count, void*** outputs, Compute compute);

/// Makes a C call that gives `*count` outputs, and adds their storage types.
int with_storage_types(const int** storage_types, const int* count, void*** outputs,
                       FunctionRef<int()> call);

/// What a CachedOpHandle points to.
class CachedFunction {
 public:
  using Hook = void (*)(const char* name, const char* op, void* array);

  CachedFunction(const Symbol& symbol, const Attrs& flags);

  std::vector<NDArray> operator()(const std::vector<NDArray>& inputs,
                                  const std::vector<NDArray>& outputs) const;
  /// Gluon sets it anew before every call, so only a change of kind builds the function again.
  void set_hook(Hook hook, bool sees_inputs);

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const CachedOp> function_;
  std::atomic<Hook> hook_ = nullptr;
  bool sees_inputs_ = false;
};

}  // namespace emmex::abi
