#pragma once

// Recording operators and differentiating them.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The two modes are each thread's own.
int MXAutogradSetIsRecording(int is_recording, int* prev);
int MXAutogradSetIsTraining(int is_training, int* prev);
int MXAutogradIsRecording(bool* curr);
int MXAutogradIsTraining(bool* curr);
/// Attaches gradients; a request is 0 for null, 1 for write or 3 for add.
int MXAutogradMarkVariables(uint32_t num_var, NDArrayHandle* var_handles, uint32_t* reqs_array,
                            NDArrayHandle* grad_handles);
/// A backward pass from head gradients of ones.
int MXAutogradComputeGradient(uint32_t num_output, NDArrayHandle* output_handles);
/// A backward pass in training mode; null head gradients are ones.
int MXAutogradBackward(uint32_t num_output, NDArrayHandle* output_handles,
                       NDArrayHandle* ograd_handles, int retain_graph);
/// With variables, outputs their gradients as new arrays and leaves the attached ones alone; only
/// then can it create a graph.
int MXAutogradBackwardEx(uint32_t num_output, NDArrayHandle* output_handles,
                         NDArrayHandle* ograd_handles, uint32_t num_variables,
                         NDArrayHandle* var_handles, int retain_graph, int create_graph,
                         int is_train, NDArrayHandle** grad_handles, int** grad_stypes);
/// The recorded operators that gave the array.
int MXAutogradGetSymbol(NDArrayHandle handle, SymbolHandle* out);
/// Records that the caller computed `outputs` from `inputs`, with its own backward pass.
int MXCustomFunctionRecord(int num_inputs, NDArrayHandle* inputs, int num_outputs,
                           NDArrayHandle* outputs, struct MXCallbackList* callbacks);
/// The attached gradient, or null.
int MXNDArrayGetGrad(NDArrayHandle handle, NDArrayHandle* out);
/// The same storage, without history.
int MXNDArrayDetach(NDArrayHandle handle, NDArrayHandle* out);
/// A variable's flag, which each backward pass that reaches it sets.
int MXNDArraySetGradState(NDArrayHandle handle, int state);
int MXNDArrayGetGradState(NDArrayHandle handle, int* out);

#ifdef __cplusplus
}
#endif
