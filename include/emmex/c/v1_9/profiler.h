#pragma once

// The profiler.

#include "emmex/c/v1_9/types.h"

#ifdef __cplusplus
extern "C" {
#endif

// Not implemented: the profiler.
int MXSetProcessProfilerConfig(int num_params, const char* const* keys, const char* const* vals,
                               KVStoreHandle kvstore_handle);
int MXSetProfilerConfig(int num_params, const char* const* keys, const char* const* vals);
int MXSetProcessProfilerState(int state, int profile_process, KVStoreHandle kv_store_handle);
int MXSetProfilerState(int state);
int MXDumpProcessProfile(int finished, int profile_process, KVStoreHandle kv_store_handle);
int MXDumpProfile(int finished);
int MXAggregateProfileStatsPrint(const char** out_str, int reset);
int MXAggregateProfileStatsPrintEx(const char** out_str, int reset, int format, int sort_by,
                                   int ascending);
int MXProcessProfilePause(int paused, int profile_process, KVStoreHandle kv_store_handle);
int MXProfilePause(int paused);
int MXProfileCreateDomain(const char* domain, ProfileHandle* out);
int MXProfileCreateTask(ProfileHandle domain, const char* task_name, ProfileHandle* out);
int MXProfileCreateFrame(ProfileHandle domain, const char* frame_name, ProfileHandle* out);
int MXProfileCreateEvent(const char* event_name, ProfileHandle* out);
int MXProfileCreateCounter(ProfileHandle domain, const char* counter_name, ProfileHandle* out);
int MXProfileDestroyHandle(ProfileHandle frame_handle);
int MXProfileDurationStart(ProfileHandle duration_handle);
int MXProfileDurationStop(ProfileHandle duration_handle);
int MXProfileSetCounter(ProfileHandle counter_handle, uint64_t value);
int MXProfileAdjustCounter(ProfileHandle counter_handle, int64_t value);
int MXProfileSetMarker(ProfileHandle domain, const char* instant_marker_name, const char* scope);

#ifdef __cplusplus
}
#endif
