#pragma once

// Compiles an ir::Fused for the CPU: its tiling, its loop calls and its registers.

#include "backend/backend.h"
#include "backend/cpu/loops.h"
#include "backend/cpu/tile_code.h"

namespace emmex::backend::cpu {

/// How a fused kernel walks its shape. A tile is a piece of one row, or several whole rows.
/// Operands are numbered inputs first.
struct Tiling {
  Tiling(const ir::Fused& program, const TileCode& code, const KernelRequest& request);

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

  /// Whether each row of a tile is all that goes into one total.
  bool reduces_whole_rows() const {
    return reduces_columns && !reduces_rows && tiles_per_group == 1;
  }
  /// The totals that a whole tile adds to.
  std::int64_t totals_per_group() const {
    return (reduces_rows ? 1 : tile_rows) * (reduces_columns ? 1 : tile_columns);
  }
};

/// All of a fused kernel that is fixed at compile time.
struct FusedProgram {
  struct Operand {
    DType dtype;
    std::int64_t element_bytes;
    /// Whether a tile's elements lie one after the other.
    bool is_dense;

    bool is_dense_float32() const { return is_dense && dtype == DType::kFloat32; }
  };

  // An output that is dense, so that the register `target` points straight at it.
  struct DirectOutput {
    int output;
    int target;
  };

  struct Reducer {
    ir::Reduction op;
    int output;
    TileCode::Register source;
    /// The register that holds the partial results of several tiles.
    int lanes;
    /// That of the totals. Those of float32 are float64, so that long sums stay exact.
    DType wide;
    ReduceLoop reduce_rows;
    MapLoop combine;
    MapLoop combine_wide;
  };

  FusedProgram(const ir::Fused& fused, const KernelRequest& request);

  // Whole cache lines, and no more than a small shape needs.
  std::int64_t register_elements() const {
    return (tiling.tile_rows * tiling.tile_columns + 63) / 64 * 64;
  }
  std::int64_t register_bytes() const { return register_elements() * code.element_bytes; }
  std::int64_t total_bytes() const { return (tiling.totals_per_group() + 7) / 8 * 64; }
  // The registers, two tiles of scratch for any dtype, and the totals.
  std::int64_t bytes_per_task() const {
    const std::int64_t groups = tiling.splits_groups ? tiling.group_count : 1;
    return code.register_count * register_bytes() + 16 * register_elements() +
           groups * std::ssize(reducers) * total_bytes();
  }

  int input_count;
  TileCode code;
  Tiling tiling;
  std::vector<Operand> operands;
  std::vector<int> stored;
  std::vector<Reducer> reducers;
  std::vector<DirectOutput> direct_outputs;
  // The steps with non-temporal stores, for results too large for the caches; else empty.
  std::vector<TileStep> streaming_steps;

 private:
  void add_operand(const Layout& layout);
  int add_reducer(ir::Reduction op, int output);
  int add_direct_output(int output);
  void add_prefetches();
  std::vector<TileStep> with_streamed_outputs() const;
};

}  // namespace emmex::backend::cpu
