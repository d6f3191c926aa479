#pragma once

// Grouping, merging and looking up the indices of sparse arrays, in linear time.

#include "array/sparse/parts.h"

namespace emmex::sparse {

/// In place of a position, stands for a row of zeros.
inline constexpr std::int64_t kAbsent = -1;

struct Groups {
  /// Ascending and distinct.
  Positions keys{};
  /// The members of group i reach from starts[i] to starts[i + 1].
  Positions starts{};
  /// Places in the original list, in their order within each group.
  Positions members{};
};

/// The places of a list in the order of their keys. Those of equal keys ascend.
Positions sorted_places(const Positions& keys);

/// Groups the positions of a list by their keys.
Groups grouped(const Positions& keys);

/// The place of each wanted key among the ascending `keys`, or kAbsent. None is negative.
Positions places_of(const Positions& wanted, const Positions& keys);

/// The row of each value of a csr array.
Positions rows_of(const Pattern& pattern);

bool have_same_entries(const Pattern& a, const Pattern& b);

struct Merged {
  Pattern pattern;
  /// The place of each of its entries among those of the first or the second pattern, or kAbsent.
  Positions first;
  Positions second;
};

enum class Keep { kEither, kBoth, kFirst };

/// The entries that two well-formed patterns of one storage and shape have.
Merged merged(const Pattern& a, const Pattern& b, Keep keep);

}  // namespace emmex::sparse
