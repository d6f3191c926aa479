// Interprets a fused elementwise and reduction program, tile by tile. A register is a tile of
// floats in the L1 cache, or points straight at an operand's memory where that is dense float32.

#include <algorithm>
#include <cmath>

#include "backend/cpu/fused_program.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/vector_kernels.h"
#include "base/element.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

using ir::Reduction;
using Operand = FusedProgram::Operand;
using Reducer = FusedProgram::Reducer;

// Lanes add up in float32 for this many tiles, then move to double, so that long sums stay exact.
constexpr int kTilesPerFlush = 32;

float neutral_of(Reduction op) {
  constexpr std::array<float, 4> kNeutrals = {0, 1, -INFINITY, INFINITY};
  return kNeutrals[static_cast<int>(op)];
}

double combined(Reduction op, double x, double y) {
  if (op == Reduction::kSum) return x + y;
  if (op == Reduction::kProduct) return x * y;
  return (op == Reduction::kMax ? x > y : x < y) || std::isnan(x) ? x : y;
}

// One thread's state during a launch.
class Task {
 public:
  Task(const FusedProgram& program, const Launch& launch, int index)
      : program_(program),
        tiling_(program.tiling),
        launch_(launch),
        kernels_(vector_kernels()),
        index_(index),
        register_size_(program.register_size()),
        memory_(reinterpret_cast<float*>(launch.scratch) + index * program.floats_per_task()),
        registers_(program.code.register_count),
        loaded_(program.input_count),
        // An in-place result is already in cache, so it gains nothing from non-temporal stores.
        streams_(!program.streaming_steps.empty() &&
                 std::ranges::find_first_of(launch.outputs, launch.inputs) ==
                     launch.outputs.end()) {
    for (int i = 0; i < std::ssize(registers_); ++i) registers_[i] = own_tile(i);
    for (int i = 0; i < std::ssize(program.code.constants); ++i) {
      fill(own_tile(program.input_count + i), program.code.constants[i]);
    }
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
        reduce_tiles(at, share(tiles, index_ + 1) - first, totals_of(index_, group));
      }
      return finish_streams();
    }
    const std::int64_t first = share(tiling_.group_count, index_);
    Cursor at(tiling_.loops, first * tiles);
    for (std::int64_t left = share(tiling_.group_count, index_ + 1) - first; left > 0; --left) {
      if (program_.reducers.empty()) {
        run_tile(at);
      } else {
        reduce_tiles(at, tiles, totals_of(index_, 0));
        store_totals(at, totals_of(index_, 0));
      }
      at.advance();
    }
    finish_streams();
  }

  // Joins the tasks' parts of each group, always in the same order.
  void merge_split_groups() {
    const std::int64_t count = tiling_.totals_per_group();
    for (std::int64_t group = 0; group < tiling_.group_count; ++group) {
      double* const totals = totals_of(0, group);
      for (int task = 1; task < tiling_.task_count; ++task) {
        const double* const part = totals_of(task, group);
        for (std::int64_t i = 0; i < count * std::ssize(program_.reducers); ++i) {
          totals[i] = combined(program_.reducers[i / count].op, totals[i], part[i]);
        }
      }
      const Cursor at(tiling_.loops, group * tiling_.tiles_per_group);
      measure_tile(at);
      store_totals(at, totals);
    }
  }

 private:
  // What an input's own tile holds, so that a broadcast operand is loaded once.
  struct Loaded {
    const std::byte* source = nullptr;
    std::int64_t count = 0;
  };

  void finish_streams() const {
    if (streams_) cheap_loops_.finish_streams();
  }

  float* own_tile(std::int64_t index) const { return memory_ + index * register_size_; }
  std::byte* staging() const {
    return reinterpret_cast<std::byte*>(own_tile(std::ssize(registers_)));
  }
  double* totals_of(int task, std::int64_t group) const {
    float* const end = memory_ + (task + 1 - index_) * program_.floats_per_task();
    return reinterpret_cast<double*>(end) - program_.totals_per_task() +
           group * std::ssize(program_.reducers) * tiling_.totals_per_group();
  }
  void fill(float* tile, float value) const {
    kernels_.fill_rows({reinterpret_cast<std::byte*>(&value), 0, 0},
                       {reinterpret_cast<std::byte*>(tile), 0, 4}, 1, register_size_);
  }

  Block block_of(const Cursor& at, int operand) const {
    const int output = operand - program_.input_count;
    std::byte* const data = output < 0 ? launch_.inputs[operand] : launch_.outputs[output];
    return {data + at.offset_bytes(operand), tiling_.rows.stride_bytes[operand],
            tiling_.columns.stride_bytes[operand]};
  }
  Block packed(void* data, const Operand& operand) const {
    return {static_cast<std::byte*>(data), columns_ * operand.element_bytes, operand.element_bytes};
  }

  void measure_tile(const Cursor& at) {
    rows_ = std::min(tiling_.tile_rows,
                     tiling_.rows.count - at.index(tiling_.row_loop) * tiling_.tile_rows);
    columns_ =
        std::min(tiling_.tile_columns,
                 tiling_.columns.count - at.index(tiling_.column_loop) * tiling_.tile_columns);
  }

  void load(const Cursor& at, int input) {
    const Operand& operand = program_.operands[input];
    float*& target = registers_[input];
    const Block source = block_of(at, input);
    if (operand.is_direct()) {
      target = reinterpret_cast<float*>(source.data);
      return;
    }
    const std::int64_t count = rows_ * columns_;
    if (loaded_[input].source == source.data && loaded_[input].count >= count) return;
    loaded_[input] = {source.data, count};
    if (operand.dtype == DType::kFloat32) {
      return copy_block(source, packed(target, operand), rows_, columns_, sizeof(float));
    }
    if (!operand.is_dense) {
      copy_block(source, packed(staging(), operand), rows_, columns_, operand.element_bytes);
    }
    kernels_.to_float(operand.dtype, operand.is_dense ? source.data : staging(), target, count);
  }

  void store(const Cursor& at, int output) {
    const Operand& operand = program_.operands[program_.input_count + output];
    const Block target = block_of(at, program_.input_count + output);
    float* const values = registers_[program_.code.results[output]];
    if (operand.dtype == DType::kFloat32) {
      return copy_block(packed(values, operand), target, rows_, columns_, sizeof(float));
    }
    kernels_.from_float(operand.dtype, values, operand.is_dense ? target.data : staging(),
                        rows_ * columns_);
    if (!operand.is_dense) {
      copy_block(packed(staging(), operand), target, rows_, columns_, operand.element_bytes);
    }
  }

  void run_tile(const Cursor& at) {
    measure_tile(at);
    const std::int64_t count = rows_ * columns_;
    for (int input = 0; input < program_.input_count; ++input) load(at, input);
    for (const auto [output, target] : program_.direct_outputs)
      registers_[target] =
          reinterpret_cast<float*>(block_of(at, program_.input_count + output).data);
    for (const TileStep& step : streams_ ? program_.streaming_steps : program_.code.steps) {
      const float* const x = registers_[step.operands[0]];
      if (step.kind == TileStep::Kind::kCheapOps) {
        cheap_loops_.run(step.cheap_ops, registers_.data(), count);
      } else if (step.kind == TileStep::Kind::kRound) {
        kernels_.from_float(step.dtype, x, staging(), count);
        kernels_.to_float(step.dtype, staging(), registers_[step.target], count);
      } else {
        kernels_.map[static_cast<int>(step.op)](x, registers_[step.operands[1]],
                                                registers_[step.operands[2]],
                                                registers_[step.target], count);
      }
    }
    for (const int output : program_.stored) store(at, output);
  }

  // Leaves the cursor on the last of the tiles.
  void reduce_tiles(Cursor& at, std::int64_t tiles, double* totals) {
    const std::int64_t count = tiling_.totals_per_group();
    const int reducers = static_cast<int>(program_.reducers.size());
    for (int i = 0; i < reducers; ++i) {
      std::fill_n(totals + i * count, count, neutral_of(program_.reducers[i].op));
    }
    for (std::int64_t tile = 0; tile < tiles; ++tile) {
      if (tile > 0) at.advance();
      if (tile % kTilesPerFlush == 0) {
        for (const Reducer& reducer : program_.reducers)
          fill(registers_[reducer.lanes], neutral_of(reducer.op));
      }
      run_tile(at);
      if ((tile + 1) % kTilesPerFlush != 0 && tile + 1 < tiles) continue;
      for (int i = 0; i < reducers; ++i) {
        const Reducer& reducer = program_.reducers[i];
        flush(reducer.op, registers_[reducer.lanes], totals + i * count);
      }
    }
  }

  void flush(Reduction op, float* lanes, double* totals) const {
    std::int64_t rows = tiling_.reduces_rows ? tiling_.tile_rows : rows_;
    const std::int64_t columns = tiling_.reduces_columns ? tiling_.tile_columns : columns_;
    for (; tiling_.reduces_rows && rows > 1; rows -= rows / 2) {
      kernels_.map[static_cast<int>(opcode_of(op))](lanes, lanes + (rows - rows / 2) * columns,
                                                    nullptr, lanes, rows / 2 * columns);
    }
    for (std::int64_t i = 0; i < (tiling_.reduces_columns ? rows : rows * columns); ++i) {
      totals[i] = combined(op, totals[i],
                           tiling_.reduces_columns
                               ? kernels_.reduce[static_cast<int>(op)](lanes + i * columns, columns)
                               : lanes[i]);
    }
  }

  void store_totals(const Cursor& at, const double* totals) const {
    const std::int64_t rows = tiling_.reduces_rows ? 1 : rows_;
    const std::int64_t columns = tiling_.reduces_columns ? 1 : columns_;
    for (const Reducer& reducer : program_.reducers) {
      const int operand = program_.input_count + reducer.output;
      const Block target = block_of(at, operand);
      for (std::int64_t row = 0; row < rows; ++row) {
        for (std::int64_t column = 0; column < columns; ++column) {
          store_real(
              program_.operands[operand].dtype, totals[row * columns + column],
              target.data + row * target.row_stride_bytes + column * target.column_stride_bytes);
        }
      }
      totals += tiling_.totals_per_group();
    }
  }

  const FusedProgram& program_;
  const Tiling& tiling_;
  const Launch& launch_;
  const VectorKernels& kernels_;
  const CheapOpLoops& cheap_loops_ = cheap_op_loops();
  int index_;
  std::int64_t register_size_;
  float* memory_;
  std::vector<float*> registers_;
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
        program_.code.results, [&](int source) { return source < program_.input_count; });
  }

  void launch(const Launch& launch) const override {
    parallel_tasks(program_.tiling.task_count,
                   [&](int task) { Task(program_, launch, task).run(); });
    if (program_.tiling.splits_groups) Task(program_, launch, 0).merge_split_groups();
  }

  std::size_t scratch_bytes() const override {
    return program_.tiling.task_count * program_.floats_per_task() * sizeof(float);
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
