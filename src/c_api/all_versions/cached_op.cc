#include "emmex/c/shared/cached_op.h"

#include "c_api/support/calls.h"

using namespace emmex::c_api;

int MXFreeCachedOp(CachedOpHandle handle) {
  return guard([&] { delete static_cast<CachedFunction*>(handle); });
}

int MXCachedOpRegisterOpHook(NDArrayHandle handle, CachedOpMonitorCallback callback,
                             bool monitor_all) {
  return guard([&] { function_of(handle).set_hook(callback, monitor_all); });
}
