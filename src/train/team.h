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
class Team {
 public:
  /// One worker alone.
  Team() = default;
  explicit Team(KVStore store) : store_(std::move(store)) {}

  int rank() const { return store_ ? store_->rank() : 0; }
  int size() const { return store_ ? store_->worker_count() : 1; }
  /// Whether this is worker 0, which reads and writes the run's files.
  bool is_leader() const { return rank() == 0; }

  /// Returns worker 0's bytes. Each name may be used only once.
  Bytes from_leader(const std::string& name, Bytes bytes) const;
  /// Overwrites the arrays with worker 0's.
  void take_from_leader(const ByName<NDArray>& arrays) const;
  /// Overwrites an array with the sum of all workers' arrays of that name.
  void sum(const std::string& name, const NDArray& array, int priority = 0);
  std::vector<double> sums(const std::string& name, std::vector<double> numbers);

 private:
  std::optional<KVStore> store_;
  std::set<std::string> summed_;
};

}  // namespace emmex::train
