// The C functions for shape inference before 2.0.

#include "emmex/c/v1_9/inference.h"

#include "c_api/support/inference.h"

using namespace emmex;
using namespace emmex::c_api;

int MXSymbolInferShape(SymbolHandle sym, uint32_t num_args, const char** keys,
                       const uint32_t* arg_ind_ptr, const uint32_t* arg_shape_data,
                       uint32_t* in_shape_size, const uint32_t** in_shape_ndim,
                       const uint32_t*** in_shape_data, uint32_t* out_shape_size,
                       const uint32_t** out_shape_ndim, const uint32_t*** out_shape_data,
                       uint32_t* aux_shape_size, const uint32_t** aux_shape_ndim,
                       const uint32_t*** aux_shape_data, int* complete) {
  return infer_shapes(sym, num_args, keys, arg_ind_ptr, arg_shape_data, in_shape_size,
                      in_shape_ndim, in_shape_data, out_shape_size, out_shape_ndim, out_shape_data,
                      aux_shape_size, aux_shape_ndim, aux_shape_data, complete);
}

int MXSymbolInferShapeEx(SymbolHandle sym, uint32_t num_args, const char** keys,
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

int MXSymbolInferShapeEx64(SymbolHandle sym, uint32_t num_args, const char** keys,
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
                              const uint32_t* arg_ind_ptr, const uint32_t* arg_shape_data,
                              uint32_t* in_shape_size, const uint32_t** in_shape_ndim,
                              const uint32_t*** in_shape_data, uint32_t* out_shape_size,
                              const uint32_t** out_shape_ndim, const uint32_t*** out_shape_data,
                              uint32_t* aux_shape_size, const uint32_t** aux_shape_ndim,
                              const uint32_t*** aux_shape_data, int* complete) {
  return as_partial(
      MXSymbolInferShape(sym, num_args, keys, arg_ind_ptr, arg_shape_data, in_shape_size,
                         in_shape_ndim, in_shape_data, out_shape_size, out_shape_ndim,
                         out_shape_data, aux_shape_size, aux_shape_ndim, aux_shape_data, complete),
      complete);
}

int MXSymbolInferShapePartialEx(SymbolHandle sym, uint32_t num_args, const char** keys,
                                const uint32_t* arg_ind_ptr, const int* arg_shape_data,
                                uint32_t* in_shape_size, const int** in_shape_ndim,
                                const int*** in_shape_data, uint32_t* out_shape_size,
                                const int** out_shape_ndim, const int*** out_shape_data,
                                uint32_t* aux_shape_size, const int** aux_shape_ndim,
                                const int*** aux_shape_data, int* complete) {
  return as_partial(MXSymbolInferShapeEx(sym, num_args, keys, arg_ind_ptr, arg_shape_data,
                                         in_shape_size, in_shape_ndim, in_shape_data,
                                         out_shape_size, out_shape_ndim, out_shape_data,
                                         aux_shape_size, aux_shape_ndim, aux_shape_data, complete),
                    complete);
}

int MXSymbolInferShapePartialEx64(SymbolHandle sym, uint32_t num_args, const char** keys,
                                  const int64_t* arg_ind_ptr, const int64_t* arg_shape_data,
                                  size_t* in_shape_size, const int** in_shape_ndim,
                                  const int64_t*** in_shape_data, size_t* out_shape_size,
                                  const int** out_shape_ndim, const int64_t*** out_shape_data,
                                  size_t* aux_shape_size, const int** aux_shape_ndim,
                                  const int64_t*** aux_shape_data, int* complete) {
  return as_partial(MXSymbolInferShapeEx64(
                        sym, num_args, keys, arg_ind_ptr, arg_shape_data, in_shape_size,
                        in_shape_ndim, in_shape_data, out_shape_size, out_shape_ndim,
                        out_shape_data, aux_shape_size, aux_shape_ndim, aux_shape_data, complete),
                    complete);
}
