#include "suites/reliability/support/child.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>

namespace emmex::testing {

pid_t start_child(const std::function<void()>& body) {
  constexpr unsigned kHangSeconds = 600;
  std::fflush(nullptr);
  const pid_t child = ::fork();
  if (child != 0) return child;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::alarm(kHangSeconds);
  const auto failures = [] {
    return ::testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
  };
  const int earlier_failures = failures();
  try {
    body();
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
  std::fflush(nullptr);
  ::_exit(failures() > earlier_failures ? 1 : 0);
}

::testing::AssertionResult ends_well(pid_t child) {
  int status = 0;
  if (child < 0 || ::waitpid(child, &status, 0) != child)
    return ::testing::AssertionFailure() << "there was no child: " << std::strerror(errno);
  if (status == 0) return ::testing::AssertionSuccess();
  if (WIFEXITED(status))
    return ::testing::AssertionFailure() << "the child's status was " << WEXITSTATUS(status);
  return ::testing::AssertionFailure()
         << (WTERMSIG(status) == SIGALRM ? "the child hung" : ::strsignal(WTERMSIG(status)));
}

}  // namespace emmex::testing
