#pragma once

// Inference from a saved graph and its parameters. Input i has the dimensions of `input_shape_data`
// from `input_shape_indptr[i]` to `input_shape_indptr[i + 1]`.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Fails if the parameters lack a weight.
int MXPredCreate(const char* symbol_json_str, const void* param_bytes, int param_size, int dev_type,
                 int dev_id, uint32_t num_input_nodes, const char** input_keys,
                 const uint32_t* input_shape_indptr, const uint32_t* input_shape_data,
                 PredictorHandle* out);
/// With dtypes for inputs that are not float32.
int MXPredCreateEx(const char* symbol_json_str, const void* param_bytes, int param_size,
                   int dev_type, int dev_id, uint32_t num_input_nodes, const char** input_keys,
                   const uint32_t* input_shape_indptr, const uint32_t* input_shape_data,
                   uint32_t num_dtypes, const char** dtype_names, const int* dtypes,
                   PredictorHandle* out);
/// With the outputs of the named nodes in place of the graph's.
int MXPredCreatePartialOut(const char* symbol_json_str, const void* param_bytes, int param_size,
                           int dev_type, int dev_id, uint32_t num_input_nodes,
                           const char** input_keys, const uint32_t* input_shape_indptr,
                           const uint32_t* input_shape_data, uint32_t num_output_nodes,
                           const char** output_keys, PredictorHandle* out);
/// Fills `out` with a predictor for each thread; they share the weights.
int MXPredCreateMultiThread(const char* symbol_json_str, const void* param_bytes, int param_size,
                            int dev_type, int dev_id, uint32_t num_input_nodes,
                            const char** input_keys, const uint32_t* input_shape_indptr,
                            const uint32_t* input_shape_data, int num_threads,
                            PredictorHandle* out);
/// A new predictor for other input shapes. It shares the weights, and the old one stays usable.
int MXPredReshape(uint32_t num_input_nodes, const char** input_keys,
                  const uint32_t* input_shape_indptr, const uint32_t* input_shape_data,
                  PredictorHandle handle, PredictorHandle* out);
/// Copies `size` elements of the input's dtype.
int MXPredSetInput(PredictorHandle handle, const char* key, const float* data, uint32_t size);
/// Submits the forward pass.
int MXPredForward(PredictorHandle handle);
/// The whole pass is step 0, so no step is ever left.
int MXPredPartialForward(PredictorHandle handle, int step, int* step_left);
int MXPredGetOutputShape(PredictorHandle handle, uint32_t index, uint32_t** shape_data,
                         uint32_t* shape_ndim);
int MXPredGetOutputType(PredictorHandle handle, uint32_t out_index, int* out_dtype);
/// Waits, and copies `size` elements of the output's dtype.
int MXPredGetOutput(PredictorHandle handle, uint32_t index, float* data, uint32_t size);
/// As MXExecutorSetMonitorCallbackEX.
int MXPredSetMonitorCallback(PredictorHandle handle, PredMonitorCallback callback,
                             void* callback_handle, bool monitor_all);
int MXPredFree(PredictorHandle handle);
/// Reads a file of arrays, such as a mean image, as float32.
int MXNDListCreate(const char* nd_file_bytes, int nd_file_size, NDListHandle* out,
                   uint32_t* out_length);
/// The results last as long as the list.
int MXNDListGet(NDListHandle handle, uint32_t index, const char** out_key, const float** out_data,
                const uint32_t** out_shape, uint32_t* out_ndim);
int MXNDListFree(NDListHandle handle);

#ifdef __cplusplus
}
#endif
