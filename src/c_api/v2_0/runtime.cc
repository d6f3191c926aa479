// The C functions for the library's identity and the settings that 2.0 adds.

#include "emmex/c/v2_0/runtime.h"

#include "base/numpy_mode.h"
#include "base/system.h"
#include "c_api/support/arguments.h"
#include "c_api/support/profiling.h"
#include "emmex/runtime.h"

using namespace emmex;
using namespace emmex::c_api;

int MXGetBranch(const char** out) {
  return guard([&] { not_null(out, "out") = "emmex"; });
}

int MXGetCommitHash(const char** out) {
  return guard([&] {
    static const std::string kVersion(version());
    not_null(out, "out") = kVersion.c_str();
  });
}

int MXLibInfoCompiledWithCXX11ABI(int* result) {
#ifdef _GLIBCXX_USE_CXX11_ABI
  constexpr int kAnswer = _GLIBCXX_USE_CXX11_ABI;
#else
  constexpr int kAnswer = -1;
#endif
  return guard([&] { not_null(result, "result") = kAnswer; });
}

int MXSetFlushDenorms(bool value, bool* prev_state) {
  return guard([&] {
    bool& previous = not_null(prev_state, "prev_state");
    previous = set_flushing_denormals(value);
  });
}

int MXSetIsNumpyDefaultDtype(bool dtype_flag, bool* prev) {
  return guard([&] {
    not_null(prev, "prev") = default_dtype() == DType::kFloat64;
    set_default_dtype(dtype_flag ? DType::kFloat64 : DType::kFloat32);
  });
}

int MXIsNumpyDefaultDtype(bool* curr) {
  return guard([&] { not_null(curr, "curr") = default_dtype() == DType::kFloat64; });
}

int MXAggregateProfileStatsPrint(const char** out_str, int reset, int format, int sort_by,
                                 int ascending) {
  return guard([&] { profiling::return_summary(out_str, reset, format, sort_by, ascending); });
}

int MXSetProfilerScope(const char* scope) {
  return guard([&] {
    const std::string_view name = string_of(scope, "scope");
    profiling::enter_scope(name == "<unk>:" ? "" : name);
  });
}
