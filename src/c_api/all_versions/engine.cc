// The C functions that push a caller's synchronous function to the engine.

#include "emmex/c/shared/engine.h"

#include "c_api/support/guard.h"
#include "c_api/support/pushed.h"

using namespace emmex::c_api;

int MXEnginePushSync(EngineSyncFunc sync_func, void* func_param, EngineFuncParamDeleter deleter,
                     ContextHandle ctx_handle, EngineVarHandle const_vars_handle,
                     int num_const_vars, EngineVarHandle mutable_vars_handle, int num_mutable_vars,
                     EngineFnPropertyHandle /*prop_handle*/, int /*priority*/,
                     const char* opr_name) {
  return guard([&] {
    not_null(sync_func, "sync_func");
    push_function({func_param, deleter, ctx_handle, const_vars_handle, num_const_vars,
                   mutable_vars_handle, num_mutable_vars, opr_name},
                  [=](MXRunContext* run, MXEngineCallback* on_complete) {
                    sync_func(run, func_param);
                    MXEngineComplete(on_complete);
                  });
  });
}

int MXEnginePushSyncND(EngineSyncFunc sync_func, void* func_param, EngineFuncParamDeleter deleter,
                       ContextHandle ctx_handle, NDArrayHandle* const_nds_handle, int num_const_nds,
                       NDArrayHandle* mutable_nds_handle, int num_mutable_nds,
                       EngineFnPropertyHandle prop_handle, int priority, const char* opr_name) {
  return MXEnginePushSync(sync_func, func_param, deleter, ctx_handle,
                          static_cast<void*>(const_nds_handle), num_const_nds,
                          static_cast<void*>(mutable_nds_handle), num_mutable_nds, prop_handle,
                          priority, opr_name);
}
