#include "distributed/job/settings.h"

#include <array>

#include "base/collections.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/parse.h"

namespace emmex::distributed {
namespace {

constexpr int kDefaultPort = 9091;
constexpr int kLastPort = 65535;

struct Launcher {
  const char* rank;
  const char* size;
  /// The number of processes on this machine.
  const char* local_size;
};

// torchrun and mpirun come before Slurm, inside which they may run.
constexpr std::array kLaunchers = {
    Launcher{"RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"},
    Launcher{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"},
    Launcher{"PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"},
    Launcher{"SLURM_PROCID", "SLURM_NTASKS", ""}};

std::string word(const Variables& variables, const char* name) {
  return std::string(trimmed(value_or(variables, name, "")));
}

std::optional<std::int64_t> number(const Variables& variables, const char* name, std::int64_t least,
                                   std::int64_t most) {
  const std::string given = word(variables, name);
  if (given.empty()) return std::nullopt;
  try {
    const std::int64_t value = parse_integer(given);
    if (value < least || value > most) fail("{} is not from {} to {}", value, least, most);
    return value;
  } catch (const Error& error) {
    rethrow_at(name, error);
  }
}

// Of a list such as "node[03-07,09],other".
std::string first_slurm_host(const std::string& list) {
  std::string host;
  for (std::size_t i = 0; i < list.size() && list[i] != ','; ++i) {
    if (list[i] != '[') {
      host += list[i];
      continue;
    }
    const std::size_t end = list.find(']', i);
    if (end == std::string::npos) fail("Slurm's list of nodes '{}' lacks a ']'", list);
    host += list.substr(i + 1, list.find_first_of(",-]", i) - i - 1);
    i = end;
  }
  return host;
}

void read_other_launcher(const Variables& variables, const Launcher& launcher, JobSettings& job) {
  job.workers = *number(variables, launcher.size, 1, kMaxNodesOfRole);
  job.rank = number(variables, launcher.rank, 0, job.workers - 1);
  job.first_worker_schedules = true;
  const bool is_one_machine = word(variables, launcher.local_size) == std::to_string(job.workers);
  for (const std::string& host :
       {word(variables, "MASTER_ADDR"), std::string(is_one_machine ? "127.0.0.1" : ""),
        first_slurm_host(word(variables, "SLURM_STEP_NODELIST")),
        first_slurm_host(word(variables, "SLURM_JOB_NODELIST"))}) {
    if (job.scheduler_host.empty()) job.scheduler_host = host;
  }
  if (job.scheduler_host.empty()) fail("DMLC_PS_ROOT_URI must name the machine of worker 0");
  if (job.scheduler_port != 0) return;
  if (const auto taken = number(variables, "MASTER_PORT", 1, kLastPort - 1)) {
    job.scheduler_port = *taken + 1;  // torchrun itself listens on that one.
  } else if (const auto id = number(variables, "SLURM_JOB_ID", 0, INT64_MAX)) {
    job.scheduler_port = 20000 + *id % 10000;
  } else {
    job.scheduler_port = kDefaultPort;
  }
}

void read_dmlc(const Variables& variables, JobSettings& job) {
  for (const char* name : {"DMLC_NUM_WORKER", "DMLC_PS_ROOT_URI", "DMLC_PS_ROOT_PORT"}) {
    if (!word(variables, name).empty()) continue;
    fail(
        "a distributed KVStore needs {}; start the job with `emmex launch`, mpirun, srun or "
        "torchrun",
        name);
  }
  job.workers = *number(variables, "DMLC_NUM_WORKER", 1, kMaxNodesOfRole);
  job.servers = number(variables, "DMLC_NUM_SERVER", 0, kMaxNodesOfRole).value_or(0);
  if (job.role == Role::kScheduler) return;
  const int count = job.role == Role::kWorker ? job.workers : job.servers;
  if (count == 0) fail("DMLC_ROLE is 'server', but DMLC_NUM_SERVER is 0 or not set");
  job.rank = number(variables, "DMLC_RANK", 0, count - 1);
}

Variables with_overrides(const Variables& added) {
  static auto* const mutex = new LeafMutex;
  static auto* const overrides = new Variables;
  const std::scoped_lock lock(*mutex);
  for (const auto& [name, value] : added) (*overrides)[name] = value;
  return *overrides;
}

}  // namespace

Variables job_variables() {
  Variables variables = with_overrides({});
  variables.merge(environment_variables());
  return variables;
}

void override_variables(const Variables& variables) { with_overrides(variables); }

Role role_from(const Variables& variables) {
  const std::string role = word(variables, "DMLC_ROLE");
  if (role.empty() || role == "worker") return Role::kWorker;
  if (role == "server") return Role::kServer;
  if (role == "scheduler") return Role::kScheduler;
  fail("DMLC_ROLE is 'worker', 'server' or 'scheduler', not '{}'", role);
}

JobSettings options_from(const Variables& variables) {
  constexpr std::int64_t kLongestSeconds = 1'000'000;
  JobSettings job = {.interface = word(variables, "DMLC_INTERFACE"),
                     .own_host = word(variables, "DMLC_NODE_HOST")};
  if (const auto given = number(variables, "EMMEX_JOB_TIMEOUT", 1, kLongestSeconds))
    job.timeout = Seconds(*given);
  if (const auto given = number(variables, "EMMEX_JOB_START_TIMEOUT", 1, kLongestSeconds))
    job.start_timeout = Seconds(*given);
  return job;
}

JobSettings settings_from(const Variables& variables) {
  JobSettings job = options_from(variables);
  job.role = role_from(variables);
  job.scheduler_host = word(variables, "DMLC_PS_ROOT_URI");
  job.scheduler_port = number(variables, "DMLC_PS_ROOT_PORT", 1, kLastPort).value_or(0);
  const auto has = [&](const char* name) { return !word(variables, name).empty(); };
  for (const Launcher& launcher : kLaunchers) {
    if (has("DMLC_ROLE") || !has(launcher.rank) || !has(launcher.size)) continue;
    read_other_launcher(variables, launcher, job);
    return job;
  }
  read_dmlc(variables, job);
  return job;
}

}  // namespace emmex::distributed
