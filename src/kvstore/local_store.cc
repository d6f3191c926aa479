#include "kvstore/local_store.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "emmex/function.h"
#include "emmex/ops/sparse.h"
#include "emmex/sparse.h"

namespace emmex::kvstore {
namespace {

std::string name_of(const Key& key) {
  const int* const number = std::get_if<int>(&key);
  return number != nullptr ? text("key {}", *number) : text("key '{}'", std::get<std::string>(key));
}

void check_shape(const Key& key, const NDArray& stored, const NDArray& given) {
  if (given.shape() == stored.shape()) return;
  fail("KVStore: {} holds shape {}, but the array is {}", name_of(key), stored.shape(),
       given.shape());
}

void check_same_kind(const Key& key, const Key& other) {
  if (key.index() == other.index()) return;
  fail("KVStore: {} can't be used beside {}; use integers or strings, not both", name_of(key),
       name_of(other));
}

}  // namespace

LocalStore::LocalStore(std::string type) : type_(std::move(type)) {
  std::ranges::transform(type_, type_.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto mentions = [&](std::string_view word) {
    return type_.find(word) != std::string::npos;
  };
  if (mentions("dist") || mentions("nccl"))
    fail(ErrorKind::kNotImplemented, "KVStore type '{}' is not implemented in Emmex yet", type_);
  if (!mentions("local") && !mentions("device"))
    fail("there is no KVStore type '{}'; use 'local' or 'device'", type_);
}

void LocalStore::set_updater(Updater updater) {
  const std::scoped_lock lock(mutex_);
  updater_ = std::move(updater);
}

void LocalStore::init(const Entries& values) {
  std::map<Key, NDArray> added;
  for (const auto& [key, value] : values) {
    check_same_kind(key, values[0].first);
    const NDArray copy = sparse::zeros(storage_of(value), value.shape(), value.dtype());
    value.detach().copy_to(copy);
    if (!added.emplace(key, copy).second) fail("KVStore: {} is given twice", name_of(key));
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, value] : added) {
    if (!values_.empty()) check_same_kind(key, values_.begin()->first);
    if (values_.contains(key)) fail("KVStore: {} is initialized already", name_of(key));
  }
  values_.merge(added);
  for (const auto& [key, value] : values) numbers_.emplace(key, static_cast<int>(numbers_.size()));
}

int LocalStore::number_of(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  return std::holds_alternative<int>(key) ? std::get<int>(key) : numbers_.at(key);
}

NDArray LocalStore::stored(const Key& key) const {
  const std::scoped_lock lock(mutex_);
  if (!values_.empty()) check_same_kind(key, values_.begin()->first);
  const auto found = values_.find(key);
  if (found == values_.end()) fail("KVStore: {} is not initialized", name_of(key));
  return found->second;
}

void LocalStore::push(const Entries& values) {
  std::map<Key, std::vector<NDArray>> addends;
  for (const auto& [key, value] : values) {
    check_shape(key, stored(key), value);
    addends[key].push_back(value.detach());
  }
  // The updater may call back in, so it runs without the lock.
  const Updater updater = [&] {
    const std::scoped_lock lock(mutex_);
    return updater_;
  }();
  for (const auto& [key, arrays] : addends) {
    const NDArray sum = arrays.size() == 1 ? arrays[0] : invoke("add_n", arrays)[0];
    if (updater) {
      updater(key, sum.to(cpu()), stored(key));
    } else {
      sum.copy_to(stored(key));
    }
  }
}

void LocalStore::pull(const Entries& targets) const {
  for (const auto& [key, target] : targets) check_shape(key, stored(key), target);
  for (const auto& [key, target] : targets) stored(key).copy_to(target.detach());
}

void LocalStore::pull_rows(const Entries& targets, const std::vector<NDArray>& rows) const {
  for (const auto& [key, target] : targets) {
    check_shape(key, stored(key), target);
    if (storage_of(target) != Storage::kRowSparse || storage_of(stored(key)) != Storage::kRowSparse)
      fail("KVStore: to pull rows of {}, it and the array must both be row_sparse", name_of(key));
  }
  for (std::size_t i = 0; const auto& [key, target] : targets) {
    const NDArray wanted = rows.at(i++).detach();
    op::sparse_retain(stored(key), wanted.view({wanted.size()})).copy_to(target.detach());
  }
}

}  // namespace emmex::kvstore
