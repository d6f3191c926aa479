#pragma once

// Asynchronous functions of the caller's.

#include "emmex/c/shared/engine.h"
#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Gets an MXRunContext and an MXEngineCallback.
// NOLINTNEXTLINE(modernize-use-using): C.
typedef void (*EngineAsyncFunc)(void* run_context, void* on_complete, void* parameter);

/// As MXEnginePushSync, but the function holds its variables until it reports its completion.
/// With `wait`, it runs even if one of its inputs has failed.
int MXEnginePushAsync(EngineAsyncFunc async_func, void* func_param, EngineFuncParamDeleter deleter,
                      ContextHandle ctx_handle, EngineVarHandle const_vars_handle,
                      int num_const_vars, EngineVarHandle mutable_vars_handle, int num_mutable_vars,
                      EngineFnPropertyHandle prop_handle, int priority, const char* opr_name,
                      bool wait);
int MXEnginePushAsyncND(EngineAsyncFunc async_func, void* func_param,
                        EngineFuncParamDeleter deleter, ContextHandle ctx_handle,
                        NDArrayHandle* const_nds_handle, int num_const_nds,
                        NDArrayHandle* mutable_nds_handle, int num_mutable_nds,
                        EngineFnPropertyHandle prop_handle, int priority, const char* opr_name,
                        bool wait);

#ifdef __cplusplus
}
#endif
