#include "emmex/c/v1_9/profiler.h"

#include "abi/common/errors.h"

using emmex::abi::unimplemented;

int MXSetProcessProfilerConfig(int, const char* const*, const char* const*, KVStoreHandle) {
  return unimplemented(__func__, "the profiler");
}

int MXSetProfilerConfig(int, const char* const*, const char* const*) {
  return unimplemented(__func__, "the profiler");
}

int MXSetProcessProfilerState(int, int, KVStoreHandle) {
  return unimplemented(__func__, "the profiler");
}

int MXSetProfilerState(int) { return unimplemented(__func__, "the profiler"); }

int MXDumpProcessProfile(int, int, KVStoreHandle) {
  return unimplemented(__func__, "the profiler");
}

int MXDumpProfile(int) { return unimplemented(__func__, "the profiler"); }

int MXAggregateProfileStatsPrint(const char**, int) {
  return unimplemented(__func__, "the profiler");
}

int MXAggregateProfileStatsPrintEx(const char**, int, int, int, int) {
  return unimplemented(__func__, "the profiler");
}

int MXProcessProfilePause(int, int, KVStoreHandle) {
  return unimplemented(__func__, "the profiler");
}

int MXProfilePause(int) { return unimplemented(__func__, "the profiler"); }

int MXProfileCreateDomain(const char*, ProfileHandle*) {
  return unimplemented(__func__, "the profiler");
}

int MXProfileCreateTask(ProfileHandle, const char*, ProfileHandle*) {
  return unimplemented(__func__, "the profiler");
}

int MXProfileCreateFrame(ProfileHandle, const char*, ProfileHandle*) {
  return unimplemented(__func__, "the profiler");
}

int MXProfileCreateEvent(const char*, ProfileHandle*) {
  return unimplemented(__func__, "the profiler");
}

int MXProfileCreateCounter(ProfileHandle, const char*, ProfileHandle*) {
  return unimplemented(__func__, "the profiler");
}

int MXProfileDestroyHandle(ProfileHandle) { return unimplemented(__func__, "the profiler"); }

int MXProfileDurationStart(ProfileHandle) { return unimplemented(__func__, "the profiler"); }

int MXProfileDurationStop(ProfileHandle) { return unimplemented(__func__, "the profiler"); }

int MXProfileSetCounter(ProfileHandle, uint64_t) { return unimplemented(__func__, "the profiler"); }

int MXProfileAdjustCounter(ProfileHandle, int64_t) {
  return unimplemented(__func__, "the profiler");
}

int MXProfileSetMarker(ProfileHandle, const char*, const char*) {
  return unimplemented(__func__, "the profiler");
}
