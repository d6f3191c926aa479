#pragma once

// Calling operators, legacy functions and CachedOps; the objects of packed functions.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Submits an operator. It overwrites the arrays in `*outputs`, or outputs new ones if that is
/// null. `out_stypes`, for their storage types, may be null.
int MXImperativeInvoke(AtomicSymbolCreator creator, int num_inputs, NDArrayHandle* inputs,
                       int* num_outputs, NDArrayHandle** outputs, int num_params,
                       const char** param_keys, const char** param_vals, const int** out_stypes);
/// Takes as many arguments as MXFuncDescribe says.
int MXFuncInvoke(FunctionHandle fun, NDArrayHandle* use_vars, float* scalar_args,
                 NDArrayHandle* mutate_vars, int num_params, char** param_keys, char** param_vals);
/// The flags are hints that change nothing, and every CachedOp is thread-safe.
int MXCreateCachedOp(SymbolHandle handle, int num_flags, const char** keys, const char** vals,
                     CachedOpHandle* out, bool thread_safe);
/// Takes the arrays in the order of NNSymbolListInputNames, and runs on the default device if there
/// are none. Outputs are as for MXImperativeInvoke.
int MXInvokeCachedOp(CachedOpHandle handle, int num_inputs, NDArrayHandle* inputs,
                     int default_dev_type, int default_dev_id, int* num_outputs,
                     NDArrayHandle** outputs, const int** out_stypes);
/// A copy of its symbol: Emmex optimises below the level of operators.
int MXCachedOpGetOptimizedSymbol(CachedOpHandle handle, SymbolHandle* out);
/// The keys are MXNet.ADT, MXNet.Map, MXNet.String, MXNet.Integer, MXNet.Float and
/// MXNet.NDArrayHandle.
int MXNetObjectTypeKey2Index(const char* type_key, unsigned* out_tindex);
int MXNetObjectGetTypeIndex(MXNetObjectHandle obj, unsigned* out_tindex);

#ifdef __cplusplus
}
#endif
