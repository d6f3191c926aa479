#pragma once

// How a sparse array is stored. Its values are a dense array under the engine's order. Its indices
// are in host vectors that never change, so whatever decides them is waited for.

#include <memory>
#include <vector>

#include "array/state.h"
#include "emmex/sparse.h"

namespace emmex::sparse {

using Positions = std::vector<std::int64_t>;

/// As the user gave it, so it may be malformed.
struct Pattern {
  Positions indices{};
  /// Empty for row_sparse.
  Positions row_starts{};
  /// Whether it is known to be well formed. check_bounds() sets it, atomically.
  mutable bool is_checked = false;
};

struct Parts {
  /// No other sparse array has them, as a lazy update changes them in place.
  NDArray values;
  std::shared_ptr<const Pattern> pattern;
};

/// What all handles to one sparse array share. A write replaces its parts.
struct Cell {
  Storage storage;
  Parts parts;
};

inline bool is_sparse(const NDArray& array) { return array.state().sparse != nullptr; }

Parts parts_of(const NDArray& array);
void set_parts(const NDArray& array, Parts parts);
/// A new array, of the values' dtype and context.
NDArray with_parts(Storage storage, const Shape& shape, Parts parts);

// For callers that give one part at a time. Each copies it, and checks nothing but its rank.
void set_values(const NDArray& array, const NDArray& values);
void set_indices(const NDArray& array, const NDArray& indices);
void set_row_starts(const NDArray& array, const NDArray& row_starts);

/// Throws unless the parts can be read safely. Returns whether the indices ascend, too.
bool check_bounds(Storage storage, const Shape& shape, const Parts& parts);

Storage storage_from_code(std::int64_t code);
/// Throws unless that storage can hold that shape.
void check_rank(Storage storage, const Shape& shape);

NDArray array_of(const Positions& positions, Context context);

}  // namespace emmex::sparse
