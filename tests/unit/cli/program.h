#pragma once

// Runs the built `emmex` as a user would, in a scratch folder.

#include <sys/types.h>

#include <string>

#include "io/formats/json.h"
#include "unit/io/formats/scratch.h"

namespace emmex::cli {

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;

  formats::Json json() const { return formats::parse_json(out); }
};

class Program : public ::testing::Test {
 protected:
  /// `arguments` are split at spaces. stderr goes to `err_path` if one is given.
  pid_t start(const std::string& arguments, const char* err_path = "stderr") const;
  Outcome finish(pid_t process) const;
  Outcome run(const std::string& arguments) const { return finish(start(arguments)); }

  struct Refusal {
    std::string arguments;
    int status;
    const char* message;
  };
  /// Each must fail with its message, on stderr and with --json in the object too.
  void expect_refusals(const std::string& command, const std::vector<Refusal>& refusals) const;

  scratch::Folder folder_;
};

}  // namespace emmex::cli
