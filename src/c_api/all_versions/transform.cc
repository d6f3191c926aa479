// The C functions that quantize and partition graphs.

#include "emmex/c/shared/transform.h"

#include "array/sparse/parts.h"
#include "base/collections.h"
#include "base/numpy_mode.h"
#include "c_api/support/arguments.h"
#include "c_api/support/executor_handle.h"
#include "c_api/support/results.h"
#include "c_api/support/symbol_handle.h"
#include "c_api/support/version.h"
#include "passes/backends.h"
#include "passes/int8/quantize.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

// The list is empty, or has a handle or null for each name.
ByName<NDArray> values_of(const std::vector<std::string>& names, NDArrayHandle* handles,
                          uint32_t count, const char* what) {
  if (count != 0 && count != names.size())
    fail("the symbol has {} {}, but got {}", names.size(), what, count);
  ByName<NDArray> values;
  for (std::size_t i = 0; const NDArray& array : optional_arrays_of(handles, count)) {
    if (!array.is_none()) values.emplace(names[i], array);
    ++i;
  }
  return values;
}

class NamedArrays {
 public:
  void write(const ByName<NDArray>& named, int* count, NDArrayHandle** handles, char*** names) {
    // A caller that expects none may pass null.
    if (named.empty() && (count == nullptr || handles == nullptr || names == nullptr)) return;
    not_null(names, "names") =
        const_cast<char**>(names_.assign(map_to_vector(std::views::keys(named))));
    handles_.write(map_to_vector(std::views::values(named)), count, handles);
  }

 private:
  Strings names_;
  Handles handles_;
};

}  // namespace

int MXQuantizeSymbol(SymbolHandle sym_handle, SymbolHandle* ret_sym_handle, const int* dev_type,
                     uint32_t num_excluded_sym_names, const char** excluded_sym_names,
                     uint32_t num_excluded_op_names, const char** excluded_op_names,
                     uint32_t num_offline, const char** offline_params, const char* quantized_dtype,
                     bool calib_quantize, const char* quantize_mode,
                     const char* quantize_granularity, uint32_t* out_num_calib_names,
                     const char*** out_calib_names) {
  return guard([&] {
    context_of(not_null(dev_type, "dev_type"), 0);  // The graph is the same for every device.
    const passes::QuantizeRequest request = {
        is_api_2() ? passes::Dialect::kOnednn : passes::Dialect::kMkldnn,
        strings_of(excluded_sym_names, num_excluded_sym_names, "excluded_sym_names"),
        strings_of(excluded_op_names, num_excluded_op_names, "excluded_op_names"),
        strings_of(offline_params, num_offline, "offline_params"),
        string_of(quantized_dtype, "quantized_dtype"),
        string_of(quantize_mode, "quantize_mode"),
        string_of(quantize_granularity, "quantize_granularity"),
        calib_quantize};
    passes::QuantizedGraph graph = passes::quantized_graph(symbol_of(sym_handle), request);
    thread_local Strings names;
    names.write(std::move(graph.observed), out_num_calib_names, out_calib_names);
    return_symbol(ret_sym_handle, graph.symbol);
  });
}

int MXSetCalibTableToQuantizedSymbol(SymbolHandle qsym_handle, uint32_t num_layers,
                                     const char** layer_names, const float* low_quantiles,
                                     const float* high_quantiles, SymbolHandle* ret_sym_handle) {
  return guard([&] {
    const auto lows = list_of(low_quantiles, num_layers, "low_quantiles");
    const auto highs = list_of(high_quantiles, num_layers, "high_quantiles");
    std::vector<passes::Interval> ranges(num_layers);
    for (std::size_t i = 0; i < num_layers; ++i) ranges[i] = {lows[i], highs[i]};
    return_symbol(ret_sym_handle,
                  passes::with_calibration(symbol_of(qsym_handle), by_name(layer_names, ranges)));
  });
}

