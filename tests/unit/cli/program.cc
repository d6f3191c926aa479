#include "unit/cli/program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sstream>

namespace emmex::cli {

pid_t Program::start(const std::string& arguments, const char* err_path) const {
  const Path build = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  std::vector<std::string> words = {build / "bin" / "emmex"};
  std::istringstream stream(arguments);
  for (std::string word; stream >> word;) words.push_back(word);
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  std::string terminal = "TERM=xterm";
  char* const environment[] = {terminal.data(), nullptr};

  folder_.write("stdout", "");
  folder_.write("stderr", "");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder_.path().c_str());
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "stdout", O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err_path, O_WRONLY | O_NOCTTY, 0);
  pid_t process = 0;
  const int code =
      posix_spawn(&process, pointers[0], &actions, nullptr, pointers.data(), environment);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) fail("cannot start {}; build it first", words[0]);
  return process;
}

Outcome Program::finish(pid_t process) const {
  int status = 0;
  ::waitpid(process, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), folder_.read("stdout"),
          folder_.read("stderr")};
}

void Program::expect_refusals(const std::string& command,
                              const std::vector<Refusal>& refusals) const {
  for (const Refusal& refusal : refusals) {
    SCOPED_TRACE(refusal.arguments);
    const Outcome outcome = run(text("{} {} --json", command, refusal.arguments));
    EXPECT_EQ(outcome.status, refusal.status);
    EXPECT_THAT(outcome.err, ::testing::HasSubstr(refusal.message));
    EXPECT_NE(outcome.json().member("error"), nullptr);
  }
}

}  // namespace emmex::cli
