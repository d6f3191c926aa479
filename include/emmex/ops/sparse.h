#pragma once

// Operators for sparse arrays.

#include <cstdint>
#include <optional>

#include "emmex/function.h"

namespace emmex::op {

/// Keeps the given rows, as a row_sparse array. Inputs: data, indices.
inline constexpr Function<> sparse_retain{"_sparse_retain"};

struct GetNnz {
  std::optional<std::int64_t> axis{};
};
/// Counts the stored values of a csr array.
inline constexpr Function<GetNnz> getnnz{"_contrib_getnnz"};
/// The stored value of a csr array at each row u and column v, or -1 if it has none. Inputs: data,
/// u, v.
inline constexpr Function<> edge_id{"_contrib_edge_id"};
/// A csr array with a one in the place of each stored value.
inline constexpr Function<> dgl_adjacency{"_contrib_dgl_adjacency"};

}  // namespace emmex::op
