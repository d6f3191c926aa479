// The C functions that call operators, legacy functions and CachedOps before 2.0.

#include "c_api/support/calls.h"

#include "c_api/support/legacy_functions.h"
#include "emmex/c/v1_9/cached_op.h"
#include "emmex/c/v1_9/operators.h"

using namespace emmex::c_api;

int MXImperativeInvoke(AtomicSymbolCreator creator, int num_inputs, NDArrayHandle* inputs,
                       int* num_outputs, NDArrayHandle** outputs, int num_params,
                       const char** param_keys, const char** param_vals) {
  return invoke_operator(creator, num_inputs, inputs, num_outputs, outputs, num_params, param_keys,
                         param_vals);
}

int MXImperativeInvokeEx(AtomicSymbolCreator creator, int num_inputs, NDArrayHandle* inputs,
                         int* num_outputs, NDArrayHandle** outputs, int num_params,
                         const char** param_keys, const char** param_vals, const int** out_stypes) {
  return with_storage_types(out_stypes, num_outputs, outputs, [&] {
    return invoke_operator(creator, num_inputs, inputs, num_outputs, outputs, num_params,
                           param_keys, param_vals);
  });
}

int MXFuncInvoke(FunctionHandle fun, NDArrayHandle* use_vars, float* scalar_args,
                 NDArrayHandle* mutate_vars) {
  return invoke_legacy_function(fun, use_vars, scalar_args, mutate_vars, 0, nullptr, nullptr);
}

int MXFuncInvokeEx(FunctionHandle fun, NDArrayHandle* use_vars, float* scalar_args,
                   NDArrayHandle* mutate_vars, int num_params, char** param_keys,
                   char** param_vals) {
  return invoke_legacy_function(fun, use_vars, scalar_args, mutate_vars, num_params, param_keys,
                                param_vals);
}

int MXCreateCachedOp(SymbolHandle handle, CachedOpHandle* out) {
  return create_cached_op(handle, 0, nullptr, nullptr, out);
}

int MXCreateCachedOpEx(SymbolHandle handle, int num_flags, const char** keys, const char** vals,
                       CachedOpHandle* out) {
  return create_cached_op(handle, num_flags, keys, vals, out);
}

int MXCreateCachedOpEX(SymbolHandle handle, int num_flags, const char** keys, const char** vals,
                       CachedOpHandle* out, bool /*thread_safe*/) {
  return create_cached_op(handle, num_flags, keys, vals, out);
}

int MXInvokeCachedOp(CachedOpHandle handle, int num_inputs, NDArrayHandle* inputs, int* num_outputs,
                     NDArrayHandle** outputs) {
  return invoke_cached_op(handle, num_inputs, inputs, num_outputs, outputs);
}

int MXInvokeCachedOpEx(CachedOpHandle handle, int num_inputs, NDArrayHandle* inputs,
                       int* num_outputs, NDArrayHandle** outputs, const int** out_stypes) {
  return with_storage_types(out_stypes, num_outputs, outputs, [&] {
    return invoke_cached_op(handle, num_inputs, inputs, num_outputs, outputs);
  });
}
