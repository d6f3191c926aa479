#pragma once

// This process's end, the libraries that it loads, and the programs that it starts.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/file.h"

namespace emmex {

/// Calls `hook` with the status when the process exits.
void at_exit(void (*hook)(int status));

/// Where libemmex.so is.
const Path& library_folder();
/// Loads a library for good, and gives one of its functions.
void* function_in_library(const Path& file, const char* function);

using Variables = std::map<std::string, std::string>;
Variables environment_variables();

/// A program in a process group of its own. The group is killed when this object goes, and the
/// program also when this process dies.
class Child {
 public:
  /// Looks for the program on PATH, and adds `variables` to the environment.
  Child(const std::vector<std::string>& words, const Variables& variables);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// None while it runs; minus the number of the signal, if one ended it.
  std::optional<int> status();
  void signal_group(int signal) const;

  Descriptor input;
  Descriptor output;
  Descriptor errors;

 private:
  int id_ = 0;
};

}  // namespace emmex
