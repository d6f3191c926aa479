#pragma once

// Processes of their own, for tests that fork, exit, or change the limits of a process.

#include <gtest/gtest.h>
#include <sys/types.h>

#include <functional>

namespace emmex::testing {

/// Forks. The child runs `body`, and fails if that fails a test, throws, or hangs.
pid_t start_child(const std::function<void()>& body);
::testing::AssertionResult ends_well(pid_t child);

inline ::testing::AssertionResult passes_in_child(const std::function<void()>& body) {
  return ends_well(start_child(body));
}

}  // namespace emmex::testing
