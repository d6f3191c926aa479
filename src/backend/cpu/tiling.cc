#include "backend/cpu/tiling.h"

#include <algorithm>

#include "backend/cpu/gemm_loops.h"
#include "backend/cpu/kernels.h"
#include "emmex/runtime.h"

namespace emmex::backend::cpu {
namespace {

// A costly instruction counts as this many light ones, and a light program has about as many.
constexpr std::int64_t kTranscendentalWeight = 4;

int task_count_for(const ir::Fused& program) {
  const std::int64_t transcendentals = std::ranges::count_if(
      program.code, [](const auto& instruction) { return ir::is_costly(instruction.op); });
  const std::int64_t grain = transcendentals > 0 ? kGrain / kTranscendentalWeight : kGrain;
  return static_cast<int>(
      std::clamp<std::int64_t>(program.shape.size() / grain, 1, thread_count()));
}

}  // namespace

Tiling::Tiling(const ir::Fused& program, const KernelRequest& request) {
  std::vector<Layout> operands = request.inputs;
  ir::Axes order = common_order(request.inputs, program.shape.rank());
  std::optional<std::size_t> reduced_operand;
  for (std::size_t i = 0; i < program.results.size(); ++i) {
    if (program.results[i].reduction) {
      reduced_operand = operands.size();
    } else {
      order = request.outputs[i].order();
    }
    operands.push_back(request.outputs[i]);
  }
  const auto is_reduced = [&](const Loop& loop) {
    return reduced_operand && loop.stride_bytes[*reduced_operand] == 0;
  };

  std::vector<Loop> nest = loop_nest(program.shape, operands, order);
  const int last = static_cast<int>(nest.size()) - 1;
  rows = nest[last - 1];
  columns = nest[last];
  reduces_rows = is_reduced(rows);
  reduces_columns = is_reduced(columns);
  // A sum down the rows walks a strip to its end, and a narrow one would use little of each page.
  const std::int64_t widest = reduces_rows && !reduces_columns ? 2 * kTileElements : kTileElements;
  const std::int64_t pieces = divided_up(columns.count, widest);
  tile_columns = std::min(columns.count, rounded_up(divided_up(columns.count, pieces), 16));
  tile_rows = std::clamp<std::int64_t>(kTileElements / tile_columns, 1, rows.count);
  nest[last - 1] = in_blocks(rows, tile_rows);
  nest[last] = in_blocks(columns, tile_columns);

  for (const bool reduced : {false, true}) {
    for (int level = 0; level <= last; ++level) {
      if (is_reduced(nest[level]) != reduced) continue;
      if (level == last - 1) row_loop = static_cast<int>(loops.size());
      if (level == last) column_loop = static_cast<int>(loops.size());
      loops.push_back(nest[level]);
      (reduced ? tiles_per_group : group_count) *= nest[level].count;
    }
  }
  task_count = task_count_for(program);
  splits_groups = task_count > 1 && tiles_per_group >= task_count && group_count < 8L * task_count;
  if (!splits_groups)
    task_count = static_cast<int>(std::min<std::int64_t>(task_count, group_count));
}

}  // namespace emmex::backend::cpu
