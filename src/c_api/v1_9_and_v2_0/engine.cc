// The C functions that push a caller's asynchronous function. 2.0 declares them as 1.9 does, but
// for that function's type.

#include "emmex/c/v1_9/engine.h"

#include "c_api/support/guard.h"
#include "c_api/support/pushed.h"
#include "c_api/support/version.h"

using namespace emmex::c_api;

namespace {

// It also takes a callback for its start.
auto as_function_of_2(EngineAsyncFunc function) {
  using Function = void (*)(void* run_context, void* on_start, void* on_complete, void* parameter);
  return reinterpret_cast<Function>(reinterpret_cast<void (*)()>(function));
}

}  // namespace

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
                    if (!is_api_2()) return async_func(run, on_complete, func_param);
                    MXEngineCallback on_start = {[](void*, void*, const void*) {}};
                    as_function_of_2(async_func)(run, &on_start, on_complete, func_param);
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
