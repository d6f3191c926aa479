#pragma once

// A worker's or a server's membership of its job. The first failure ends the job for everyone.

#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "distributed/job/connection.h"
#include "distributed/job/mesh.h"
#include "distributed/job/scheduler.h"
#include "distributed/job/token.h"

namespace emmex::distributed {

class Job {
 public:
  /// Waits until all processes are connected. A job is never destroyed, as its threads run on.
  static Job& join(const JobSettings& settings);

  const JobSettings& settings() const { return settings_; }
  int node() const { return view_.node; }
  const std::string& name_of(int node) const { return view_.names.at(node); }
  Mesh& mesh() const { return *mesh_; }

  /// Runs `body` on a new thread. If it throws, the job fails.
  void spawn(std::function<void()> body);
  void fail(const std::string& reason);
  std::optional<std::string> failure() const;
  /// Throws the failure, if there is one.
  void check() const;
  /// Calls `hook` once the job has failed.
  void on_failure(std::function<void()> hook);

  /// Notes that the workers' next collective round begins, for which none of them may have left.
  void begin_round();
  /// Tells the scheduler that this process is done, and perhaps waits until no worker does.
  void leave(bool waits_for_workers);
  /// As KVStore::dead_node_count.
  int dead_node_count(int nodes, Seconds silence) const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  explicit Job(JobSettings settings) : settings_(std::move(settings)) {}

  void start_scheduler();
  void greet_scheduler();
  void connect(NewMesh new_mesh);
  void run_heartbeat();
  void handle(const Json& message);
  void check_round();
  void note_failure(const std::string& reason, const Json::Array& lost);
  [[noreturn]] void lose(int peer, const std::string& cause);
  void wait_until(Lock& lock, const std::function<bool()>& is_done);
  std::string scheduler_name() const;

  JobSettings settings_;
  std::unique_ptr<Scheduler> scheduler_;
  std::thread scheduler_thread_;

  std::unique_ptr<Mesh> mesh_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Connection connection_{Descriptor()};
  Handshake handshake_{settings_.token};
  JobView view_;
  bool is_connected_ = false;
  bool has_left_ = false;
  std::optional<std::string> failure_;
  std::vector<std::function<void()>> failure_hooks_;
  /// The scheduler is node -1.
  std::set<int> lost_;

  std::int64_t round_count_ = 0;
};

}  // namespace emmex::distributed
