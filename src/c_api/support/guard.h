#pragma once

// Exceptions inside, -1 and a message at the edge.

#include "base/error.h"
#include "base/function_ref.h"

namespace emmex::c_api {

/// Gives 0, or -1 after an exception, whose text becomes this thread's last_error().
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

}  // namespace emmex::c_api
