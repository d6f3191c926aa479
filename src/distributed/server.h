#pragma once

// The parameter server.

#include <functional>

#include "distributed/job/job.h"
#include "distributed/stored_value.h"

namespace emmex::distributed {

/// MXNet's command that makes a server keep float32 copies of float16 values.
inline constexpr int kMultiPrecisionCommand = 1;

struct ServerHooks {
  KVStore::Controller controller;
  /// Returns the current updater, which the controller may set.
  std::function<KVStore::Updater()> updater;
  /// Is told how many keys the workers had initialized before a new one.
  std::function<void(const Key& key, int number)> on_key;
};

/// Answers the workers until all have ended. The hooks run on this thread.
void serve(Job& job, const ServerHooks& hooks);

}  // namespace emmex::distributed
