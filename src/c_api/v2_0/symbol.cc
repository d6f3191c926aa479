// The C functions for symbols and shape inference, in 2.0's form.

#include "emmex/c/v2_0/symbol.h"

#include "c_api/support/inference.h"
#include "graph/editing.h"

using namespace emmex;
using namespace emmex::c_api;

int MXSymbolGetInputs(SymbolHandle symbol, SymbolHandle* out) {
  return guard([&] { return_symbol(out, Symbol(graph::variables_of(symbol_of(symbol)))); });
}

int MXCheckDynamicShapeOp(SymbolHandle sym_handle, bool* has_dynamic_shape) {
  return guard([&] {
    const graph::NodeOrder order(symbol_of(sym_handle));
    not_null(has_dynamic_shape, "has_dynamic_shape") = std::ranges::any_of(
        order.nodes(),
        [](const auto& node) { return !node->is_variable() && node->call.op->has_dynamic_shape; });
  });
}

int MXSymbolInferShape(SymbolHandle sym, uint32_t num_args, const char** keys,
                       const uint32_t* arg_ind_ptr, const int* arg_shape_data,
                       uint32_t* in_shape_size, const int** in_shape_ndim,
                       const int*** in_shape_data, uint32_t* out_shape_size,
                       const int** out_shape_ndim, const int*** out_shape_data,
                       uint32_t* aux_shape_size, const int** aux_shape_ndim,
                       const int*** aux_shape_data, int* complete) {
  return infer_shapes(sym, num_args, keys, arg_ind_ptr, arg_shape_data, in_shape_size,
                      in_shape_ndim, in_shape_data, out_shape_size, out_shape_ndim, out_shape_data,
                      aux_shape_size, aux_shape_ndim, aux_shape_data, complete);
}

int MXSymbolInferShape64(SymbolHandle sym, uint32_t num_args, const char** keys,
                         const int64_t* arg_ind_ptr, const int64_t* arg_shape_data,
                         size_t* in_shape_size, const int** in_shape_ndim,
                         const int64_t*** in_shape_data, size_t* out_shape_size,
                         const int** out_shape_ndim, const int64_t*** out_shape_data,
                         size_t* aux_shape_size, const int** aux_shape_ndim,
                         const int64_t*** aux_shape_data, int* complete) {
  return infer_shapes(sym, num_args, keys, arg_ind_ptr, arg_shape_data, in_shape_size,
                      in_shape_ndim, in_shape_data, out_shape_size, out_shape_ndim, out_shape_data,
                      aux_shape_size, aux_shape_ndim, aux_shape_data, complete);
}

int MXSymbolInferShapePartial(SymbolHandle sym, uint32_t num_args, const char** keys,
                              const uint32_t* arg_ind_ptr, const int* arg_shape_data,
                              uint32_t* in_shape_size, const int** in_shape_ndim,
                              const int*** in_shape_data, uint32_t* out_shape_size,
                              const int** out_shape_ndim, const int*** out_shape_data,
                              uint32_t* aux_shape_size, const int** aux_shape_ndim,
                              const int*** aux_shape_data, int* complete) {
  return as_partial(
      MXSymbolInferShape(sym, num_args, keys, arg_ind_ptr, arg_shape_data, in_shape_size,
                         in_shape_ndim, in_shape_data, out_shape_size, out_shape_ndim,
                         out_shape_data, aux_shape_size, aux_shape_ndim, aux_shape_data, complete),
      complete);
}

int MXSymbolInferShapePartial64(SymbolHandle sym, uint32_t num_args, const char** keys,
                                const int64_t* arg_ind_ptr, const int64_t* arg_shape_data,
                                size_t* in_shape_size, const int** in_shape_ndim,
                                const int64_t*** in_shape_data, size_t* out_shape_size,
                                const int** out_shape_ndim, const int64_t*** out_shape_data,
                                size_t* aux_shape_size, const int** aux_shape_ndim,
                                const int64_t*** aux_shape_data, int* complete) {
  return as_partial(MXSymbolInferShape64(sym, num_args, keys, arg_ind_ptr, arg_shape_data,
                                         in_shape_size, in_shape_ndim, in_shape_data,
                                         out_shape_size, out_shape_ndim, out_shape_data,
                                         aux_shape_size, aux_shape_ndim, aux_shape_data, complete),
                    complete);
}
