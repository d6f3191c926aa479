#pragma once

// The kernels under all sparse work, on the slices of a dense array's first axis. They need no
// Plan, which matters as their sizes change with every batch. Positions must be in range.

#include "array/sparse/positions.h"

namespace emmex::sparse {

/// Positions that a kernel keeps until it has run: its own, or a pattern's without a copy.
struct SharedPositions : std::shared_ptr<const Positions> {
  using shared_ptr::shared_ptr;
  SharedPositions(Positions own)  // NOLINT(*-explicit-*)
      : shared_ptr(std::make_shared<const Positions>(std::move(own))) {}
};

NDArray gather_rows(const NDArray& array, SharedPositions positions);
/// Overwrites those rows, which are distinct, of `target`.
void scatter_rows(const NDArray& target, SharedPositions positions, const NDArray& rows);
/// Joins runs of rows. Run i starts at row sources[i], and goes to the rows from starts[i] to
/// starts[i + 1].
NDArray gather_runs(const NDArray& array, SharedPositions starts, Positions sources);

/// Row i of the result sums, for each j from starts[i] to starts[i + 1], row sources[j] of `array`
/// times weights[j]. Without sources that is row j, and without weights they are ones.
NDArray sum_rows(const NDArray& array, SharedPositions starts, SharedPositions sources,
                 const NDArray& weights = {});

}  // namespace emmex::sparse
