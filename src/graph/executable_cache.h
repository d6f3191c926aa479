#pragma once

// The caches of compiled Programs, and the choice of which dimensions are symbolic.

#include <list>
#include <set>

#include "graph/program.h"

namespace emmex::graph {

/// The cache keys of one graph, which are evicted with its last Program.
class OwnKeys {
 public:
  OwnKeys() = default;
  OwnKeys(const OwnKeys&) = delete;
  OwnKeys& operator=(const OwnKeys&) = delete;
  ~OwnKeys();

  void add_executable(const std::string& key);
  void add_family(const std::string& key);

 private:
  struct Recent {
    /// Returns the key that has to go in exchange, if any.
    std::optional<std::string> add(const std::string& key);

    std::set<std::string> keys;
    std::list<std::set<std::string>::iterator> oldest_first;
  };

  Recent executables_;
  Recent families_;
  std::uint64_t drops_ = 0;
};

/// Finds an Executable, or else makes one from a template whose guards the sizes pass, or else
/// compiles. `key` tells the Program from others; `own_keys` is null for a shared one.
std::shared_ptr<const Executable> cached_executable(const Program& program, std::string key,
                                                    OwnKeys* own_keys, const Signature& signature);

/// How often this thread has run the first stage of compilation.
std::int64_t first_stage_count();

}  // namespace emmex::graph
