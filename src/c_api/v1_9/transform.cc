// The C functions for mixed precision and extension libraries, in 1.9's form.

#include "emmex/c/v1_9/transform.h"

#include "c_api/support/arguments.h"
#include "c_api/support/precision.h"
#include "c_api/support/version.h"
#include "extension/library.h"

using namespace emmex;
using namespace emmex::c_api;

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
                            const char** arg_names) {
  return guard([&] {
    // clang-format off
    reduce_precision(sym_handle, ret_sym_handle,
        {num_args, arg_type_data, num_ind_ptr, ind_ptr, target_dtype, cast_optional_params,
         num_target_dtype_op_names, num_fp32_op_names, num_widest_dtype_op_names,
         num_conditional_fp32_op_names, num_excluded_symbols, num_model_params,
         target_dtype_op_names, fp32_op_names, widest_dtype_op_names, conditional_fp32_op_names,
         excluded_symbols, conditional_param_names, conditional_param_vals, model_param_names,
         arg_names});
    // clang-format on
  });
}

int MXLoadLib(const char* path, unsigned verbose) {
  return guard(
      [&] { extension::load_library(path_of(path), static_cast<int>(kApi), verbose != 0); });
}
