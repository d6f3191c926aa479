#pragma once

// A convolution's targets along one axis, as runs that have the same taps inside the source.

#include <vector>

#include "ir/primitives.h"

namespace emmex::backend::cpu {

struct AxisRun {
  struct Tap {
    std::int64_t number;
    /// What the first target reads through it.
    std::int64_t source;
  };

  std::int64_t first = 0;
  std::int64_t count = 1;
  std::int64_t target_step = 1;
  std::int64_t source_step = 1;
  std::vector<Tap> taps{};
};

/// For the data gradient the targets are the data's pixels, else the result's. An axis of -1 is one
/// that the window lacks, and has one pixel.
std::vector<AxisRun> runs_along(const ir::Conv& p, int axis);

}  // namespace emmex::backend::cpu
