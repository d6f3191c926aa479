#pragma once

// The seeds and counters of each context's random stream.

#include <cstdint>

#include "emmex/context.h"

namespace emmex::engine {

/// All that a run's random bits depend on.
struct RandomKey {
  std::uint64_t seed = 0;
  std::uint64_t counter = 0;
};

/// Taken at submission, so that draws follow the program's order and not the engine's.
RandomKey next_random_key(Context context);

}  // namespace emmex::engine
