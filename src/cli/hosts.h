#pragma once

// Starting programs on other machines, over ssh.

#include <memory>

#include "base/process.h"

namespace emmex::cli {

struct Host {
  /// As ssh takes it, perhaps with a user.
  std::string name;
  /// The ssh port; empty for the default.
  std::string port{};
};

/// A line is `[USER@]HOST[:PORT] [slots=N]`, and its host is listed once for each slot.
std::vector<Host> read_hosts(const Path& path);

/// Runs the command on the host, in the same working directory. Its process group gets SIGTERM for
/// each line written to the child's stdin, and is killed when that closes.
std::unique_ptr<Child> start_on(const Host& host, const std::vector<std::string>& words,
                                const Variables& variables);

}  // namespace emmex::cli
