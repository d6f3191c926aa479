#pragma once

// Operators: the listing, calls on arrays, and operators written in the host language.

#include "emmex/c/v1_9/types.h"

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
/// Submits an operator. It overwrites the arrays in `*outputs`, or gives new ones if that is null.
int MXImperativeInvoke(AtomicSymbolCreator creator, int num_inputs, NDArrayHandle* inputs,
                       int* num_outputs, NDArrayHandle** outputs, int num_params,
                       const char** param_keys, const char** param_vals);
/// Gives the outputs' storage types too.
int MXImperativeInvokeEx(AtomicSymbolCreator creator, int num_inputs, NDArrayHandle* inputs,
                         int* num_outputs, NDArrayHandle** outputs, int num_params,
                         const char** param_keys, const char** param_vals, const int** out_stypes);
/// Defines an `op_type` of the operator Custom. Its callbacks run on the thread that calls the
/// operator.
int MXCustomOpRegister(const char* op_type, CustomOpPropCreator creator);
/// Gives an empty list: all of MXNet's legacy functions are operators here.
int MXListFunctions(uint32_t* out_size, FunctionHandle** out_array);
/// Gives null, which means that there is no such function.
int MXGetFunction(const char* name, FunctionHandle* out);
/// These four fail, as no function has a handle.
int MXFuncGetInfo(FunctionHandle fun, const char** name, const char** description,
                  uint32_t* num_args, const char*** arg_names, const char*** arg_type_infos,
                  const char*** arg_descriptions, const char** return_type);
int MXFuncDescribe(FunctionHandle fun, uint32_t* num_use_vars, uint32_t* num_scalars,
                   uint32_t* num_mutate_vars, int* type_mask);
int MXFuncInvoke(FunctionHandle fun, NDArrayHandle* use_vars, float* scalar_args,
                 NDArrayHandle* mutate_vars);
int MXFuncInvokeEx(FunctionHandle fun, NDArrayHandle* use_vars, float* scalar_args,
                   NDArrayHandle* mutate_vars, int num_params, char** param_keys,
                   char** param_vals);

#ifdef __cplusplus
}
#endif
