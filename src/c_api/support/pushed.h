#pragma once

// A caller's own functions as work of the engine.

#include <functional>

#include "emmex/c/shared/engine.h"
#include "emmex/ndarray.h"

namespace emmex::c_api {

/// The arguments that all forms of MXEnginePush have.
struct Push {
  void* parameter;
  EngineFuncParamDeleter deleter;
  ContextHandle context;
  void* reads;
  int read_count;
  void* writes;
  int write_count;
  const char* name;
  bool runs_after_failure = false;
};

/// It must call `on_complete` once, or throw.
using PushedFunction = std::function<void(MXRunContext* run, MXEngineCallback* on_complete)>;

/// Submits the function as an async task on the arrays that `push` lists.
void push_function(const Push& push, PushedFunction function);

/// The address of an array that a pushed function holds now, and else null. Waiting for such an
/// array could mean waiting for oneself.
std::byte* address_if_held(const NDArray& array);

}  // namespace emmex::c_api
