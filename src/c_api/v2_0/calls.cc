// The C functions that call operators, legacy functions and CachedOps, in 2.0's form.

#include "emmex/c/v2_0/calls.h"

#include "c_api/support/arguments.h"
#include "c_api/support/calls.h"
#include "c_api/support/legacy_functions.h"
#include "c_api/support/packed_values.h"
#include "c_api/support/symbol_handle.h"
#include "graph/editing.h"

using namespace emmex;
using namespace emmex::c_api;

int MXImperativeInvoke(AtomicSymbolCreator creator, int num_inputs, NDArrayHandle* inputs,
                       int* num_outputs, NDArrayHandle** outputs, int num_params,
                       const char** param_keys, const char** param_vals, const int** out_stypes) {
  return with_storage_types(out_stypes, num_outputs, outputs, [&] {
    return invoke_operator(creator, num_inputs, inputs, num_outputs, outputs, num_params,
                           param_keys, param_vals);
  });
}

int MXFuncInvoke(FunctionHandle fun, NDArrayHandle* use_vars, float* scalar_args,
                 NDArrayHandle* mutate_vars, int num_params, char** param_keys, char** param_vals) {
  return invoke_legacy_function(fun, use_vars, scalar_args, mutate_vars, num_params, param_keys,
                                param_vals);
}

int MXCreateCachedOp(SymbolHandle handle, int num_flags, const char** keys, const char** vals,
                     CachedOpHandle* out, bool /*thread_safe*/) {
  return create_cached_op(handle, num_flags, keys, vals, out);
}

int MXInvokeCachedOp(CachedOpHandle handle, int num_inputs, NDArrayHandle* inputs,
                     int default_dev_type, int default_dev_id, int* num_outputs,
                     NDArrayHandle** outputs, const int** out_stypes) {
  return with_storage_types(out_stypes, num_outputs, outputs, [&] {
    return invoke_cached_op(handle, num_inputs, inputs, num_outputs, outputs, default_dev_type,
                            default_dev_id);
  });
}

int MXCachedOpGetOptimizedSymbol(CachedOpHandle handle, SymbolHandle* out) {
  return guard([&] { return_symbol(out, graph::deep_copy(function_of(handle).symbol())); });
}

int MXNetObjectTypeKey2Index(const char* type_key, unsigned* out_tindex) {
  return guard([&] {
    not_null(out_tindex, "out_tindex") = packed::type_index_of(string_of(type_key, "type_key"));
  });
}

int MXNetObjectGetTypeIndex(MXNetObjectHandle obj, unsigned* out_tindex) {
  return guard([&] {
    not_null(out_tindex, "out_tindex") =
        packed::type_index_of(not_null(static_cast<const packed::PackedValue*>(obj), "obj"));
  });
}
