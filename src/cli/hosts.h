#pragma once

// Starting programs on other machines, over ssh.

#include <memory>

#include "base/process.h"

namespace emmex::cli {

struct Host {
  /// As ssh takes it, perhaps with a user.
  std::string name;
  /// ssh's; empty for its default.
  std::string port{};
};

/// A line is `[USER@]HOST[:PORT] [slots=N]`, and its host is listed once for each slot.
std::vector<Host> read_hosts(const Path& path);

/// Runs the words in the same folder there. The program's group gets SIGTERM for each line that is
/// written to the child's input, and is killed when that closes.
std::unique_ptr<Child> start_on(const Host& host, const std::vector<std::string>& words,
                                const Variables& variables);

}  // namespace emmex::cli
