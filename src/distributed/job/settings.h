#pragma once

// A job's settings, from the variables of DMLC, torchrun, MPI or Slurm.

#include <optional>
#include <string>

#include "base/process.h"
#include "emmex/kvstore.h"

namespace emmex::distributed {

using Role = KVStore::Role;

inline constexpr int kMaxNodesOfRole = 4096;

struct JobSettings {
  Role role = Role::kWorker;
  int workers = 1;
  int servers = 0;
  /// Without one, the scheduler chooses.
  std::optional<int> rank{};
  std::string scheduler_host{};
  int scheduler_port = 0;
  /// As under launchers that know of no scheduler.
  bool first_worker_schedules = false;
  std::string interface{};
  std::string own_host{};
  std::string token{};
  /// How long a process may be silent.
  Seconds timeout{60};
  /// How long the processes wait for each other to start.
  Seconds start_timeout{600};

  /// Workers are numbered first, and then servers.
  int node_count() const { return workers + servers; }
};

/// The environment, under whatever was given to `override_variables`.
Variables job_variables();
void override_variables(const Variables& variables);

Role role_from(const Variables& variables);
/// Only the settings that a launcher takes from its user too: the network, timeouts and split size.
JobSettings options_from(const Variables& variables);
/// All settings but the token.
JobSettings settings_from(const Variables& variables);

}  // namespace emmex::distributed
