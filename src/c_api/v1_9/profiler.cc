// The C functions that print the profiler's totals, in 1.9's form.

#include "emmex/c/v1_9/profiler.h"

#include "c_api/support/guard.h"
#include "c_api/support/profiling.h"

using namespace emmex::c_api;

int MXAggregateProfileStatsPrint(const char** out_str, int reset) {
  return MXAggregateProfileStatsPrintEx(out_str, reset, 0, 0, 0);
}

int MXAggregateProfileStatsPrintEx(const char** out_str, int reset, int format, int sort_by,
                                   int ascending) {
  return guard([&] { profiling::return_summary(out_str, reset, format, sort_by, ascending); });
}
