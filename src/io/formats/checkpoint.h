#pragma once

// A checkpoint's arrays, as its params file names them.

#include <string>
#include <vector>

#include "emmex/io.h"

namespace emmex::formats {

/// The arrays under `arg:NAME` and `aux:NAME`, in the graph's order.
ArrayList tagged_arrays(const Checkpoint& checkpoint);
/// The arrays of a file that are variables of the graph, with or without `arg:` or `aux:`.
ByName<NDArray> arrays_for(const Symbol& symbol, const ArrayList& list);

ByName<Shape> shapes_of(const ByName<NDArray>& arrays);
/// The weights and auxiliary states that the graph needs and the arrays lack.
std::vector<std::string> missing_parameters(const Checkpoint& checkpoint);

}  // namespace emmex::formats
