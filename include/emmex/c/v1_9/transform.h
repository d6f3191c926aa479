#pragma once

// The forms that MXNet 2.0 changed.

#include "emmex/c/shared/transform.h"
#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

int MXReducePrecisionSymbol(SymbolHandle sym_handle, SymbolHandle* ret_sym_handle,
                            uint32_t num_args, const int* arg_type_data, uint32_t num_ind_ptr,
                            const int* ind_ptr, const int* target_dtype, int cast_optional_params,
                            uint32_t num_target_dtype_op_names, uint32_t num_fp32_op_names,
                            uint32_t num_widest_dtype_op_names,
                            uint32_t num_conditional_fp32_op_names, uint32_t num_excluded_symbols,
                            uint32_t num_model_params, const char** target_dtype_op_names,
                            const char** fp32_op_names, const char** widest_dtype_op_names,
                            const char** conditional_fp32_op_names, const char** excluded_symbols,
                            const char** conditional_param_names,
                            const char** conditional_param_vals, const char** model_param_names,
                            const char** arg_names);
int MXLoadLib(const char* path, unsigned verbose);

#ifdef __cplusplus
}
#endif
