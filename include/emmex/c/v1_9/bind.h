#pragma once

// Making executors. A map holds the context of the nodes in each `ctx_group`.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Binds the given arrays, in the order of the arguments. A null gradient is not computed.
int MXExecutorBind(SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t len,
                   NDArrayHandle* in_args, NDArrayHandle* arg_grad_store, uint32_t* grad_req_type,
                   uint32_t aux_states_len, NDArrayHandle* aux_states, ExecutorHandle* out);
int MXExecutorBindX(SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t num_map_keys,
                    const char** map_keys, const int* map_dev_types, const int* map_dev_ids,
                    uint32_t len, NDArrayHandle* in_args, NDArrayHandle* arg_grad_store,
                    uint32_t* grad_req_type, uint32_t aux_states_len, NDArrayHandle* aux_states,
                    ExecutorHandle* out);
/// The outputs may share memory with those of `shared_exec`.
int MXExecutorBindEX(SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t num_map_keys,
                     const char** map_keys, const int* map_dev_types, const int* map_dev_ids,
                     uint32_t len, NDArrayHandle* in_args, NDArrayHandle* arg_grad_store,
                     uint32_t* grad_req_type, uint32_t aux_states_len, NDArrayHandle* aux_states,
                     ExecutorHandle shared_exec, ExecutorHandle* out);
/// Allocates the arrays from inferred shapes. The shared executor lends its auxiliary states and
/// the shared arguments. The shared buffer, unless its length is -1, lends memory for the others,
/// and is given back with the new ones.
int MXExecutorSimpleBindEx64(
    SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t num_g2c_keys,
    const char** g2c_keys, const int* g2c_dev_types, const int* g2c_dev_ids,
    uint32_t grad_req_list_len, const char** grad_req_names, const char** grad_req_types,
    uint32_t num_shapes, const char** shape_names, const int64_t* shape_data,
    const uint32_t* shape_idx, uint32_t num_dtypes, const char** dtype_names, const int* dtypes,
    uint32_t num_stypes, const char** stype_names, const int* stypes, uint32_t num_shared_arg_names,
    const char** shared_arg_name_list, int* shared_buffer_len, const char** shared_buffer_name_list,
    NDArrayHandle* shared_buffer_handle_list, const char*** updated_shared_buffer_name_list,
    NDArrayHandle** updated_shared_buffer_handle_list, uint32_t* num_in_args,
    NDArrayHandle** in_args, NDArrayHandle** arg_grads, uint32_t* num_aux_states,
    NDArrayHandle** aux_states, ExecutorHandle shared_exec_handle, ExecutorHandle* out);
int MXExecutorSimpleBind(
    SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t num_g2c_keys,
    const char** g2c_keys, const int* g2c_dev_types, const int* g2c_dev_ids,
    uint32_t grad_req_list_len, const char** grad_req_names, const char** grad_req_types,
    uint32_t num_shapes, const char** shape_names, const uint32_t* shape_data,
    const uint32_t* shape_idx, uint32_t num_dtypes, const char** dtype_names, const int* dtypes,
    uint32_t num_stypes, const char** stype_names, const int* stypes, uint32_t num_shared_arg_names,
    const char** shared_arg_name_list, int* shared_buffer_len, const char** shared_buffer_name_list,
    NDArrayHandle* shared_buffer_handle_list, const char*** updated_shared_buffer_name_list,
    NDArrayHandle** updated_shared_buffer_handle_list, uint32_t* num_in_args,
    NDArrayHandle** in_args, NDArrayHandle** arg_grads, uint32_t* num_aux_states,
    NDArrayHandle** aux_states, ExecutorHandle shared_exec_handle, ExecutorHandle* out);
int MXExecutorSimpleBindEx(
    SymbolHandle symbol_handle, int dev_type, int dev_id, uint32_t num_g2c_keys,
    const char** g2c_keys, const int* g2c_dev_types, const int* g2c_dev_ids,
    uint32_t grad_req_list_len, const char** grad_req_names, const char** grad_req_types,
    uint32_t num_shapes, const char** shape_names, const int* shape_data, const uint32_t* shape_idx,
    uint32_t num_dtypes, const char** dtype_names, const int* dtypes, uint32_t num_stypes,
    const char** stype_names, const int* stypes, uint32_t num_shared_arg_names,
    const char** shared_arg_name_list, int* shared_buffer_len, const char** shared_buffer_name_list,
    NDArrayHandle* shared_buffer_handle_list, const char*** updated_shared_buffer_name_list,
    NDArrayHandle** updated_shared_buffer_handle_list, uint32_t* num_in_args,
    NDArrayHandle** in_args, NDArrayHandle** arg_grads, uint32_t* num_aux_states,
    NDArrayHandle** aux_states, ExecutorHandle shared_exec_handle, ExecutorHandle* out);
/// An executor over the same memory as `shared_exec`, with other shapes.
int MXExecutorReshapeEx(int partial_shaping, int allow_up_sizing, int dev_type, int dev_id,
                        uint32_t num_map_keys, const char** map_keys, const int* map_dev_types,
                        const int* map_dev_ids, uint32_t num_shapes, const char** shape_names,
                        const int* shape_data, const uint32_t* shape_idx, uint32_t* num_in_args,
                        NDArrayHandle** in_args, NDArrayHandle** arg_grads,
                        uint32_t* num_aux_states, NDArrayHandle** aux_states,
                        ExecutorHandle shared_exec, ExecutorHandle* out);
int MXExecutorReshape(int partial_shaping, int allow_up_sizing, int dev_type, int dev_id,
                      uint32_t num_map_keys, const char** map_keys, const int* map_dev_types,
                      const int* map_dev_ids, uint32_t num_shapes, const char** shape_names,
                      const uint32_t* shape_data, const uint32_t* shape_idx, uint32_t* num_in_args,
                      NDArrayHandle** in_args, NDArrayHandle** arg_grads, uint32_t* num_aux_states,
                      NDArrayHandle** aux_states, ExecutorHandle shared_exec, ExecutorHandle* out);

#ifdef __cplusplus
}
#endif
