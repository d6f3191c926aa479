#pragma once

// The kernels under all sparse work, on the slices of a dense array's first axis. They need no
// Plan, which matters as their sizes change with every batch. Positions must be in range.

#include "array/sparse/parts.h"

namespace emmex::sparse {

/// In place of a position, stands for a row of zeros.
inline constexpr std::int64_t kAbsent = -1;

NDArray gather_rows(const NDArray& array, Positions positions);
/// Overwrites those rows of `target`.
void scatter_rows(const NDArray& target, Positions positions, const NDArray& rows);

/// Row i of the result sums, for each j from starts[i] to starts[i + 1], row sources[j] of `array`
/// times weights[j]. Without weights, they are ones.
NDArray sum_rows(const NDArray& array, Positions starts, Positions sources,
                 const NDArray& weights = {});

struct Groups {
  /// Ascending and distinct.
  Positions keys{};
  /// The members of group i reach from starts[i] to starts[i + 1].
  Positions starts{};
  /// Places in the original list, in their order within each group.
  Positions members{};
};

/// Groups the positions of a list by their keys.
Groups grouped(const Positions& keys);

}  // namespace emmex::sparse
