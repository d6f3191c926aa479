#pragma once

// This process's exit, the libraries that it loads, and the programs that it starts.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/file.h"

namespace emmex {

/// Returns a handle of dlopen's, with a reference of its own.
void* open_library(const Path& file);
/// Null if the library has no such symbol.
void* find_in_library(void* library, const char* symbol);

/// Calls `hook` with the status when the process exits.
void at_exit(void (*hook)(int status));

/// Where libemmex.so is.
const Path& library_folder();
/// Loads a library for good, and returns one of its functions.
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

/// Keeps exit() from destroying other libraries' static objects while this thread uses them. On a
/// thread that outlives the start of an exit, as a Python daemon does, making one throws.
class ExitDelay {
 public:
  ExitDelay();
  ~ExitDelay();
  ExitDelay(const ExitDelay&) = delete;
  ExitDelay& operator=(const ExitDelay&) = delete;
};

}  // namespace emmex
