#pragma once

// Compiles an ir::Fused for the CPU: its tiling, its loop calls and its registers.

#include "backend/backend.h"
#include "backend/cpu/loops.h"
#include "backend/cpu/tile_code.h"

namespace emmex::backend::cpu {

/// A few registers of this many floats stay in the L1 cache.
inline constexpr std::int64_t kTileElements = 512;

/// How a fused kernel walks its shape. A tile is a piece of one row, or several whole rows.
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

/// The binary op of a reduction.
ir::Opcode opcode_of(ir::Reduction op);

/// All of a fused kernel that is fixed at compile time.
struct FusedProgram {
  struct Operand {
    DType dtype;
    std::int64_t element_bytes;
    /// Whether a tile's elements lie one after the other.
    bool is_dense;

    bool is_direct() const { return is_dense && dtype == DType::kFloat32; }
  };

  // An output that is dense float32, so that the register `target` points straight at it.
  struct DirectOutput {
    int output;
    int target;
  };

  /// A reduction, with the register `lanes` that holds its partial results.
  struct Reducer {
    ir::Reduction op;
    int output;
    int lanes;
  };

  FusedProgram(const ir::Fused& fused, const KernelRequest& request);

  // Whole cache lines, and no more than a small shape needs.
  std::int64_t register_size() const {
    return (tiling.tile_rows * tiling.tile_columns + 15) / 16 * 16;
  }
  std::int64_t totals_per_task() const {
    const std::int64_t groups = tiling.splits_groups ? tiling.group_count : 1;
    return (groups * std::ssize(reducers) * tiling.totals_per_group() + 7) / 8 * 8;
  }
  // The registers, scratch for a tile of any dtype, and the totals.
  std::int64_t floats_per_task() const {
    return (code.register_count + 2) * register_size() + 2 * totals_per_task();
  }

  int input_count;
  Tiling tiling;
  TileCode code;
  std::vector<Operand> operands;
  std::vector<int> stored;
  std::vector<Reducer> reducers;
  std::vector<DirectOutput> direct_outputs;
  // The steps with non-temporal stores, for results too large for the caches; else empty.
  std::vector<TileStep> streaming_steps;

 private:
  void add_operand(const Layout& layout);
  int add_reducer(ir::Reduction op, int output);
  void add_prefetches();
  std::vector<TileStep> with_streamed_outputs() const;
};

}  // namespace emmex::backend::cpu
