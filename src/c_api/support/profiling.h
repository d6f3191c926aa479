#pragma once

// The profiler's settings and state, as MXNet's C API has them.

#include "emmex/attrs.h"

namespace emmex::c_api::profiling {

/// Settings that aren't given go back to their defaults.
void configure(const Attrs& settings);
void set_running(bool is_running);
void set_paused(bool is_paused);

/// Writes the trace so far. If `is_finished`, the profiler stops and the next trace starts empty.
void dump(bool is_finished);
/// Empty unless `aggregate_stats` is set. The numbers are the C API's.
void return_summary(const char** out, int reset, int format, int sort_by, int ascending);
/// Ends this thread's span in the trace, and starts one of that name unless it is empty.
void enter_scope(std::string_view name);

/// The command that carries an order for a server's profiler.
inline constexpr int kServerCommand = 5;
/// Takes a JSON object with "settings", or with "running", "paused" or "dump" as 0 or 1. Each
/// server's file gets its rank in front of its name.
void obey(const std::string& order, int rank);

/// Starts the profiler if MXNET_PROFILER_AUTOSTART asks, and makes the periodic dumps.
void after_call();
/// Writes what was recorded since the last dump.
void before_exit();

}  // namespace emmex::c_api::profiling
