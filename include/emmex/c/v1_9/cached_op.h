#pragma once

// The forms that MXNet 2.0 changed.

#include "emmex/c/shared/cached_op.h"
#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

int MXCreateCachedOp(SymbolHandle handle, CachedOpHandle* out);
/// Checks the flags. They are hints that change nothing: memory is always planned once for each set
/// of shapes.
int MXCreateCachedOpEx(SymbolHandle handle, int num_flags, const char** keys, const char** vals,
                       CachedOpHandle* out);
/// The same as MXCreateCachedOpEx, as every CachedOp is thread-safe.
int MXCreateCachedOpEX(SymbolHandle handle, int num_flags, const char** keys, const char** vals,
                       CachedOpHandle* out, bool thread_safe);
/// Takes the arrays in the order of NNSymbolListInputNames; outputs are as for MXImperativeInvoke.
int MXInvokeCachedOp(CachedOpHandle handle, int num_inputs, NDArrayHandle* inputs, int* num_outputs,
                     NDArrayHandle** outputs);
int MXInvokeCachedOpEx(CachedOpHandle handle, int num_inputs, NDArrayHandle* inputs,
                       int* num_outputs, NDArrayHandle** outputs, const int** out_stypes);

#ifdef __cplusplus
}
#endif
