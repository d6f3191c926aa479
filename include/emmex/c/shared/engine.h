#pragma once

// A caller's own functions, ordered with Emmex's reads and writes. MXNet passes C++ objects here,
// and these structs have their layouts.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(modernize-*, readability-identifier-naming): C, with MXNet's names.

/// What a ContextHandle points to: mxnet::Context.
typedef struct MXContext {
  int32_t dev_type;
  int32_t dev_id;
} MXContext;

/// A pushed function's first argument: mxnet::RunContext. The pointers are null.
typedef struct MXRunContext {
  MXContext ctx;
  void* stream;
  void* aux_stream;
  void* event_pool;
} MXRunContext;

/// mxnet::engine::CallbackOnComplete, or CallbackOnStart. Copy it to keep it past your function.
typedef struct MXEngineCallback {
  /// `error` is null, or points to a std::exception, such as a dmlc::Error.
  void (*callback)(void* engine, void* param, const void* error);
  void* engine;
  void* param;
} MXEngineCallback;

/// Reports that an asynchronous function has finished. Call it once, from any thread.
static inline void MXEngineComplete(const MXEngineCallback* on_complete) {
  on_complete->callback(on_complete->engine, on_complete->param, NULL);
}

/// The variable of a dense array, which lasts as long as the handle.
static inline EngineVarHandle MXNDArrayVariable(NDArrayHandle array) { return array; }

// NOLINTEND(modernize-*, readability-identifier-naming)

/// Runs the function on a thread of Emmex's, once the variables are free. Each list of variables
/// is passed as the address of its first. The function must not wait for arrays; MXNDArrayGetData
/// gives it their addresses. `deleter` may be null. The property and the priority are hints.
int MXEnginePushSync(EngineSyncFunc sync_func, void* func_param, EngineFuncParamDeleter deleter,
                     ContextHandle ctx_handle, EngineVarHandle const_vars_handle,
                     int num_const_vars, EngineVarHandle mutable_vars_handle, int num_mutable_vars,
                     EngineFnPropertyHandle prop_handle, int priority, const char* opr_name);
/// MXEnginePushSync with arrays for variables.
int MXEnginePushSyncND(EngineSyncFunc sync_func, void* func_param, EngineFuncParamDeleter deleter,
                       ContextHandle ctx_handle, NDArrayHandle* const_nds_handle, int num_const_nds,
                       NDArrayHandle* mutable_nds_handle, int num_mutable_nds,
                       EngineFnPropertyHandle prop_handle, int priority, const char* opr_name);

#ifdef __cplusplus
}
#endif
