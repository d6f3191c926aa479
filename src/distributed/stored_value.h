#pragma once

// The value under one KVStore key: local, replicated on all workers, or kept by a server.

#include <memory>
#include <optional>
#include <string>

#include "base/error.h"
#include "emmex/kvstore.h"

namespace emmex::distributed {

using Key = KVStore::Key;

inline std::string name_of(const Key& key) {
  const int* const number = std::get_if<int>(&key);
  return number != nullptr ? text("key {}", *number) : text("key '{}'", std::get<std::string>(key));
}

class Client;
class Collectives;
struct Channel;

/// The arrays that one push brings for one key, with the store's settings.
struct Push {
  /// They have the value's shape, and no history.
  std::vector<NDArray> addends;
  KVStore::Updater updater;
  std::optional<Compression> compression;
  bool is_asynchronous = false;
  int priority = 0;
  /// Whether a pull is about to overwrite the first addend.
  bool may_overwrite = false;
  /// Whether a value on the host moves to the GPU that has the sum.
  bool stays_on_gpu = false;
};

class StoredValue {
 public:
  virtual ~StoredValue() = default;

  virtual void push(const Push& push) = 0;
  /// An array to copy from at once.
  virtual NDArray pull(int priority) = 0;
  /// A row_sparse array of the rows that `rows` lists.
  virtual NDArray pull_rows(const NDArray& rows, int priority) = 0;
};

/// A value that only this process has.
std::unique_ptr<StoredValue> local_value(const Key& key, const NDArray& first);
/// Each worker keeps a copy, and updates it with the sum of all pushes.
std::unique_ptr<StoredValue> shared_value(const Key& key, const NDArray& first,
                                          Collectives& collectives, const Channel& channel);

/// How a value reaches its server.
struct Serving {
  Client& client;
  const Channel& channel;
  /// How many keys were initialized before it.
  int number;
  /// Whether this worker sends the first value, for which it waits.
  bool is_source;
};
/// A value that a parameter server keeps.
std::unique_ptr<StoredValue> served_value(const Key& key, const NDArray& first,
                                          const Serving& serving);

/// The sum of the arrays; a single one is returned without a copy.
NDArray sum_of(const std::vector<NDArray>& addends);
/// Without an updater, the sum replaces the value.
void apply(const KVStore::Updater& updater, const Key& key, const NDArray& sum,
           const NDArray& stored);

}  // namespace emmex::distributed
