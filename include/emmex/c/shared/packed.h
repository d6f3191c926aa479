#pragma once

// Packed functions: calls by name with tagged values, through which Python reaches NumPy's
// operators.
//
// Type codes: 0 an integer, 1 an unsigned one, 2 a real, 3 a pointer, 4 nothing. In 1.9, 8 is an
// object, 11 a string and 14 an array. In 2.0 those are 7, 8 and 11, and a result of code 10 is the
// position of the argument that was written to.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

int MXNetFuncListGlobalNames(int* out_size, const char*** out_array);
/// Outputs null if there is no such function.
int MXNetFuncGetGlobal(const char* name, MXNetFunctionHandle* out);
/// An array or object that it outputs is the caller's to free.
int MXNetFuncCall(MXNetFunctionHandle func, MXNetValue* arg_values, int* type_codes, int num_args,
                  MXNetValue* ret_val, int* ret_type_code);
/// Does nothing, as all functions are global.
int MXNetFuncFree(MXNetFunctionHandle func);
int MXNetObjectFree(MXNetObjectHandle obj);

#ifdef __cplusplus
}
#endif
