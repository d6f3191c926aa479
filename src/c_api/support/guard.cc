#include "c_api/support/guard.h"

#include <cxxabi.h>

#include <atomic>
#include <new>
#include <string>

#include "base/generation.h"
#include "base/profiler.h"
#include "base/unicode.h"
#include "c_api/support/profiling.h"
#include "c_api/support/version.h"

namespace emmex::c_api {
namespace {

constexpr const char* kOutOfMemory = "MXNetError: out of memory";

thread_local std::string message_text;
thread_local const char* message = "";

const char* class_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kValue:
      return "ValueError";
    case ErrorKind::kType:
      return "TypeError";
    case ErrorKind::kIndex:
      return "IndexError";
    case ErrorKind::kNotImplemented:
      return "NotImplementedError";
    default:
      return "MXNetError";
  }
}

// Frontends decode the text as UTF-8, and it may quote a name from a file.
void remember(ErrorKind kind, const char* cause) noexcept {
  try {
    message_text = text("{}: {}", class_of(kind), printable(cause));
    message = message_text.c_str();
  } catch (...) {
    message = kOutOfMemory;
  }
}

int status_of(FunctionRef<void()> body) {
  try {
    body();
    return 0;
  } catch (const Error& error) {
    remember(error.kind(), error.what());
  } catch (const std::bad_alloc&) {
    message = kOutOfMemory;
  } catch (const std::exception& error) {
    remember(ErrorKind::kGeneral, error.what());
#ifdef __GLIBCXX__
  } catch (const __cxxabiv1::__forced_unwind&) {
    throw;  // At its exit, Python ends a thread that is inside a callback.
#endif
  } catch (...) {
    remember(ErrorKind::kGeneral, "a callback threw an exception of an unknown type");
  }
  return -1;
}

struct Release {
  std::function<void()> run;
  Release* next = nullptr;
};

// A stack without a lock, which is safe to push to from anywhere.
std::atomic<Release*> pending = nullptr;
std::atomic<bool> is_stopped = false;

void defer(Release* release) {
  release->next = pending.load();
  while (!pending.compare_exchange_weak(release->next, release)) {
  }
}

}  // namespace

int guard(FunctionRef<void()> body, const char* function) {
  const GenerationScope generation(is_api_2());
  return status_of([&] {
    if (profiler::is_on(profiler::kApi)) {
      const profiler::Span span("MXNET_C_API", function);
      body();
    } else {
      body();
    }
    // Only after a success: a deleter that calls back in could replace the message.
    run_pending_releases();
    profiling::after_call();
  });
}

const char* last_error() { return message; }

void fail_unimplemented(std::string_view feature) {
  fail(ErrorKind::kNotImplemented, "{} is not implemented in Emmex yet", feature);
}

int unimplemented(const char* function, const char* feature) {
  return guard([&] { fail_unimplemented(text("{}: {}", function, feature)); });
}

std::shared_ptr<void> host_object(std::function<void()> release) {
  return {new Release{std::move(release)}, defer};
}

void run_pending_releases() {
  if (pending.load(std::memory_order_relaxed) == nullptr) return;
  for (Release* next = pending.exchange(nullptr); next != nullptr;) {
    const std::unique_ptr<Release> release(next);
    next = release->next;
    if (!is_stopped) release->run();
  }
}

void stop_releases() { is_stopped = true; }

}  // namespace emmex::c_api
