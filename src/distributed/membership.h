#pragma once

// This process's part in its job. It joins with its first distributed store, and leaves at exit.

#include <memory>
#include <set>

#include "distributed/client.h"
#include "distributed/collectives.h"
#include "distributed/stored_value.h"

namespace emmex::distributed {

class Membership {
 public:
  /// Joins, unless the process has. The scheduler only reads its settings.
  static Membership& of_process();
  /// Leaves as the exit would. Nothing can be sent after that.
  static void end();
  /// Takes variables in place of the environment's, until the process has joined.
  static void configure(const Variables& variables);

  const JobSettings& settings() const { return settings_; }
  int rank() const;
  /// Throws for the scheduler, and in a forked child.
  Job& job() const;
  /// Throws unless this is a worker whose job goes on.
  void check_working() const;

  /// Waits for the other workers, which must bring the same key, shape, dtype and storage.
  std::unique_ptr<StoredValue> new_value(const Key& key, const NDArray& first, int number);
  /// With `flushes`, the servers first apply what this worker has pushed.
  void barrier(bool flushes);
  void send_command(int command, const std::string& body);
  void set_barrier_before_exit(bool waits) { waits_at_exit_ = waits; }

 private:
  explicit Membership(JobSettings settings);
  void leave(int exit_status);

  JobSettings settings_;
  int process_;
  Job* job_ = nullptr;
  std::unique_ptr<Collectives> collectives_;
  std::unique_ptr<Client> client_;
  std::atomic<bool> waits_at_exit_ = true;
  std::atomic<bool> has_left_ = false;
  std::mutex keys_mutex_;
  std::int64_t next_channel_ = kFirstKeyChannel;
  std::set<Key> served_keys_;
};

}  // namespace emmex::distributed
