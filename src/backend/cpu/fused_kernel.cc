// Interprets a fused elementwise and reduction program, tile by tile. A register is a tile in the
// L1 cache, or points straight at an operand's memory where that is dense.

#include <algorithm>

#include "backend/cpu/fused_program.h"
#include "backend/cpu/kernels.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

using Operand = FusedProgram::Operand;
using Reducer = FusedProgram::Reducer;

// Lanes add up for this many tiles, and then move to the totals.
constexpr int kTilesPerFlush = 32;

// One thread's state during a launch.
class Task {
 public:
  Task(const FusedProgram& program, const Launch& launch, int index)
      : program_(program),
        tiling_(program.tiling),
        launch_(launch),
        index_(index),
        memory_(launch.scratch + index * program.bytes_per_task()),
        staging_(own_tile(program.code.register_count)),
        partial_(staging_ + 8 * program.register_elements()),
        registers_(program.code.register_count),
        loaded_(program.input_count),
        // An in-place result is already in cache, so it gains nothing from non-temporal stores.
        streams_(!program.streaming_steps.empty() &&
                 std::ranges::find_first_of(launch.outputs, launch.inputs) ==
                     launch.outputs.end()) {
    for (int i = 0; i < std::ssize(registers_); ++i) registers_[i] = own_tile(i);
    for (const auto& [place, value] : program.code.constants)
      fill(place.dtype, value, own_tile(place.number), program.register_elements());
  }

  void run() {
    const auto share = [&](std::int64_t count, int task) {
      return count * task / tiling_.task_count;
    };
    const std::int64_t tiles = tiling_.tiles_per_group;
    if (tiling_.splits_groups) {
      const std::int64_t first = share(tiles, index_);
      for (std::int64_t group = 0; group < tiling_.group_count; ++group) {
        Cursor at(tiling_.loops, group * tiles + first);
        reduce_tiles(at, share(tiles, index_ + 1) - first, group);
      }
      return finish_streams();
    }
    const std::int64_t first = share(tiling_.group_count, index_);
    Cursor at(tiling_.loops, first * tiles);
    for (std::int64_t left = share(tiling_.group_count, index_ + 1) - first; left > 0; --left) {
      if (program_.reducers.empty()) {
        run_tile(at);
      } else if (tiling_.reduces_whole_rows()) {
        reduce_whole_rows(at);
      } else {
        reduce_tiles(at, tiles, 0);
      }
      at.advance();
    }
    finish_streams();
  }

  // Joins the tasks' parts of each group, always in the same order.
  void merge_split_groups() {
    for (std::int64_t group = 0; group < tiling_.group_count; ++group) {
      const Cursor at(tiling_.loops, group * tiling_.tiles_per_group);
      measure_tile(at);
      for (const Reducer& reducer : program_.reducers) {
        std::byte* const totals = totals_of(group, reducer);
        for (int task = 1; task < tiling_.task_count; ++task) {
          reducer.combine_wide(totals, totals + task * program_.bytes_per_task(), nullptr, totals,
                               total_count());
        }
        store_totals(at, reducer, reducer.wide, totals);
      }
    }
  }

 private:
  // What an input's own tile holds, so that a broadcast operand is loaded once.
  struct Loaded {
    const std::byte* source = nullptr;
    std::int64_t count = 0;
    /// Whether it is the same as for the tile before, so that its conversions are too.
    bool is_kept = false;
  };

  void finish_streams() const {
    if (streams_) cheap_loops_.finish_streams();
  }

  std::byte* own_tile(std::int64_t index) const {
    return memory_ + index * program_.register_bytes();
  }
  std::byte* totals_of(std::int64_t group, const Reducer& reducer) const {
    const std::int64_t number =
        group * std::ssize(program_.reducers) + (&reducer - program_.reducers.data());
    return partial_ + 8 * program_.register_elements() + number * program_.total_bytes();
  }

  Block block_of(const Cursor& at, int operand) const {
    const int output = operand - program_.input_count;
    std::byte* const data = output < 0 ? launch_.inputs[operand] : launch_.outputs[output];
    return {data + at.offset_bytes(operand), tiling_.rows.stride_bytes[operand],
            tiling_.columns.stride_bytes[operand]};
  }
  static Block packed(void* data, std::int64_t columns, const Operand& operand) {
    return {static_cast<std::byte*>(data), columns * operand.element_bytes, operand.element_bytes};
  }

  void measure_tile(const Cursor& at) {
    rows_ = std::min(tiling_.tile_rows,
                     tiling_.rows.count - at.index(tiling_.row_loop) * tiling_.tile_rows);
    columns_ =
        std::min(tiling_.tile_columns,
                 tiling_.columns.count - at.index(tiling_.column_loop) * tiling_.tile_columns);
  }
  std::int64_t total_rows() const { return tiling_.reduces_rows ? 1 : rows_; }
  std::int64_t total_columns() const { return tiling_.reduces_columns ? 1 : columns_; }
  std::int64_t total_count() const { return total_rows() * total_columns(); }

  void load(const Cursor& at, int input) {
    const Operand& operand = program_.operands[input];
    const Block source = block_of(at, input);
    if (operand.is_dense) {
      registers_[input] = source.data;
      return;
    }
    const std::int64_t count = rows_ * columns_;
    loaded_[input].is_kept = loaded_[input].source == source.data && loaded_[input].count >= count;
    if (loaded_[input].is_kept) return;
    loaded_[input] = {source.data, count};
    copy_block(source, packed(registers_[input], columns_, operand), rows_, columns_,
               operand.element_bytes);
  }

