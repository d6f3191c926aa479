#pragma once

// Operators: the listing, calls on arrays, and operators written in the host language.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Every name and alias.
int MXListAllOpNames(uint32_t* out_size, const char*** out_array);
int NNListAllOpNames(uint32_t* out_size, const char*** out_array);
/// The operator of a name or alias. Its handle needs no freeing.
int NNGetOpHandle(const char* op_name, OpHandle* out);
/// Every operator once.
int MXSymbolListAtomicSymbolCreators(uint32_t* out_size, AtomicSymbolCreator** out_array);
int MXSymbolGetAtomicSymbolName(AtomicSymbolCreator creator, const char** name);
/// The inputs and then the parameters, in strings that are never freed. `key_var_num_args` names
/// the parameter that counts a list of inputs. `return_type` may be null.
int MXSymbolGetAtomicSymbolInfo(AtomicSymbolCreator creator, const char** name,
                                const char** description, uint32_t* num_args,
                                const char*** arg_names, const char*** arg_type_infos,
                                const char*** arg_descriptions, const char** key_var_num_args,
                                const char** return_type);
int NNGetOpInfo(OpHandle op, const char** name, const char** description, uint32_t* num_args,
                const char*** arg_names, const char*** arg_type_infos,
                const char*** arg_descriptions, const char** return_type);
#ifndef EMMEX_MXNET_0_9
/// Defines an `op_type` of the operator Custom. Its callbacks run on the thread that calls the
/// operator.
int MXCustomOpRegister(const char* op_type, CustomOpPropCreator creator);
#endif
/// The legacy functions, which write into arrays that the caller provides.
int MXListFunctions(uint32_t* out_size, FunctionHandle** out_array);
/// Outputs null if there is no such function.
int MXGetFunction(const char* name, FunctionHandle* out);
/// `return_type` may be null.
int MXFuncGetInfo(FunctionHandle fun, const char** name, const char** description,
                  uint32_t* num_args, const char*** arg_names, const char*** arg_type_infos,
                  const char*** arg_descriptions, const char** return_type);
/// How many arrays it reads, numbers it takes and arrays it writes. In `type_mask`, 1 means that
/// the arrays come first in a frontend, and 4 that a handle to no array may take the result.
int MXFuncDescribe(FunctionHandle fun, uint32_t* num_use_vars, uint32_t* num_scalars,
                   uint32_t* num_mutate_vars, int* type_mask);

#ifdef __cplusplus
}
#endif
