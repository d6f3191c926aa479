// The C functions that list operators and legacy functions, and that hook and free CachedOps.

#include "emmex/c/shared/operators.h"

#include "c_api/support/arguments.h"
#include "c_api/support/calls.h"
#include "c_api/support/legacy_functions.h"
#include "c_api/support/operator_listing.h"
#include "emmex/c/shared/cached_op.h"

using namespace emmex;
using namespace emmex::c_api;

int MXListAllOpNames(uint32_t* out_size, const char*** out_array) {
  return guard([&] { return_items(operator_lists().names, out_size, out_array); });
}

int NNListAllOpNames(uint32_t* out_size, const char*** out_array) {
  return MXListAllOpNames(out_size, out_array);
}

int NNGetOpHandle(const char* op_name, OpHandle* out) {
  return guard(
      [&] { not_null(out, "out") = handle_of(operator_called(string_of(op_name, "op_name"))); });
}

int MXSymbolListAtomicSymbolCreators(uint32_t* out_size, AtomicSymbolCreator** out_array) {
  return guard([&] { return_items(operator_lists().handles, out_size, out_array); });
}

int MXSymbolGetAtomicSymbolName(AtomicSymbolCreator creator, const char** name) {
  return guard([&] { not_null(name, "name") = listing_of(operator_of(creator)).name().c_str(); });
}

int MXSymbolGetAtomicSymbolInfo(AtomicSymbolCreator creator, const char** name,
                                const char** description, uint32_t* num_args,
                                const char*** arg_names, const char*** arg_type_infos,
                                const char*** arg_descriptions, const char** key_var_num_args,
                                const char** return_type) {
  return guard([&] {
    const ops::Operator& op = operator_of(creator);
    listing_of(op).write(
        {name, description, num_args, arg_names, arg_type_infos, arg_descriptions});
    not_null(key_var_num_args, "key_var_num_args") = op.count_param.c_str();
    if (return_type != nullptr) *return_type = nullptr;
  });
}

int NNGetOpInfo(OpHandle op, const char** name, const char** description, uint32_t* num_args,
                const char*** arg_names, const char*** arg_type_infos,
                const char*** arg_descriptions, const char** return_type) {
  const char* count_name = nullptr;
  return MXSymbolGetAtomicSymbolInfo(op, name, description, num_args, arg_names, arg_type_infos,
                                     arg_descriptions, &count_name, return_type);
}

int MXListFunctions(uint32_t* out_size, FunctionHandle** out_array) {
  return guard([&] { return_items(legacy_functions(), out_size, out_array); });
}

int MXGetFunction(const char* name, FunctionHandle* out) {
  return guard([&] {
    const std::string_view wanted = string_of(name, "name");
    not_null(out, "out") = nullptr;
    for (const FunctionHandle handle : legacy_functions()) {
      if (legacy_function_of(handle).listing.name() == wanted) *out = handle;
    }
  });
}

int MXFuncGetInfo(FunctionHandle fun, const char** name, const char** description,
                  uint32_t* num_args, const char*** arg_names, const char*** arg_type_infos,
                  const char*** arg_descriptions, const char** return_type) {
  return guard([&] {
    legacy_function_of(fun).listing.write(
        {name, description, num_args, arg_names, arg_type_infos, arg_descriptions});
    if (return_type != nullptr) *return_type = "";
  });
}

int MXFuncDescribe(FunctionHandle fun, uint32_t* num_use_vars, uint32_t* num_scalars,
                   uint32_t* num_mutate_vars, int* type_mask) {
  return guard([&] {
    const LegacyFunction& function = legacy_function_of(fun);
    not_null(num_use_vars, "num_use_vars") = function.array_count;
    not_null(num_scalars, "num_scalars") = function.scalar_count;
    not_null(num_mutate_vars, "num_mutate_vars") = 1;
    not_null(type_mask, "type_mask") = function.type_mask;
  });
}

int MXFreeCachedOp(CachedOpHandle handle) {
  return guard([&] { delete static_cast<CachedFunction*>(handle); });
}

int MXCachedOpRegisterOpHook(NDArrayHandle handle, CachedOpMonitorCallback callback,
                             bool monitor_all) {
  return guard([&] { function_of(handle).set_hook(callback, monitor_all); });
}
