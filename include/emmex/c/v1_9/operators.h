#pragma once

// The forms that MXNet 2.0 changed.

#include "emmex/c/shared/operators.h"
#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Submits an operator. It overwrites the arrays in `*outputs`, or outputs new ones if that is
/// null.
int MXImperativeInvoke(AtomicSymbolCreator creator, int num_inputs, NDArrayHandle* inputs,
                       int* num_outputs, NDArrayHandle** outputs, int num_params,
                       const char** param_keys, const char** param_vals);
/// Also writes the outputs' storage types.
int MXImperativeInvokeEx(AtomicSymbolCreator creator, int num_inputs, NDArrayHandle* inputs,
                         int* num_outputs, NDArrayHandle** outputs, int num_params,
                         const char** param_keys, const char** param_vals, const int** out_stypes);
/// Takes as many arguments as MXFuncDescribe says.
int MXFuncInvoke(FunctionHandle fun, NDArrayHandle* use_vars, float* scalar_args,
                 NDArrayHandle* mutate_vars);
int MXFuncInvokeEx(FunctionHandle fun, NDArrayHandle* use_vars, float* scalar_args,
                   NDArrayHandle* mutate_vars, int num_params, char** param_keys,
                   char** param_vals);

#ifdef __cplusplus
}
#endif
