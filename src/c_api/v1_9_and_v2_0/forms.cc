// The four functions that had other signatures in 0.9.

#include "c_api/support/arrays.h"
#include "c_api/support/host_operators.h"
#include "emmex/c/shared/exchange.h"
#include "emmex/c/shared/operators.h"
#include "emmex/c/shared/profiler.h"

using namespace emmex::c_api;

int MXCustomOpRegister(const char* op_type, CustomOpPropCreator creator) {
  return guard([&] { register_host_operator(op_type, &not_null(creator, "creator")); });
}

int MXSetProfilerConfig(int num_params, const char* const* keys, const char* const* vals) {
  return MXSetProcessProfilerConfig(num_params, keys, vals, nullptr);
}

int MXDumpProfile(int finished) { return MXDumpProcessProfile(finished, 0, nullptr); }

int MXNDArrayGetData(NDArrayHandle handle, void** out_pdata) {
  return guard([&] { not_null(out_pdata, "out_pdata") = address_of(array_of(handle)); });
}