  void run_tile(const Cursor& at) {
    measure_tile(at);
    const std::int64_t count = rows_ * columns_;
    for (int input = 0; input < program_.input_count; ++input) load(at, input);
    for (const auto [output, target] : program_.direct_outputs)
      registers_[target] = block_of(at, program_.input_count + output).data;
    for (const TileStep& step : streams_ ? program_.streaming_steps : program_.code.steps) {
      const auto [x, y, z] = step.operands;
      if (step.kind == TileStep::Kind::kCheapOps) {
        cheap_loops_.run(step.cheap_ops, registers_.data(), count);
      } else if (step.kind == TileStep::Kind::kConvert) {
        if (step.keeps_target && loaded_[x].is_kept) continue;
        convert(step.dtype, registers_[x], step.to, registers_[step.target], count);
      } else {
        step.loop(registers_[x], registers_[y], registers_[z], registers_[step.target], count);
      }
    }
    for (const int output : program_.stored) {
      const Operand& operand = program_.operands[program_.input_count + output];
      copy_block(packed(registers_[program_.code.results[output].number], columns_, operand),
                 block_of(at, program_.input_count + output), rows_, columns_,
                 operand.element_bytes);
    }
  }

  void reduce_whole_rows(const Cursor& at) {
    run_tile(at);
    for (const Reducer& reducer : program_.reducers) {
      reducer.reduce_rows(registers_[reducer.source.number], rows_, columns_, partial_);
      store_totals(at, reducer, reducer.source.dtype, partial_);
    }
  }

  // Leaves the cursor on the last of the tiles. A task's part of a group stays in its totals.
  void reduce_tiles(Cursor& at, std::int64_t tiles, std::int64_t group) {
    for (std::int64_t first = 0; first < tiles; first += kTilesPerFlush) {
      for (const Reducer& reducer : program_.reducers) {
        const DType dtype = reducer.source.dtype;
        fill(dtype, neutral_of(reducer.op, dtype), registers_[reducer.lanes],
             program_.register_elements());
      }
      for (std::int64_t tile = first; tile < std::min(tiles, first + kTilesPerFlush); ++tile) {
        if (tile > 0) at.advance();
        run_tile(at);
      }
      for (const Reducer& reducer : program_.reducers) {
        const void* const part = folded_lanes(reducer);
        if (tiles <= kTilesPerFlush && !tiling_.splits_groups) {
          store_totals(at, reducer, reducer.source.dtype, part);
          continue;
        }
        std::byte* const totals = totals_of(group, reducer);
        convert(reducer.source.dtype, part, reducer.wide, first == 0 ? totals : staging_,
                total_count());
        if (first > 0) reducer.combine_wide(totals, staging_, nullptr, totals, total_count());
        if (first + kTilesPerFlush >= tiles && !tiling_.splits_groups)
          store_totals(at, reducer, reducer.wide, totals);
      }
    }
  }

  // One element for each total.
  const void* folded_lanes(const Reducer& reducer) const {
    auto* const lanes = static_cast<std::byte*>(registers_[reducer.lanes]);
    std::int64_t rows = tiling_.reduces_rows ? tiling_.tile_rows : rows_;
    const std::int64_t columns = tiling_.reduces_columns ? tiling_.tile_columns : columns_;
    const std::size_t row_bytes = columns * size_of(reducer.source.dtype);
    for (; tiling_.reduces_rows && rows > 1; rows -= rows / 2)
      reducer.combine(lanes, lanes + (rows - rows / 2) * row_bytes, nullptr, lanes,
                      rows / 2 * columns);
    if (!tiling_.reduces_columns) return lanes;
    reducer.reduce_rows(lanes, rows, columns, partial_);
    return partial_;
  }

  void store_totals(const Cursor& at, const Reducer& reducer, DType dtype,
                    const void* totals) const {
    const Operand& operand = program_.operands[program_.input_count + reducer.output];
    convert(dtype, totals, operand.dtype, staging_, total_count());
    copy_block(packed(staging_, total_columns(), operand),
               block_of(at, program_.input_count + reducer.output), total_rows(), total_columns(),
               operand.element_bytes);
  }

  const FusedProgram& program_;
  const Tiling& tiling_;
  const Launch& launch_;
  const CheapOpLoops& cheap_loops_ = cheap_op_loops();
  int index_;
  std::byte* memory_;
  std::byte* staging_;
  std::byte* partial_;
  std::vector<void*> registers_;
  std::vector<Loaded> loaded_;
  bool streams_;
  // The current tile's dimensions.
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
};

class FusedKernel final : public Kernel {
 public:
  FusedKernel(const ir::Fused& fused, const KernelRequest& request)
      : program_(fused, request), inputs_(request.inputs), outputs_(request.outputs) {
    // A result that is an unchanged input is read after the other results are written.
    can_work_in_place_ = std::ranges::none_of(
        program_.code.results, [&](auto source) { return source.number < program_.input_count; });
  }

  void launch(const Launch& launch) const override {
    parallel_tasks(program_.tiling.task_count,
                   [&](int task) { Task(program_, launch, task).run(); });
    if (program_.tiling.splits_groups) Task(program_, launch, 0).merge_split_groups();
  }

  std::size_t scratch_bytes() const override {
    return program_.tiling.task_count * program_.bytes_per_task();
  }

  bool may_overwrite(int output, int input) const override {
    return can_work_in_place_ && outputs_[output].matches(inputs_[input]);
  }

 private:
  FusedProgram program_;
  std::vector<Layout> inputs_;
  std::vector<Layout> outputs_;
  bool can_work_in_place_;
};

}  // namespace

KernelPointer fused_kernel(const ir::Fused& program, const KernelRequest& request) {
  return std::make_shared<FusedKernel>(program, request);
}

}  // namespace emmex::backend::cpu
