#include "c_api/support/precision.h"

#include <algorithm>

#include "c_api/support/arguments.h"
#include "c_api/support/symbol_handle.h"
#include "passes/mixed_precision.h"

namespace emmex::c_api {
namespace {

// The values of condition i reach from ind_ptr[i] to ind_ptr[i + 1].
std::vector<passes::PrecisionRequest::Condition> conditions_of(const PrecisionArguments& given) {
  const std::uint32_t count = given.num_conditional_fp32_op_names;
  if (count == 0) return {};
  if (given.num_ind_ptr != count + 1)
    fail("{} conditions need {} offsets in 'ind_ptr', not {}", count, count + 1, given.num_ind_ptr);
  const auto offsets = list_of(given.ind_ptr, given.num_ind_ptr, "ind_ptr");
  if (offsets[0] != 0 || !std::ranges::is_sorted(offsets)) fail("'ind_ptr' must rise from 0");
  const auto ops = strings_of(given.conditional_fp32_op_names, count, "conditional_fp32_op_names");
  const auto names = strings_of(given.conditional_param_names, count, "conditional_param_names");
  const auto values =
      strings_of(given.conditional_param_vals, offsets.back(), "conditional_param_vals");
  std::vector<passes::PrecisionRequest::Condition> conditions(count);
  for (std::size_t i = 0; i < count; ++i)
    conditions[i] = {
        ops[i], names[i], {values.begin() + offsets[i], values.begin() + offsets[i + 1]}};
  return conditions;
}

}  // namespace

void reduce_precision(void* symbol, void** out, const PrecisionArguments& given) {
  const passes::PrecisionRequest request = {
      .dtype = dtype_from_code(not_null(given.target_dtype, "target_dtype")),
      .low_precision_operators = strings_of(
          given.target_dtype_op_names, given.num_target_dtype_op_names, "target_dtype_op_names"),
      .float32_operators =
          strings_of(given.fp32_op_names, given.num_fp32_op_names, "fp32_op_names"),
      .widest_operators = strings_of(given.widest_dtype_op_names, given.num_widest_dtype_op_names,
                                     "widest_dtype_op_names"),
      .float32_conditions = conditions_of(given),
      .excluded_nodes =
          strings_of(given.excluded_symbols, given.num_excluded_symbols, "excluded_symbols"),
      .dtypes = by_name(given.arg_names, dtypes_of(given.arg_type_data, given.num_args)),
      .parameters =
          strings_of(given.model_param_names, given.num_model_params, "model_param_names"),
      .casts_parameters = given.cast_optional_params != 0};
  return_symbol(out, passes::with_reduced_precision(symbol_of(symbol), request));
}

}  // namespace emmex::c_api
