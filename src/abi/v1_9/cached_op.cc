#include "emmex/c/v1_9/cached_op.h"

#include "abi/common/arguments.h"
#include "abi/common/calls.h"
#include "abi/common/symbol_handle.h"

using namespace emmex;
using namespace emmex::abi;

namespace {

CachedFunction& function_of(CachedOpHandle handle) {
  return not_null(static_cast<CachedFunction*>(handle), "handle");
}

}  // namespace

int MXCreateCachedOp(SymbolHandle handle, CachedOpHandle* out) {
  return MXCreateCachedOpEx(handle, 0, nullptr, nullptr, out);
}

int MXCreateCachedOpEx(SymbolHandle handle, int num_flags, const char** keys, const char** vals,
                       CachedOpHandle* out) {
  return guard([&] {
    CachedOpHandle& result = not_null(out, "out");
    result = new CachedFunction(symbol_of(handle), attrs_of(num_flags, keys, vals));
  });
}

int MXCreateCachedOpEX(SymbolHandle handle, int num_flags, const char** keys, const char** vals,
                       CachedOpHandle* out, bool /*thread_safe*/) {
  return MXCreateCachedOpEx(handle, num_flags, keys, vals, out);
}

int MXFreeCachedOp(CachedOpHandle handle) {
  return guard([&] { delete static_cast<CachedFunction*>(handle); });
}

int MXInvokeCachedOp(CachedOpHandle handle, int num_inputs, NDArrayHandle* inputs, int* num_outputs,
                     NDArrayHandle** outputs) {
  return guard([&] {
    const CachedFunction& function = function_of(handle);
    const std::vector<NDArray> arrays = arrays_of(inputs, num_inputs, "inputs");
    compute_outputs(num_outputs, outputs,
                    [&](const std::vector<NDArray>& targets) { return function(arrays, targets); });
  });
}

int MXInvokeCachedOpEx(CachedOpHandle handle, int num_inputs, NDArrayHandle* inputs,
                       int* num_outputs, NDArrayHandle** outputs, const int** out_stypes) {
  return with_storage_types(out_stypes, num_outputs, outputs, [&] {
    return MXInvokeCachedOp(handle, num_inputs, inputs, num_outputs, outputs);
  });
}

int MXCachedOpRegisterOpHook(NDArrayHandle handle, CachedOpMonitorCallback callback,
                             bool monitor_all) {
  return guard([&] { function_of(handle).set_hook(callback, monitor_all); });
}
