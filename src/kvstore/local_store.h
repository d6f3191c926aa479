#pragma once

// MXNet's KVStore within one process.

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <variant>
#include <vector>

#include "emmex/ndarray.h"

namespace emmex::kvstore {

/// A store has integer keys or string keys, never both.
using Key = std::variant<int, std::string>;

/// A key may come several times, as for the copies of a parameter on several contexts.
using Entries = std::vector<std::pair<Key, NDArray>>;

/// Changes `stored` in place, given the sum of what was pushed.
using Updater = std::function<void(const Key& key, const NDArray& pushed, const NDArray& stored)>;

class LocalStore {
 public:
  /// Takes "local", "device" and MXNet's longer names for them, in any case.
  explicit LocalStore(std::string type);

  const std::string& type() const { return type_; }
  /// Without an updater, a push replaces the value.
  void set_updater(Updater updater);

  /// An integer key itself; for a string, how many keys were initialized before it.
  int number_of(const Key& key) const;

  void init(const Entries& values);
  /// Sums the arrays of each key, and updates its value once.
  void push(const Entries& values);
  void pull(const Entries& targets) const;
  /// Gives each row_sparse target the rows that its array of `rows` lists, in any order.
  void pull_rows(const Entries& targets, const std::vector<NDArray>& rows) const;

 private:
  NDArray stored(const Key& key) const;

  std::string type_;
  mutable std::mutex mutex_;
  std::map<Key, NDArray> values_;
  std::map<Key, int> numbers_;
  Updater updater_;
};

}  // namespace emmex::kvstore
