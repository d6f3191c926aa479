#pragma once

// Running a symbol that is bound to arrays.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Submits the forward pass, which overwrites the outputs.
int MXExecutorForward(ExecutorHandle handle, int is_train);
/// Submits the backward pass; head gradients that are left out are ones. As in MXNet, those past
/// the last output are not read.
int MXExecutorBackward(ExecutorHandle handle, uint32_t len, NDArrayHandle* head_grads);
/// Dropout and BatchNorm go by the mode of the forward pass; `is_train` reaches Custom operators.
int MXExecutorBackwardEx(ExecutorHandle handle, uint32_t len, NDArrayHandle* head_grads,
                         int is_train);
/// New handles to the arrays that each forward pass overwrites.
int MXExecutorOutputs(ExecutorHandle handle, uint32_t* out_size, NDArrayHandle** out);
/// The graph, and the memory that a step takes.
int MXExecutorPrint(ExecutorHandle handle, const char** out_str);
/// A copy of the bound symbol: Emmex optimises below the level of operators.
int MXExecutorGetOptimizedSymbol(ExecutorHandle handle, SymbolHandle* out);
/// Shows the callback each node's outputs in every forward pass, which then fuses little.
int MXExecutorSetMonitorCallback(ExecutorHandle handle, ExecutorMonitorCallback callback,
                                 void* callback_handle);
/// With `monitor_all`, its inputs too.
int MXExecutorSetMonitorCallbackEX(ExecutorHandle handle, ExecutorMonitorCallback callback,
                                   void* callback_handle, bool monitor_all);
int MXExecutorFree(ExecutorHandle handle);

#ifdef __cplusplus
}
#endif
