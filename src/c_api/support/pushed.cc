#include "c_api/support/pushed.h"

#include <algorithm>
#include <map>

#include "array/state.h"
#include "base/fork.h"
#include "base/profiler.h"
#include "c_api/support/arguments.h"
#include "c_api/support/guard.h"
#include "engine/engine.h"

namespace emmex::c_api {
namespace {

struct Running {
  std::shared_ptr<engine::AsyncTask> async_task;
  engine::Access access;
  std::string name;
  std::shared_ptr<void> parameter;
  std::unique_ptr<profiler::Span> span;
};

// By number, so that a second completion finds nothing instead of freed memory.
struct RunningFunctions {
  LeafMutex mutex;
  std::map<std::uintptr_t, Running> by_number;
  std::uintptr_t next_number = 1;
};

RunningFunctions& running() {
  static auto* const instance = new RunningFunctions;
  return *instance;
}

std::uintptr_t enter(Running function) {
  const std::scoped_lock lock(running().mutex);
  running().by_number.emplace(running().next_number, std::move(function));
  return running().next_number++;
}

void finish(std::uintptr_t number, const std::exception* error) {
  const auto finished = [&] {
    const std::scoped_lock lock(running().mutex);
    return running().by_number.extract(number);
  }();
  if (finished && error != nullptr)
    finished.mapped().async_task->fail(text("{}: {}", finished.mapped().name, error->what()));
}

void on_complete(void* /*engine*/, void* number, const void* error) {
  finish(reinterpret_cast<std::uintptr_t>(number), static_cast<const std::exception*>(error));
}

std::vector<engine::Region> regions_at(void* handles, int count, const char* name) {
  std::vector<engine::Region> regions =
      regions_of(arrays_of(static_cast<void**>(handles), count, name));
  for (const engine::Region& region : regions) {
    if (region.buffer->device() != nullptr) fail_unimplemented("pushing a function on GPU arrays");
    region.buffer->expose();
  }
  return regions;
}

}  // namespace

void push_function(const Push& push, PushedFunction function) {
  const MXContext context = not_null(static_cast<const MXContext*>(push.context), "ctx_handle");
  engine::check_available(context_of(context.dev_type, context.dev_id));
  if (context.dev_type == static_cast<int>(DeviceType::kGpu))
    fail_unimplemented("pushing a function to a GPU's stream");
  engine::Access access = {regions_at(push.reads, push.read_count, "const_vars"),
                           regions_at(push.writes, push.write_count, "mutable_vars")};
  // The function may read what it writes.
  access.reads.insert(access.reads.end(), access.writes.begin(), access.writes.end());
  const std::shared_ptr<void> parameter =
      host_object([deleter = push.deleter, given = push.parameter] {
        if (deleter != nullptr) deleter(given);
      });
  const std::string name = push.name != nullptr ? push.name : "a pushed function";
  engine::submit_async(access, [=, function = std::move(function),
                                always = push.runs_after_failure](
                                   const std::shared_ptr<engine::AsyncTask>& async_task) {
    if (async_task->error() && !always) return;
    const std::uintptr_t number = enter({async_task, access, name, parameter,
                                         profiler::is_on(profiler::kImperative)
                                             ? std::make_unique<profiler::Span>("operator", name)
                                             : nullptr});
    MXRunContext run = {context};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never followed.
    MXEngineCallback callback = {on_complete, nullptr, reinterpret_cast<void*>(number)};
    try {
      function(&run, &callback);
    } catch (const std::exception& error) {
      finish(number, &error);
    }
  });
}

std::byte* address_if_held(const NDArray& array) {
  const engine::Region& region = region_of(array);
  const auto holds = [&](const auto& entry) {
    return std::ranges::count(entry.second.access.reads, region.buffer, &engine::Region::buffer) >
           0;
  };
  const bool is_held = [&] {
    const std::scoped_lock lock(running().mutex);
    return std::ranges::any_of(running().by_number, holds);
  }();
  return is_held ? region.data() : nullptr;
}

}  // namespace emmex::c_api
