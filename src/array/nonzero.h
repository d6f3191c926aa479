#pragma once

// Finds the elements of an array that are not zero.

#include <cstdint>
#include <vector>

#include "emmex/ndarray.h"

namespace emmex {

/// Waits for a dense array, and takes it as rows of `width` elements. Returns the ascending numbers
/// of those that have anything but zeros.
std::vector<std::int64_t> nonzero_positions(const NDArray& array, std::int64_t width = 1);

}  // namespace emmex
