#pragma once

// Packed functions: calls by name with tagged values, which `mx.np.zeros` and `mx.np.tensordot`
// use.

#include "emmex/c/v1_9/types.h"

#ifdef __cplusplus
extern "C" {
#endif

int MXNetFuncListGlobalNames(int* out_size, const char*** out_array);
/// Gives null if there is no such function.
int MXNetFuncGetGlobal(const char* name, MXNetFunctionHandle* out);
/// An array or object that it gives is the caller's to free.
int MXNetFuncCall(MXNetFunctionHandle func, MXNetValue* arg_values, int* type_codes, int num_args,
                  MXNetValue* ret_val, int* ret_type_code);
/// Does nothing, as all functions are global.
int MXNetFuncFree(MXNetFunctionHandle func);
int MXNetObjectFree(MXNetObjectHandle obj);

#ifdef __cplusplus
}
#endif
