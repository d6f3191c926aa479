#pragma once

#include <string>

#include "base/error.h"
#include "emmex/kvstore.h"

namespace emmex::distributed {

using Key = KVStore::Key;

inline std::string name_of(const Key& key) {
  const int* const number = std::get_if<int>(&key);
  return number != nullptr ? text("key {}", *number) : text("key '{}'", std::get<std::string>(key));
}

}  // namespace emmex::distributed
