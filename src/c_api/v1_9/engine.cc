// The C functions that push a caller's asynchronous function, in 1.9's form.

#include "emmex/c/v1_9/engine.h"

#include "c_api/support/guard.h"
#include "c_api/support/pushed.h"

using namespace emmex::c_api;

int MXEnginePushAsync(EngineAsyncFunc async_func, void* func_param, EngineFuncParamDeleter deleter,
                      ContextHandle ctx_handle, EngineVarHandle const_vars_handle,
                      int num_const_vars, EngineVarHandle mutable_vars_handle, int num_mutable_vars,
                      EngineFnPropertyHandle /*prop_handle*/, int /*priority*/,
                      const char* opr_name, bool wait) {
  return guard([&] {
    not_null(async_func, "async_func");
    push_function({func_param, deleter, ctx_handle, const_vars_handle, num_const_vars,
                   mutable_vars_handle, num_mutable_vars, opr_name, wait},
                  [=](MXRunContext* run, MXEngineCallback* on_complete) {
                    async_func(run, on_complete, func_param);
                  });
  });
}

int MXEnginePushAsyncND(EngineAsyncFunc async_func, void* func_param,
                        EngineFuncParamDeleter deleter, ContextHandle ctx_handle,
                        NDArrayHandle* const_nds_handle, int num_const_nds,
                        NDArrayHandle* mutable_nds_handle, int num_mutable_nds,
                        EngineFnPropertyHandle prop_handle, int priority, const char* opr_name,
                        bool wait) {
  return MXEnginePushAsync(async_func, func_param, deleter, ctx_handle,
                           static_cast<void*>(const_nds_handle), num_const_nds,
                           static_cast<void*>(mutable_nds_handle), num_mutable_nds, prop_handle,
                           priority, opr_name, wait);
}