int MXGenBackendSubgraph(SymbolHandle sym_handle, const char* backend,
                         SymbolHandle* ret_sym_handle) {
  return guard([&] {
    const passes::BackendResult result =
        passes::optimized_for(symbol_of(sym_handle), string_of(backend, "backend"));
    if (!result.arguments.empty() || !result.auxiliary_states.empty())
      fail("backend '{}' adds arrays, which only MXOptimizeForBackend can give", backend);
    return_symbol(ret_sym_handle, result.symbol);
  });
}

int MXOptimizeForBackend(
    SymbolHandle sym_handle, const char* backend_name, int dev_type, SymbolHandle* ret_sym_handle,
    uint32_t args_len, NDArrayHandle* in_args_handle, uint32_t aux_len,
    NDArrayHandle* in_aux_handle, uint32_t num_options, const char** keys, const char** vals,
    uint32_t num_input_shapes, const char** input_shape_names, const int64_t* input_shape_data,
    const uint32_t* input_shape_idx, uint32_t num_input_dtypes, const char** input_dtype_names,
    const int* input_dtypes, uint32_t num_input_stypes, const char** input_stype_names,
    const int* input_stypes, bool skip_infer, int* new_args_cnt, NDArrayHandle** new_args_handle,
    char*** new_arg_names_handle, int* new_aux_cnt, NDArrayHandle** new_aux_handle,
    char*** new_aux_names_handle) {
  return guard([&] {
    // No backend is told of the device or of storage types, in MXNet either.
    context_of(dev_type, 0);
    strings_of(input_stype_names, num_input_stypes, "input_stype_names");
    for (const int code : list_of(input_stypes, num_input_stypes, "input_stypes"))
      sparse::storage_from_code(code);
    const Symbol& symbol = symbol_of(sym_handle);

    const passes::BackendResult result = passes::optimized_for(
        symbol, string_of(backend_name, "backend_name"),
        {attrs_of(num_options, keys, vals),
         values_of(symbol.arguments(), in_args_handle, args_len, "arguments"),
         values_of(symbol.auxiliary_states(), in_aux_handle, aux_len, "auxiliary states"),
         partial_shapes_of(num_input_shapes, input_shape_names, input_shape_idx, input_shape_data),
         by_name(input_dtype_names, dtypes_of(input_dtypes, num_input_dtypes)), !skip_infer});
    thread_local NamedArrays arguments;
    thread_local NamedArrays states;
    not_null(ret_sym_handle, "ret_sym_handle");
    arguments.write(result.arguments, new_args_cnt, new_args_handle, new_arg_names_handle);
    states.write(result.auxiliary_states, new_aux_cnt, new_aux_handle, new_aux_names_handle);
    return_symbol(ret_sym_handle, result.symbol);
  });
}

int MXBuildSubgraphByOpNames(SymbolHandle sym_handle, const char* prop_name, uint32_t num_ops,
                             const char** op_names, SymbolHandle* ret_sym_handle) {
  return guard([&] {
    return_symbol(ret_sym_handle, passes::partitioned_by_operators(
                                      symbol_of(sym_handle), string_of(prop_name, "prop_name"),
                                      strings_of(op_names, num_ops, "op_names")));
  });
}

int MXSetSubgraphPropertyOpNames(const char* prop_name, uint32_t num_ops, const char** op_names) {
  return guard([&] {
    passes::set_backend_operators(string_of(prop_name, "prop_name"),
                                  strings_of(op_names, num_ops, "op_names"));
  });
}

int MXSetSubgraphPropertyOpNamesV2(const char* prop_name, uint32_t num_ops, const char** op_names) {
  return MXSetSubgraphPropertyOpNames(prop_name, num_ops, op_names);
}

int MXRemoveSubgraphPropertyOpNames(const char* prop_name) {
  return guard(
      [&] { passes::set_backend_operators(string_of(prop_name, "prop_name"), std::nullopt); });
}

int MXRemoveSubgraphPropertyOpNamesV2(const char* prop_name) {
  return MXRemoveSubgraphPropertyOpNames(prop_name);
}
