#pragma once

#include <cstdint>
#include <optional>

#include "emmex/function.h"

namespace emmex::op {

inline constexpr Function<> sparse_retain{"_sparse_retain"};

struct GetNnz {
  std::optional<std::int64_t> axis{};
};
inline constexpr Function<GetNnz> getnnz{"_contrib_getnnz"};
inline constexpr Function<> edge_id{"_contrib_edge_id"};
inline constexpr Function<> dgl_adjacency{"_contrib_dgl_adjacency"};

}  // namespace emmex::op
