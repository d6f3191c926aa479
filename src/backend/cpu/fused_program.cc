#include "backend/cpu/fused_program.h"

#include <algorithm>
#include <ranges>

namespace emmex::backend::cpu {
namespace {

using ir::Opcode;
using ir::Reduction;

// Elements; fewer are likely to be in the second cache.
constexpr std::int64_t kSmallestPrefetched = 1 << 17;

}  // namespace

Opcode opcode_of(Reduction op) {
  constexpr std::array kOpcodes = {Opcode::kAdd, Opcode::kMultiply, Opcode::kMaximum,
                                   Opcode::kMinimum};
  return kOpcodes[static_cast<int>(op)];
}

FusedProgram::FusedProgram(const ir::Fused& fused, const KernelRequest& request)
    : input_count(static_cast<int>(request.inputs.size())),
      tiling(fused, request),
      code(tile_code(fused, input_count)) {
  for (const Layout& input : request.inputs) add_operand(input);
  // Results leave last, since an input that they overwrite may be read until then.
  std::vector<int> read_afterwards;
  for (int i = 0; i < std::ssize(fused.results); ++i) {
    add_operand(request.outputs[i]);
    const int source = code.results[i];
    if (const auto op = fused.results[i].reduction) {
      read_afterwards.push_back(add_reducer(*op, i));
    } else if (operands.back().is_direct()) {
      direct_outputs.push_back({i, code.register_count++});
      code.steps.push_back({.operands = {source}, .target = direct_outputs.back().target});
      read_afterwards.push_back(direct_outputs.back().target);
    } else {
      stored.push_back(i);
      read_afterwards.push_back(source);
    }
  }
  std::vector<bool> is_read(code.register_count);
  for (const int number : read_afterwards) is_read[number] = true;
  code.steps = with_cheap_ops_grouped(code.steps, std::move(is_read));
  if (fused.shape.size() >= kSmallestPrefetched) add_prefetches();
  if (fused.shape.size() * sizeof(float) >= kSmallestStreamedBytes && !direct_outputs.empty())
    streaming_steps = with_streamed_outputs();
}

// Of the next tile. Otherwise memory would be idle during all steps but the first and the last.
void FusedProgram::add_prefetches() {
  const auto inner = std::find_if(tiling.loops.rbegin(), tiling.loops.rend(),
                                  [](const Loop& loop) { return loop.count > 1; });
  if (inner == tiling.loops.rend() || code.steps.empty()) return;
  if (code.steps.back().kind != TileStep::Kind::kCheapOps)
    code.steps.push_back({.kind = TileStep::Kind::kCheapOps});
  const auto prefetch = [&](int operand, int number) {
    if (!operands[operand].is_direct() || inner->stride_bytes[operand] == 0) return;
    code.steps.back().cheap_ops.push_back({.kind = CheapOp::Kind::kPrefetch,
                                           .x = number,
                                           .distance = inner->stride_bytes[operand] / 4});
  };
  for (int input = 0; input < input_count; ++input) prefetch(input, input);
  for (const auto [output, target] : direct_outputs) prefetch(input_count + output, target);
}

std::vector<TileStep> FusedProgram::with_streamed_outputs() const {
  std::vector<TileStep> steps = code.steps;
  std::vector<CheapOp>& last = steps.back().cheap_ops;
  for (const DirectOutput& output : direct_outputs) {
    std::erase_if(last, [&](const CheapOp& step) {
      return step.kind == CheapOp::Kind::kPrefetch && step.x == output.target;
    });
    std::ranges::find(last, output.target, &CheapOp::x)->kind = CheapOp::Kind::kStream;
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

// Gives the register of its lanes.
int FusedProgram::add_reducer(Reduction op, int output) {
  const int source = code.results[output];
  const int lanes = code.register_count++;
  reducers.push_back({op, output, lanes});
  // Right after the step that makes the source, while the processor still holds that.
  const auto maker = std::ranges::find(code.steps | std::views::reverse, source, &TileStep::target);
  code.steps.insert(
      maker.base(),
      op == Reduction::kSum
          ? TileStep{.kind = TileStep::Kind::kAccumulate, .operands = {source}, .target = lanes}
          : TileStep{.op = opcode_of(op), .operands = {lanes, source}, .target = lanes});
  return lanes;
}

}  // namespace emmex::backend::cpu
