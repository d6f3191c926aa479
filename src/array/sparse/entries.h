#pragma once

// Both kinds of sparse array as one thing: ascending keys, each with a slice of the values. A key
// is a row for row_sparse, and a position in the flattened matrix for csr. Nothing here is
// recorded.

#include "array/sparse/rows.h"

namespace emmex::sparse {

struct Entries {
  SharedPositions keys;
  NDArray values;
};

/// Throws if the array is malformed; indices that are merely out of order are sorted.
Entries entries_of(const NDArray& array);
NDArray from_entries(Storage storage, const Shape& shape, Positions keys, NDArray values);

/// The array's parts, checked and in order.
Parts sorted_parts(const NDArray& array);

SharedPositions keys_of(const std::shared_ptr<const Pattern>& pattern, const Shape& shape);
/// A dense array with a slice for each key of that kind.
NDArray keyed_view(const NDArray& dense, Storage kind);

/// A copy of rows of any array, which may come in any order.
NDArray read_rows(const NDArray& array, const SharedPositions& rows);
/// What any array has at the entries of a well-formed pattern. It may be the array's own values.
NDArray read_at(const NDArray& array, const std::shared_ptr<const Pattern>& wanted);
/// Overwrites ascending rows of a dense or row_sparse array.
void write_rows(const NDArray& array, const SharedPositions& keys, const NDArray& rows);

/// Without history; the same storage if the array has that kind already.
NDArray converted(const NDArray& array, Storage storage);
/// Overwrites an array of the same shape and of any storage, dtype and context.
void assign(const NDArray& source, const NDArray& target);

}  // namespace emmex::sparse
