// emmex launch: starts and supervises the processes of a distributed job.

#include <algorithm>
#include <csignal>
#include <future>

#include "base/interrupt.h"
#include "base/network.h"
#include "base/system.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "cli/hosts.h"
#include "distributed/job/scheduler.h"

namespace emmex::cli {
namespace {

using distributed::Clock;
using distributed::JobSettings;

constexpr std::size_t kLongestLineBytes = std::size_t{1} << 16;
// After a failure, the others get this long to report it and save their work, and as long again
// after SIGTERM.
constexpr Seconds kGraceTime{3};

struct Process {
  std::string label;
  bool is_worker = true;
  bool is_remote = false;
  std::unique_ptr<Child> child;
  std::string unfinished_output{};
  std::string unfinished_errors{};
  std::optional<int> status{};

  void ask_to_stop(int signal) const {
    std::string line = "\n";
    is_remote ? void(child->input.write_some(line)) : child->signal_group(signal);
  }
};

// Forwards a child's complete lines, each with its label. Returns whether anything had arrived.
bool relay(const std::string& label, Descriptor& source, std::string& unfinished,
           void (*write)(std::string_view)) {
  if (!source.is_open()) return false;
  const std::size_t old_size = unfinished.size();
  if (!source.read_some(unfinished)) source = Descriptor();
  const bool has_arrived = unfinished.size() > old_size;
  const bool must_end = !source.is_open() || unfinished.size() > kLongestLineBytes;
  if (must_end && !unfinished.empty() && !unfinished.ends_with('\n')) unfinished += '\n';
  std::string lines;
  std::size_t start = 0;
  for (std::size_t end = 0; (end = unfinished.find('\n', start)) != std::string::npos;
       start = end + 1)
    lines += "[" + label + "] " + unfinished.substr(start, end + 1 - start);
  unfinished.erase(0, start);
  write(lines);
  return has_arrived;
}

Variables passed_on(const Arguments& arguments, bool is_remote) {
  const Variables own = environment_variables();
  Variables variables;
  for (const auto& [name, value] : own) {
    const bool concerns_job = name.starts_with("MXNET_") || name.starts_with("EMMEX_") ||
                              name == "OMP_NUM_THREADS" || name == "PYTHONPATH";
    if (is_remote && concerns_job) variables[name] = value;
  }
  for (const std::string& setting : arguments.all("--env")) {
    const std::string name = setting.substr(0, setting.find('='));
    if (name.empty() || (name == setting && !own.contains(name)))
      throw UsageError(text("--env takes NAME=VALUE or a variable that is set, not '{}'", setting));
    variables[name] = name == setting ? own.at(name) : setting.substr(name.size() + 1);
  }
  return variables;
}

JobSettings job_from(const Arguments& arguments, const std::vector<Host>& hosts) {
  const auto workers = arguments.integer("--workers", 1, distributed::kMaxNodesOfRole);
  if (!workers) throw UsageError("-n must give the number of workers");
  Variables variables = passed_on(arguments, false);
  variables.merge(environment_variables());
  JobSettings job = distributed::options_from(variables);
  job.workers = static_cast<int>(*workers);
  job.servers = static_cast<int>(
      arguments.integer("--servers", 0, distributed::kMaxNodesOfRole).value_or(*workers));
  job.scheduler_port = static_cast<int>(arguments.integer("--port", 1, 65535).value_or(0));
  job.token = random_secret();
  job.interface = arguments.word("--interface").value_or(job.interface);
  if (!job.interface.empty()) {
    job.scheduler_host = address_of_interface(job.interface);
    return job;
  }
  job.scheduler_host = "127.0.0.1";
  try {
    for (const Host& host : hosts) {
      if (is_loopback(job.scheduler_host))
        job.scheduler_host = address_towards(host.name.substr(host.name.find('@') + 1));
    }
  } catch (const Error& error) {
    fail("{}; name the job's network with --interface", error.what());
  }
  return job;
}

class Launch {
 public:
  explicit Launch(const Arguments& arguments)
      : hosts_(arguments.has("--hostfile") ? read_hosts(*arguments.word("--hostfile"))
                                           : std::vector<Host>()),
        job_(job_from(arguments, hosts_)),
        scheduler_(job_),
        write_output_(arguments.has("--json") ? write_stderr : write_stdout) {
    const Variables variables = shared_variables(arguments);
    for (int node = 0; node < job_.node_count(); ++node)
      start(node, arguments.all("COMMAND"), variables);
    scheduling_ = std::async(std::launch::async, [this] {
      block_signals_on_this_thread();
      scheduler_.run();
    });
  }
  ~Launch() { scheduler_.stop(); }

