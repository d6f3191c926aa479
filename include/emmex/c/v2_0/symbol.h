#pragma once

// Symbols: the forms of 2.0.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Every variable, as a group.
int MXSymbolGetInputs(SymbolHandle symbol, SymbolHandle* out);
/// Whether the shape of some node's result depends on the data.
int MXCheckDynamicShapeOp(SymbolHandle sym_handle, bool* has_dynamic_shape);
/// Shape i is `arg_shape_data` from `arg_ind_ptr[i]` to `arg_ind_ptr[i + 1]`. `complete` is 0 if
/// any stays unknown. An unknown rank or dimension is -1 in NumPy shape mode, and otherwise 0.
int MXSymbolInferShape(SymbolHandle sym, uint32_t num_args, const char** keys,
                       const uint32_t* arg_ind_ptr, const int* arg_shape_data,
                       uint32_t* in_shape_size, const int** in_shape_ndim,
                       const int*** in_shape_data, uint32_t* out_shape_size,
                       const int** out_shape_ndim, const int*** out_shape_data,
                       uint32_t* aux_shape_size, const int** aux_shape_ndim,
                       const int*** aux_shape_data, int* complete);
int MXSymbolInferShape64(SymbolHandle sym, uint32_t num_args, const char** keys,
                         const int64_t* arg_ind_ptr, const int64_t* arg_shape_data,
                         size_t* in_shape_size, const int** in_shape_ndim,
                         const int64_t*** in_shape_data, size_t* out_shape_size,
                         const int** out_shape_ndim, const int64_t*** out_shape_data,
                         size_t* aux_shape_size, const int** aux_shape_ndim,
                         const int64_t*** aux_shape_data, int* complete);
/// The partial forms give the same, and always set `complete` to 1.
int MXSymbolInferShapePartial(SymbolHandle sym, uint32_t num_args, const char** keys,
                              const uint32_t* arg_ind_ptr, const int* arg_shape_data,
                              uint32_t* in_shape_size, const int** in_shape_ndim,
                              const int*** in_shape_data, uint32_t* out_shape_size,
                              const int** out_shape_ndim, const int*** out_shape_data,
                              uint32_t* aux_shape_size, const int** aux_shape_ndim,
                              const int*** aux_shape_data, int* complete);
int MXSymbolInferShapePartial64(SymbolHandle sym, uint32_t num_args, const char** keys,
                                const int64_t* arg_ind_ptr, const int64_t* arg_shape_data,
                                size_t* in_shape_size, const int** in_shape_ndim,
                                const int64_t*** in_shape_data, size_t* out_shape_size,
                                const int** out_shape_ndim, const int64_t*** out_shape_data,
                                size_t* aux_shape_size, const int** aux_shape_ndim,
                                const int64_t*** aux_shape_data, int* complete);

#ifdef __cplusplus
}
#endif
