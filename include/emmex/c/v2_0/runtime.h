#pragma once

// The library's identity, and the settings that 2.0 adds.

#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Outputs "emmex".
int MXGetBranch(const char** out);
/// Outputs Emmex's version.
int MXGetCommitHash(const char** out);
/// 1 if the library has libstdc++'s C++11 strings, 0 if the older ones.
int MXLibInfoCompiledWithCXX11ABI(int* result);
/// Whether this thread and Emmex's own take denormal numbers for zero.
int MXSetFlushDenorms(bool value, bool* prev_state);
/// With NumPy's default, what has no other dtype is float64 and not float32, on all threads.
int MXSetIsNumpyDefaultDtype(bool dtype_flag, bool* prev);
int MXIsNumpyDefaultDtype(bool* curr);
/// The totals; empty unless `aggregate_stats` is set. Format 0 is a table and 1 JSON. `sort_by` is
/// 0 for the total, 1 the average, 2 the least, 3 the most, 4 the count.
int MXAggregateProfileStatsPrint(const char** out_str, int reset, int format, int sort_by,
                                 int ascending);
/// The trace shows the time until this thread's next scope under that name. "<unk>:" is no scope.
int MXSetProfilerScope(const char* scope);

#ifdef __cplusplus
}
#endif
