#pragma once

#include "backend/backend.h"
#include "backend/cpu/loops.h"

namespace emmex::backend::cpu {

/// A few registers of this many floats stay in the first cache.
inline constexpr std::int64_t kTileElements = 512;

/// How a fused group walks its shape. A tile is a piece of one row, or several whole rows.
/// Operands are numbered inputs first.
struct Tiling {
  Tiling(const ir::Fused& program, const KernelRequest& request);

  /// Over tiles, with the reduced loops innermost.
  std::vector<Loop> loops;
  /// Over the elements of all tiles, along the two axes that tiles cut.
  Loop rows;
  Loop columns;
  int row_loop = 0;
  int column_loop = 0;
  std::int64_t tile_rows = 1;
  std::int64_t tile_columns = 1;
  bool reduces_rows = false;
  bool reduces_columns = false;

  /// The consecutive tiles that add to the same totals make a group.
  std::int64_t group_count = 1;
  std::int64_t tiles_per_group = 1;

  int task_count = 1;
  /// Whether each task takes a part of every group, and not some of the groups.
  bool splits_groups = false;

  /// The totals that a whole tile adds to.
  std::int64_t totals_per_group() const {
    return (reduces_rows ? 1 : tile_rows) * (reduces_columns ? 1 : tile_columns);
  }
};

}  // namespace emmex::backend::cpu
