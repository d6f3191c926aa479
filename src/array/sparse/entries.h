#pragma once

// Both kinds of sparse array as one thing: ascending keys, each with a slice of the values. A key
// is a row for row_sparse, and a position in the flattened matrix for csr. Nothing here is
// recorded.

#include "array/sparse/rows.h"

namespace emmex::sparse {

struct Entries {
  std::shared_ptr<const Positions> keys;
  NDArray values;
};

/// Throws if the array is malformed; indices that are merely out of order are sorted.
Entries entries_of(const NDArray& array);
NDArray from_entries(Storage storage, const Shape& shape, Positions keys, NDArray values);

/// The array's parts, checked and in order.
Parts sorted_parts(const NDArray& array);

/// The place of each wanted key among `keys`, or kAbsent.
Positions places_of(const Positions& wanted, const Positions& keys);
Positions union_of(const Positions& a, const Positions& b);

/// A copy of what any array has at keys of that kind, which may come in any order.
NDArray read_at(const NDArray& array, Storage kind, const Positions& keys);
/// Overwrites ascending rows of a dense or row_sparse array.
void write_rows(const NDArray& array, const Positions& keys, const NDArray& rows);

/// Without history; the same storage if the array has that kind already.
NDArray converted(const NDArray& array, Storage storage);
/// Overwrites an array of the same shape and of any storage, dtype and context.
void assign(const NDArray& source, const NDArray& target);

}  // namespace emmex::sparse
