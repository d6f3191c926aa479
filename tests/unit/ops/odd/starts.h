#pragma once

// Valid calls of the operators that are too particular for a search to find one soon.

#include <vector>

#include "base/file.h"
#include "unit/ops/odd/trial.h"

namespace emmex::odd {

/// It also defines a Custom operator, and writes an image into the folder.
std::vector<Trial> starting_trials(const Path& folder);

}  // namespace emmex::odd
