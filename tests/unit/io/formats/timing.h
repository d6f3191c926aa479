#pragma once

#include <gtest/gtest.h>

#include <ctime>

#include "base/function_ref.h"

namespace emmex::scratch {

/// For an input on which work of quadratic or exponential cost would take minutes.
inline ::testing::AssertionResult is_quick(FunctionRef<void()> action) {
  constexpr double kMostSeconds = 30;
  const std::clock_t start = std::clock();
  action();
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  return ::testing::AssertionResult(seconds < kMostSeconds) << "it took " << seconds << " s";
}

}  // namespace emmex::scratch
