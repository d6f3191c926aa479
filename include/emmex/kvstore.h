#pragma once

// MXNet's KVStore: arrays under keys, to which one process or the workers of a job push gradients.

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "emmex/ndarray.h"

namespace emmex {

/// Sends a few bits for each element of a gradient. What they miss is added to the next one.
struct Compression {
  /// With 2, an element becomes 0 or, from the threshold on, plus or minus the threshold. With 1,
  /// it becomes 1 above the threshold, and else -1.
  int bits = 2;
  float threshold = 0.5F;
};

/// A handle to a store. A push or a pull returns at once, and its errors come at a wait.
class KVStore {
 public:
  /// A store has integer keys or string keys, never both.
  using Key = std::variant<int, std::string>;
  /// A key may come several times, as for the copies of a parameter on several contexts.
  using Entries = std::vector<std::pair<Key, NDArray>>;
  /// Changes `stored` in place, given the sum of what was pushed.
  using Updater = std::function<void(const Key& key, const NDArray& pushed, const NDArray& stored)>;
  /// Takes the commands that reach a server. What it throws goes back to the worker.
  using Controller = std::function<void(int command, const std::string& body)>;

  enum class Role { kWorker, kServer, kScheduler };
  /// What DMLC_ROLE makes this process; a worker without it.
  static Role role();

  /// "local", "device", "nccl", "dist_sync", "dist_device_sync" or "dist_async". The last three
  /// join the job that the environment describes, and wait for its other processes.
  explicit KVStore(std::string type = "local");

  const std::string& type() const;
  /// Counts from 0 among the processes of this role.
  int rank() const;
  int worker_count() const;
  int server_count() const;

  /// Stores a copy under each key, once. All workers make the same call, and worker 0's values win.
  void init(const Entries& values) const;
  /// Sums each key's arrays, over all workers unless the store is asynchronous, and passes that to
  /// the updater or else stores it. Of the transfers that are ready, a higher priority goes first.
  void push(const Entries& values, int priority = 0) const;
  /// Overwrites the arrays with the values that follow from this worker's pushes so far.
  void pull(const Entries& targets, int priority = 0) const;
  /// A push and then a pull.
  void push_pull(const Entries& values, const Entries& targets, int priority = 0) const;
  /// An init and then a pull.
  void broadcast(const Entries& values, const Entries& targets, int priority = 0) const;
  /// Gives each row_sparse target the rows that its array of `rows` lists, in any order.
  void pull_rows(const Entries& targets, const std::vector<NDArray>& rows, int priority = 0) const;

  /// In a job with servers they update, so only they take an updater.
  void set_updater(Updater updater) const;
  /// For the pushes from now on, which must be dense float32.
  void set_compression(const Compression& compression) const;
  /// An integer key itself; for a string, how many keys were initialized before it.
  int number_of(const Key& key) const;

  /// Waits until every worker has called it.
  void barrier() const;
  /// Whether this process's exit waits for the other workers, as it does at first.
  void set_barrier_before_exit(bool waits) const;
  /// Counts the processes that are lost or have been silent for that long. `nodes` is a sum of 1
  /// for the scheduler, 2 for servers and 4 for workers; or 8 + 2 * rank for one server, and
  /// 9 + 2 * rank for one worker.
  int dead_node_count(int nodes, double silence_seconds = 60) const;

  /// Waits until every server has applied this worker's earlier pushes, and its controller has
  /// taken the command. 1 to 4 are MXNet's own: 1 has the servers keep float32 copies of float16
  /// values, and the others are refused.
  void send_command(int command, const std::string& body) const;
  /// Does the work of a server or the scheduler until the workers have ended. The controller and
  /// the updater run on this thread.
  void serve(const Controller& controller = {}) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace emmex
