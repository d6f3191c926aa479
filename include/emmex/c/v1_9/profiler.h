#pragma once

// The forms that MXNet 2.0 changed.

#include "emmex/c/shared/profiler.h"
#include "emmex/c/shared/types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The totals as a table; empty unless `aggregate_stats` is set.
int MXAggregateProfileStatsPrint(const char** out_str, int reset);
/// Format 1 is JSON. `sort_by` is 0 for the total, 1 the average, 2 the least, 3 the most, 4 the
/// count.
int MXAggregateProfileStatsPrintEx(const char** out_str, int reset, int format, int sort_by,
                                   int ascending);

#ifdef __cplusplus
}
#endif
