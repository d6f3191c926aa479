#pragma once

// Opens the batch dimension of a traced graph. A trace knows only fixed shapes, so a model is
// traced for several batch sizes, and the shapes among the options that differ are made to follow
// an input.

#include <array>

#include "emmex/io.h"

namespace emmex::passes {

/// Primes, which few other dimensions equal. The large one tells a slice of the whole batch from
/// one of a fixed length.
inline constexpr std::array<std::int64_t, 3> kProbedBatchSizes = {23, 29, 1009};

/// The one graph that serves all batch sizes, from one for each of the probed ones, which share
/// their inputs' nodes. `batch` is an input with the batch first, and `first_shapes` has the first
/// graph's variables. Throws if the graphs differ in any other way.
Checkpoint with_dynamic_batch(const std::vector<Checkpoint>& probes,
                              const ByName<Shape>& first_shapes, const Symbol& batch);

}  // namespace emmex::passes
