#pragma once

// The process group of data-parallel training.

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/file.h"
#include "emmex/kvstore.h"
#include "emmex/symbol.h"

namespace emmex::train {

/// The workers that train one model, each on a shard of the data. All must make the same calls.
class ProcessGroup {
 public:
  /// One worker alone.
  ProcessGroup() = default;
  explicit ProcessGroup(KVStore store) : store_(std::move(store)) {}

  int rank() const { return store_ ? store_->rank() : 0; }
  int size() const { return store_ ? store_->worker_count() : 1; }
  /// Whether this is worker 0, which reads and writes the run's files.
  bool is_main() const { return rank() == 0; }

  /// Returns worker 0's bytes. Each name may be used only once.
  Bytes broadcast_bytes(const std::string& name, Bytes bytes) const;
  /// Overwrites the arrays with worker 0's.
  void broadcast(const ByName<NDArray>& arrays) const;
  /// Overwrites an array with the sum of all workers' arrays of that name.
  void all_reduce(const std::string& name, const NDArray& array, int priority = 0);
  std::vector<double> all_reduce_numbers(const std::string& name, std::vector<double> numbers);

 private:
  std::optional<KVStore> store_;
  std::set<std::string> initialized_;
};

}  // namespace emmex::train
