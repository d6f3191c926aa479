#pragma once

// Finds the distinct elements or slices of an array.

#include <cstdint>
#include <vector>

#include "emmex/ndarray.h"

namespace emmex {

/// The groups of equal rows, in ascending order. NaN comes last, and equals nothing.
struct DistinctRows {
  /// Each group's first row.
  std::vector<std::int64_t> first{};
  std::vector<std::int64_t> sizes{};
  /// May be left empty unless it was asked for.
  std::vector<std::int64_t> group_of_row{};
};

/// Waits for a dense array, whose rows are the slices of its first axis.
DistinctRows distinct_rows(const NDArray& array, bool wants_group_of_row);

}  // namespace emmex
