#pragma once

// MXReducePrecisionSymbol, in the form that MXNet 1.9 and 2.0.0.beta1 share.

#include <cstdint>

namespace emmex::c_api {

/// Its arguments after the two handles, in their order.
struct PrecisionArguments {
  std::uint32_t num_args;
  const int* arg_type_data;
  std::uint32_t num_ind_ptr;
  const int* ind_ptr;
  const int* target_dtype;
  int cast_optional_params;
  std::uint32_t num_target_dtype_op_names;
  std::uint32_t num_fp32_op_names;
  std::uint32_t num_widest_dtype_op_names;
  std::uint32_t num_conditional_fp32_op_names;
  std::uint32_t num_excluded_symbols;
  std::uint32_t num_model_params;
  const char** target_dtype_op_names;
  const char** fp32_op_names;
  const char** widest_dtype_op_names;
  const char** conditional_fp32_op_names;
  const char** excluded_symbols;
  const char** conditional_param_names;
  const char** conditional_param_vals;
  const char** model_param_names;
  const char** arg_names;
};

void reduce_precision(void* symbol, void** out, const PrecisionArguments& given);

}  // namespace emmex::c_api
