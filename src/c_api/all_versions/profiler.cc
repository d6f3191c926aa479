// The C functions of the profiler.

#include "emmex/c/shared/profiler.h"

#include <atomic>

#include "base/profiler.h"
#include "c_api/support/arguments.h"
#include "c_api/support/profiling.h"
#include "emmex/kvstore.h"
#include "io/formats/json.h"

using namespace emmex;
using namespace emmex::c_api;

namespace {

using Kind = profiler::Event::Kind;

// A domain, a counter, or anything with a start and a stop.
struct Probe {
  std::string domain;
  std::string name;
  /// A counter's value, or the time of the start.
  std::atomic<std::int64_t> amount = 0;
};

Probe& probe_of(ProfileHandle handle) { return object_of<Probe>(handle); }

void create(std::string domain, const char* name, ProfileHandle* out) {
  ProfileHandle& result = not_null(out, "out");
  result = new Probe{std::move(domain), string_of(name, "name")};
}

void record(profiler::Event event) {
  if (profiler::is_on(profiler::kUser)) profiler::record(std::move(event));
}

void record_value(const Probe& counter, std::int64_t value) {
  record({.kind = Kind::kCounter, .domain = counter.domain, .name = counter.name, .amount = value});
}

bool is_for_servers(int profile_process) {
  if (profile_process != 0 && profile_process != 1)
    fail("the profiled process is 0 for the worker or 1 for servers, not {}", profile_process);
  return profile_process == 1;
}

void order_servers(KVStoreHandle handle, const char* order, formats::Json argument) {
  if (handle == nullptr) fail("profiling a server needs a distributed KVStore");
  const formats::Json body = formats::Json::Object{{order, std::move(argument)}};
  static_cast<const KVStore*>(handle)->send_command(profiling::kServerCommand, dump_json(body));
}

}  // namespace

int MXSetProcessProfilerConfig(int num_params, const char* const* keys, const char* const* vals,
                               KVStoreHandle kvstore_handle) {
  return guard([&] {
    Attrs settings = attrs_of(num_params, keys, vals);
    if (!settings.contains("profile_process") || settings["profile_process"] != "server")
      return profiling::configure(settings);
    order_servers(kvstore_handle, "settings",
                  formats::Json::Object(settings.begin(), settings.end()));
  });
}

int MXSetProfilerState(int state) { return MXSetProcessProfilerState(state, 0, nullptr); }

int MXSetProcessProfilerState(int state, int profile_process, KVStoreHandle kv_store_handle) {
  return guard([&] {
    if (state != 0 && state != 1) fail("the profiler's state is 0 or 1, not {}", state);
    if (is_for_servers(profile_process)) return order_servers(kv_store_handle, "running", state);
    profiling::set_running(state == 1);
  });
}

int MXProfilePause(int paused) { return MXProcessProfilePause(paused, 0, nullptr); }

int MXProcessProfilePause(int paused, int profile_process, KVStoreHandle kv_store_handle) {
  return guard([&] {
    if (is_for_servers(profile_process)) return order_servers(kv_store_handle, "paused", paused);
    profiling::set_paused(paused != 0);
  });
}

int MXDumpProcessProfile(int finished, int profile_process, KVStoreHandle kv_store_handle) {
  return guard([&] {
    if (is_for_servers(profile_process)) return order_servers(kv_store_handle, "dump", finished);
    profiling::dump(finished != 0);
  });
}

int MXProfileCreateDomain(const char* domain, ProfileHandle* out) {
  return guard([&] { create("", domain, out); });
}

int MXProfileCreateTask(ProfileHandle domain, const char* task_name, ProfileHandle* out) {
  return guard([&] { create(probe_of(domain).name, task_name, out); });
}

int MXProfileCreateFrame(ProfileHandle domain, const char* frame_name, ProfileHandle* out) {
  return guard([&] { create(probe_of(domain).name, frame_name, out); });
}

int MXProfileCreateEvent(const char* event_name, ProfileHandle* out) {
  return guard([&] { create("event", event_name, out); });
}

int MXProfileDurationStart(ProfileHandle duration_handle) {
  return guard([&] { probe_of(duration_handle).amount = profiler::now_ns() + 1; });
}

int MXProfileDurationStop(ProfileHandle duration_handle) {
  return guard([&] {
    Probe& probe = probe_of(duration_handle);
    const std::int64_t start_ns = probe.amount.exchange(0) - 1;
    if (start_ns < 0) fail("'{}' was not started", probe.name);
    record({.domain = probe.domain,
            .name = probe.name,
            .time_ns = start_ns,
            .amount = profiler::now_ns() - start_ns});
  });
}

int MXProfileCreateCounter(ProfileHandle domain, const char* counter_name, ProfileHandle* out) {
  return guard([&] { create(probe_of(domain).name, counter_name, out); });
}

int MXProfileSetCounter(ProfileHandle counter_handle, uint64_t value) {
  return guard([&] {
    Probe& counter = probe_of(counter_handle);
    record_value(counter, counter.amount = static_cast<std::int64_t>(value));
  });
}

int MXProfileAdjustCounter(ProfileHandle counter_handle, int64_t value) {
  return guard([&] {
    Probe& counter = probe_of(counter_handle);
    record_value(counter, counter.amount += value);
  });
}

int MXProfileSetMarker(ProfileHandle domain, const char* instant_marker_name, const char* scope) {
  return guard([&] {
    const std::string_view name = string_of(scope, "scope");
    const bool spans_threads = name == "global" || name == "process";
    if (!spans_threads && name != "thread" && name != "task" && name != "marker")
      fail("a marker has no scope '{}'", name);
    record({Kind::kMarker, probe_of(domain).name,
            string_of(instant_marker_name, "instant_marker_name"),
            std::string(1, spans_threads ? scope[0] : 't')});
  });
}

int MXProfileDestroyHandle(ProfileHandle frame_handle) {
  return guard([&] { delete static_cast<Probe*>(frame_handle); });
}