  Report run() {
    while (!std::ranges::all_of(processes_, [](const Process& each) {
      return each.status.has_value();
    }) && !(kill_time_ && Clock::now() > *kill_time_)) {
      std::vector<Interest> interests;
      for (const Process& process : processes_) {
        interests.push_back({process.child->output.number()});
        interests.push_back({process.child->errors.number()});
      }
      wait_for_any(interests, Seconds(0.05));
      for (Process& process : processes_) look_after(process);
      supervise();
    }
    for (Process& process : processes_) drain(process);
    note_job_failure();
    if (!failure_.empty()) note("emmex: " + failure_);
    Report report = {.json = {{"workers", job_.workers}, {"servers", job_.servers}},
                     .exit_status = pending_interrupt() != 0 ? 128 + pending_interrupt() : status_};
    if (!failure_.empty()) report.json.emplace_back("error", failure_);
    return report;
  }

 private:
  Variables shared_variables(const Arguments& arguments) const {
    Variables variables = {{"DMLC_NUM_WORKER", std::to_string(job_.workers)},
                           {"DMLC_NUM_SERVER", std::to_string(job_.servers)},
                           {"DMLC_PS_ROOT_URI", job_.scheduler_host},
                           {"DMLC_PS_ROOT_PORT", std::to_string(scheduler_.port())},
                           {"EMMEX_JOB_TOKEN", job_.token}};
    if (!job_.interface.empty()) variables["DMLC_INTERFACE"] = job_.interface;
    if (job_.servers == 0) variables["MXNET_UPDATE_ON_KVSTORE"] = "0";
    variables.merge(passed_on(arguments, !hosts_.empty()));
    variables.try_emplace("PYTHONUNBUFFERED", "1");
    if (hosts_.empty() && !environment_variables().contains("OMP_NUM_THREADS")) {
      variables.try_emplace("OMP_NUM_THREADS",
                            std::to_string(std::max(default_thread_count() / job_.workers, 1)));
    }
    return variables;
  }

  void start(int node, const std::vector<std::string>& words, Variables variables) {
    const bool is_worker = node < job_.workers;
    const int rank = is_worker ? node : node - job_.workers;
    variables["DMLC_ROLE"] = is_worker ? "worker" : "server";
    variables["DMLC_RANK"] = variables["DMLC_TASK_ID"] = std::to_string(rank);
    Process process = {text("{} {}", variables["DMLC_ROLE"], rank), is_worker, !hosts_.empty()};
    if (process.is_remote) {
      process.child = start_on(hosts_[node % hosts_.size()], words, variables);
    } else {
      process.child = std::make_unique<Child>(words, variables);
      process.child->input = Descriptor();
    }
    processes_.push_back(std::move(process));
  }

  bool relay_both(Process& process) const {
    const bool has_output =
        relay(process.label, process.child->output, process.unfinished_output, write_output_);
    return relay(process.label, process.child->errors, process.unfinished_errors, write_stderr) ||
           has_output;
  }

  void drain(Process& process) const {
    process.child->signal_group(SIGKILL);
    for (const auto end = Clock::now() + kGraceTime; relay_both(process) && Clock::now() < end;) {
    }
  }

