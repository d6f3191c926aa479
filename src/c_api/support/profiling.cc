#include "c_api/support/profiling.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "base/fork.h"
#include "base/parse.h"
#include "base/shared_memory.h"
#include "c_api/support/arguments.h"
#include "c_api/support/results.h"
#include "io/formats/json.h"
#include "io/formats/profile.h"

namespace emmex::c_api::profiling {
namespace {

constexpr unsigned kAllSources =
    profiler::kImperative | profiler::kSymbolic | profiler::kMemory | profiler::kApi;

struct Settings {
  unsigned sources = kAllSources;
  Path file = "profile.json";
  bool dumps_continuously = true;
  double dump_period_seconds = 1;
  bool aggregates = false;
};

struct State {
  Settings settings;
  bool is_running = false;
  bool is_paused = false;
  bool has_news = false;
  // A forked child inherits the state, and must not write its parent's file unasked.
  int owner = 0;
};

std::atomic<std::int64_t> next_dump_ns = 0;

// Returns the state after the change.
State change_state(FunctionRef<void(State&)> change) {
  static auto* const mutex = new LeafMutex;
  static auto* const state = new State;
  const std::scoped_lock lock(*mutex);
  change(*state);
  profiler::listen_to(
      state->is_running && !state->is_paused ? state->settings.sources | profiler::kUser : 0);
  return *state;
}

State current_state() {
  return change_state([](State& /*state*/) {});
}

// A long trace takes long to write, so dumps grow rarer and never take over a tenth of the time.
void schedule_dump(const Settings& settings, std::int64_t last_dump_ns) {
  next_dump_ns =
      profiler::now_ns() +
      std::max(static_cast<std::int64_t>(settings.dump_period_seconds * 1e9), 10 * last_dump_ns);
}

void apply(Settings& settings, const std::string& key, const std::string& value) {
  static const ByName<unsigned> kSwitches = {{"profile_imperative", profiler::kImperative},
                                             {"profile_symbolic", profiler::kSymbolic},
                                             {"profile_memory", profiler::kMemory},
                                             {"profile_api", profiler::kApi}};
  if (const auto source = kSwitches.find(key); source != kSwitches.end()) {
    if (!parse_bool(value)) settings.sources &= ~source->second;
  } else if (key == "filename") {
    settings.file = path_of(value.c_str());
  } else if (key == "continuous_dump") {
    settings.dumps_continuously = parse_bool(value);
  } else if (key == "dump_period") {
    settings.dump_period_seconds = parse_real(value);
    if (!(settings.dump_period_seconds > 0 && settings.dump_period_seconds < 1e9))
      fail("it must be a positive number of seconds");
  } else if (key == "aggregate_stats") {
    settings.aggregates = parse_bool(value);
  } else if (key == "profile_process") {
    if (value != "worker" && value != "server") fail("it is 'worker' or 'server'");
  } else if (key == "profile_all") {
    parse_bool(value);
  } else {
    fail("there is no such setting");
  }
}

bool is_set(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr && std::string_view(value) == "1";
}

}  // namespace

void configure(const Attrs& settings) {
  Settings chosen;
  for (const auto& [key, value] : settings) {
    try {
      apply(chosen, key, value);
    } catch (const Error& error) {
      rethrow_at(text("profiler setting '{}'", key), error);
    }
  }
  if (settings.contains("profile_all") && parse_bool(settings.at("profile_all")))
    chosen.sources = kAllSources;
  change_state([&](State& state) { state.settings = chosen; });
}

void set_running(bool is_running) {
  const State now = change_state([&](State& state) {
    state.is_running = is_running;
    state.is_paused = false;
    state.has_news = state.has_news || is_running;
    state.owner = process_id();
  });
  schedule_dump(now.settings, 0);
}

void set_paused(bool is_paused) {
  change_state([&](State& state) { state.is_paused = is_paused; });
}

void dump(bool is_finished) {
  const std::int64_t start_ns = profiler::now_ns();
  const Settings settings = current_state().settings;
  write_file(settings.file, bytes_of(formats::trace_json(profiler::trace(false))));
  schedule_dump(settings, profiler::now_ns() - start_ns);
  change_state(
      [&](State& state) { state.has_news = state.is_running = state.is_running && !is_finished; });
  if (is_finished) profiler::trace(true);
}

void return_summary(const char** out, int reset, int format, int sort_by, int ascending) {
  if (format < 0 || format > 1) fail("the format is 0 or 1, not {}", format);
  if (sort_by < 0 || sort_by > 4) fail("sort_by is from 0 to 4, not {}", sort_by);
  not_null(out, "out_str");
  const auto write = format == 1 ? formats::summary_json : formats::summary_table;
  const formats::ProfileOrder order = {static_cast<formats::ProfileColumn>(sort_by),
                                       ascending != 0};
  thread_local std::string store;
  return_string(
      store, current_state().settings.aggregates ? write(profiler::summary(reset != 0), order) : "",
      out);
}

void enter_scope(std::string_view name) {
  thread_local std::optional<profiler::Span> span;
  span.reset();
  if (!name.empty() && profiler::is_on(profiler::kUser)) span.emplace("scope", std::string(name));
}

void obey(const std::string& order, int rank) {
  const formats::Json parsed = formats::parse_json(order);
  const auto configure_own = [&](Attrs settings) {
    const Path file = settings.contains("filename") ? Path(settings["filename"]) : Settings{}.file;
    settings["filename"] = file.parent_path() / text("rank{}_{}", rank, file.filename().string());
    configure(settings);
  };
  if (const auto* const given = parsed.member("settings")) {
    Attrs settings;
    for (const auto& [key, value] : given->members()) settings[key] = value.string();
    return configure_own(settings);
  }
  if (current_state().settings.file == Settings{}.file) configure_own({});
  if (const auto* const flag = parsed.member("running")) return set_running(flag->integer() != 0);
  if (const auto* const flag = parsed.member("paused")) return set_paused(flag->integer() != 0);
  dump(parsed.at("dump").integer() != 0);
}

void after_call() {
  [[maybe_unused]] static const bool has_autostarted = [] {
    if (!is_set("MXNET_PROFILER_AUTOSTART")) return false;
    if (!is_set("MXNET_PROFILER_MODE"))
      change_state([](State& state) { state.settings.sources = profiler::kSymbolic; });
    set_running(true);
    return true;
  }();
  if (!profiler::is_on(profiler::kUser) || profiler::now_ns() < next_dump_ns) return;
  const State state = current_state();
  schedule_dump(state.settings, 0);
  if (!state.settings.dumps_continuously || state.owner != process_id()) return;
  try {
    dump(false);
  } catch (const Error&) {
    // The call that we follow has succeeded. The next dump that is asked for reports the cause.
    change_state([](State& changed) { changed.settings.dumps_continuously = false; });
  }
}

void before_exit() {
  const State state = current_state();
  if (state.has_news && state.owner == process_id()) dump(true);
}

}  // namespace emmex::c_api::profiling
