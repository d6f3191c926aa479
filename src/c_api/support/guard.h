#pragma once

// What wraps every C call: exceptions become -1 and a message, and deferred deleters run.

#include <functional>
#include <memory>

#include "base/error.h"
#include "base/function_ref.h"

namespace emmex::c_api {

/// Returns 0, or -1 after an exception, whose text becomes this thread's last_error().
int guard(FunctionRef<void()> body, const char* function = __builtin_FUNCTION());

/// "CLASS: message"; frontends pick their exception by the class.
const char* last_error();

[[noreturn]] void fail_unimplemented(std::string_view feature);
/// The whole of a C function that Emmex lacks.
int unimplemented(const char* function, const char* feature);

template <class T>
T& not_null(T* pointer, const char* name) {
  if (pointer == nullptr) fail("'{}' is a null pointer", name);
  return *pointer;
}

/// What a handle points to.
template <class T>
T& object_of(void* handle, const char* name = "handle") {
  return not_null(static_cast<T*>(handle), name);
}

// The last reference to a caller's object may go on the engine's thread, or during a fork, where a
// call into the host language could wait for its lock for ever. So deleters wait for a C call's
// end.

/// `release` runs at the end of some C call, after the last copy of the result has gone.
std::shared_ptr<void> host_object(std::function<void()> release);

void run_pending_releases();
/// The host language is shutting down, so no deleter runs any more.
void stop_releases();

}  // namespace emmex::c_api