  void look_after(Process& process) {
    relay_both(process);
    if (process.status) return;
    process.status = process.child->status();
    const int status = process.status.value_or(0);
    // A process killed by a signal is the root cause, even if another's exit was seen first.
    if (status == 0 || was_asked_to_stop_ || (status_ != 0 && status > 0)) return;
    fail_with(status > 0 ? text("{} exited with status {}", process.label, status)
                         : text("{} was ended by signal {}", process.label, -status),
              status > 0 ? status : 128 - status);
  }

  void note_job_failure() {
    if (!scheduling_.valid() || scheduling_.wait_for(Seconds(0)) != std::future_status::ready)
      return;
    try {
      scheduling_.get();
    } catch (const Error& error) {
      if (was_asked_to_stop_) return;
      fail_with(error.what(), std::max(status_, 1));
    }
  }

  void fail_with(std::string failure, int status) {
    failure_ = std::move(failure);
    status_ = status;
    if (!stop_time_)
      stop_time_ = Clock::now() + (scheduler_.has_formed() ? kGraceTime : Seconds(0));
  }

  void supervise() {
    note_job_failure();
    const auto is_working = [](const Process& each) { return each.is_worker && !each.status; };
    const bool has_workers = std::ranges::any_of(processes_, is_working);
    // Interrupted workers may need their servers to save, and get no deadline.
    if (pending_interrupt() != 0 && !std::exchange(was_asked_to_stop_, true)) {
      for (const Process& process : processes_) {
        if (is_working(process)) process.ask_to_stop(pending_interrupt());
      }
    }
    if (!has_workers && !scheduler_.has_formed() && !stop_time_) stop_time_ = Clock::now();
    if (!stop_time_ || Clock::now() < *stop_time_ || kill_time_) return;
    was_asked_to_stop_ = true;
    for (const Process& process : processes_) process.ask_to_stop(SIGTERM);
    kill_time_ = Clock::now() + kGraceTime;
  }

  using Time = std::chrono::time_point<Clock, Seconds>;

  std::vector<Host> hosts_;
  JobSettings job_;
  distributed::Scheduler scheduler_;
  void (*write_output_)(std::string_view);
  std::vector<Process> processes_;
  std::future<void> scheduling_;
  std::string failure_;
  int status_ = 0;
  bool was_asked_to_stop_ = false;
  std::optional<Time> stop_time_;
  std::optional<Time> kill_time_;
};

Report run_launch(const Arguments& arguments) {
  if (!arguments.has("COMMAND")) throw UsageError("the command to run is missing");
  defer_interrupts();
  return Launch(arguments).run();
}

}  // namespace

Command launch_command() {
  return {.name = "launch",
          .summary = "Run a command as the workers and servers of a distributed job",
          .examples =
              "  emmex launch -n 4 -s 0 emmex train --data fashion-mnist --kvstore dist_sync\n"
              "  emmex launch -n 8 -s 2 -H hosts python train.py --kv-store dist_async",
          .options = {{.name = "--workers",
                       .value_name = "N",
                       .help = "The number of workers",
                       .letter = 'n'},
                      {.name = "--servers",
                       .value_name = "N",
                       .help = "The number of servers; with 0 the workers all-reduce (default: as "
                               "many as workers)",
                       .letter = 's'},
                      {.name = "--hostfile",
                       .value_name = "FILE",
                       .help = "Run on these machines in turn, over ssh (default: on this one)",
                       .letter = 'H'},
                      {"--interface", "NAME", "The network interface of the job, on every machine"},
                      {"--port", "N", "The scheduler's port on this machine (default: a free one)"},
                      {"--env", "NAME[=VALUE]", "Pass this variable on; may be repeated", true}},
          .run = run_launch,
          .takes_program = true};
}

}  // namespace emmex::cli
