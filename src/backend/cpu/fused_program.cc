#include "backend/cpu/fused_program.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "backend/cpu/gemm_loops.h"
#include "backend/cpu/kernels.h"
#include "emmex/runtime.h"

namespace emmex::backend::cpu {
namespace {

// A transcendental op costs about this many cheap elementwise ops, which is also a typical
// program's length.
constexpr std::int64_t kTranscendentalWeight = 4;

int task_count_for(const ir::Fused& program) {
  const std::int64_t transcendentals = std::ranges::count_if(
      program.code, [](const auto& instruction) { return ir::is_transcendental(instruction.op); });
  const std::int64_t grain = transcendentals > 0 ? kGrain / kTranscendentalWeight : kGrain;
  return static_cast<int>(
      std::clamp<std::int64_t>(program.shape.size() / grain, 1, thread_count()));
}

using ir::Opcode;
using ir::Reduction;

// The registers stay in the L1 cache, and a tile is long enough to hide what it costs to start one.
std::int64_t tile_elements_for(const TileCode& code) {
  constexpr std::uint64_t kRegisterFileBytes = 16384;
  const std::uint64_t register_bytes =
      std::bit_floor(kRegisterFileBytes / (code.register_count + 1));
  return std::max<std::int64_t>(std::max<std::int64_t>(register_bytes, 2048) / code.element_bytes,
                                512);
}

// In elements. A smaller array is probably in the L2 cache already.
constexpr std::int64_t kSmallestPrefetched = 1 << 17;

}  // namespace

Tiling::Tiling(const ir::Fused& program, const TileCode& code, const KernelRequest& request) {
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
  std::int64_t tile = tile_elements_for(code);
  // A larger tile lets a row be reduced at once, with no lanes to fill and to add to.
  if (reduces_columns && !reduces_rows && columns.count <= 4 * tile && code.register_count <= 3)
    tile *= 4;
  // A sum down the rows walks a strip to its end, and a thin one would use little of each page.
  const std::int64_t widest = reduces_rows && !reduces_columns ? 2 * tile : tile;
  const std::int64_t pieces = divided_up(columns.count, widest);
  tile_columns = std::min(columns.count,
                          rounded_up(divided_up(columns.count, pieces), 64 / code.element_bytes));
  // Many short rows then make whole vectors.
  const std::int64_t fitting = tile / tile_columns;
  tile_rows = std::clamp<std::int64_t>(fitting < 64 ? fitting : fitting / 32 * 32, 1, rows.count);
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

FusedProgram::FusedProgram(const ir::Fused& fused, const KernelRequest& request)
    : input_count(static_cast<int>(request.inputs.size())),
      code(tile_code(fused, input_count)),
      tiling(fused, code, request) {
  for (const Layout& input : request.inputs) add_operand(input);
  // Results leave last, since an input that they overwrite may be read until then.
  std::vector<int> read_afterwards;
  for (int i = 0; i < std::ssize(fused.results); ++i) {
    add_operand(request.outputs[i]);
    if (const auto op = fused.results[i].reduction) {
      read_afterwards.push_back(add_reducer(*op, i));
    } else if (operands.back().is_dense) {
      read_afterwards.push_back(add_direct_output(i));
    } else {
      stored.push_back(i);
      read_afterwards.push_back(code.results[i].number);
    }
  }
  std::vector<bool> is_read(code.register_count);
  for (const int number : read_afterwards) is_read[number] = true;
  code.steps = with_cheap_ops_grouped(code.steps, std::move(is_read));
  if (fused.shape.size() >= kSmallestPrefetched) add_prefetches();
  const auto is_float32 = [&](DirectOutput x) {
    return code.results[x.output].dtype == DType::kFloat32;
  };
  if (fused.shape.size() * sizeof(float) >= kSmallestStreamedBytes &&
      std::ranges::any_of(direct_outputs, is_float32))
    streaming_steps = with_streamed_outputs();
}

// Prefetches the next tile. Otherwise memory would be idle during all steps but the first and last.
void FusedProgram::add_prefetches() {
  const auto inner = std::find_if(tiling.loops.rbegin(), tiling.loops.rend(),
                                  [](const Loop& loop) { return loop.count > 1; });
  if (inner == tiling.loops.rend() || code.steps.empty()) return;
  if (code.steps.back().kind != TileStep::Kind::kCheapOps)
    code.steps.push_back({.kind = TileStep::Kind::kCheapOps});
  const auto prefetch = [&](int operand, int number) {
    if (!operands[operand].is_dense_float32() || inner->stride_bytes[operand] == 0) return;
    code.steps.back().cheap_ops.push_back({.kind = CheapOp::Kind::kPrefetch,
                                           .x = number,
                                           .distance = inner->stride_bytes[operand] / 4});
  };
  for (int input = 0; input < input_count; ++input) prefetch(input, input);
  for (const auto [output, target] : direct_outputs) prefetch(input_count + output, target);
}

std::vector<TileStep> FusedProgram::with_streamed_outputs() const {
  std::vector<TileStep> steps = code.steps;
  for (TileStep& step : steps) {
    for (const DirectOutput& output : direct_outputs) {
      std::erase_if(step.cheap_ops, [&](const CheapOp& op) {
        return op.kind == CheapOp::Kind::kPrefetch && op.x == output.target;
      });
      const auto store = std::ranges::find(step.cheap_ops, output.target, &CheapOp::x);
      if (store != step.cheap_ops.end()) store->kind = CheapOp::Kind::kStream;
    }
  }
  return steps;
}

void FusedProgram::add_operand(const Layout& layout) {
  const std::size_t index = operands.size();
  const auto bytes = static_cast<std::int64_t>(size_of(layout.dtype()));
  const bool is_dense =
      (tiling.tile_columns == 1 || tiling.columns.stride_bytes[index] == bytes) &&
      (tiling.tile_rows == 1 || tiling.rows.stride_bytes[index] == tiling.tile_columns * bytes);
  operands.push_back({layout.dtype(), bytes, is_dense});
}

// Returns the register that points at it.
int FusedProgram::add_direct_output(int output) {
  const auto [source, dtype] = code.results[output];
  const int target = code.register_count++;
  direct_outputs.push_back({output, target});
  // The copy of a float32 joins the cheap ops, and any other would be a pass of its own.
  if (dtype != DType::kFloat32 && code.results.size() == 1 && !code.steps.empty() &&
      code.steps.back().target == source && !code.steps.back().keeps_target) {
    code.steps.back().target = target;
  } else {
    code.steps.push_back({.dtype = dtype, .operands = {source}, .target = target});
  }
  return target;
}

// Returns the register that is left to reduce after a tile.
int FusedProgram::add_reducer(Reduction op, int output) {
  const auto [source, dtype] = code.results[output];
  // A sum of bools is one too.
  if (op == Reduction::kSum && operands.back().dtype == DType::kBool) op = Reduction::kMax;
  const DType wide = is_floating(dtype) ? DType::kFloat64 : dtype;
  const int lanes = code.register_count++;
  reducers.push_back({op,
                      output,
                      {source, dtype},
                      lanes,
                      wide,
                      reduce_loop(op, dtype),
                      map_loop(opcode_of(op), dtype),
                      map_loop(opcode_of(op), wide)});
  if (tiling.reduces_whole_rows()) return source;
  // Inserted right after the op that computes the source, while that is still in CPU registers.
  const auto maker = std::ranges::find(code.steps | std::views::reverse, source, &TileStep::target);
  code.steps.insert(
      maker.base(),
      op == Reduction::kSum && dtype == DType::kFloat32
          ? TileStep{.kind = TileStep::Kind::kAccumulate, .operands = {source}, .target = lanes}
          : TileStep{
                .op = opcode_of(op), .dtype = dtype, .operands = {lanes, source}, .target = lanes});
  return lanes;
}

}  // namespace emmex::backend::cpu
