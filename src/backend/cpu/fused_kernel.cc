// Runs a register program tile by tile. A register is a tile of floats in the first cache, or
// points straight at an operand's memory where that is dense float32.

#include <algorithm>
#include <cmath>

#include "backend/cpu/kernels.h"
#include "backend/cpu/tile_code.h"
#include "backend/cpu/tiling.h"
#include "backend/cpu/vector_kernels.h"
#include "base/element.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

using ir::Opcode;
using ir::Reduction;

// Lanes add up in float32 for this many tiles, then move to double, so that long sums stay exact.
constexpr int kTilesPerFlush = 32;
// Elements; fewer are likely to be in the second cache.
constexpr std::int64_t kSmallestStream = 1 << 17;

Opcode opcode_of(Reduction op) {
  constexpr std::array kOpcodes = {Opcode::kAdd, Opcode::kMultiply, Opcode::kMaximum,
                                   Opcode::kMinimum};
  return kOpcodes[static_cast<int>(op)];
}

float neutral_of(Reduction op) {
  constexpr std::array<float, 4> kNeutrals = {0, 1, -INFINITY, INFINITY};
  return kNeutrals[static_cast<int>(op)];
}

double combined(Reduction op, double x, double y) {
  if (op == Reduction::kSum) return x + y;
  if (op == Reduction::kProduct) return x * y;
  return (op == Reduction::kMax ? x > y : x < y) || std::isnan(x) ? x : y;
}

struct Operand {
  DType dtype;
  std::int64_t element_bytes;
  /// Whether a tile's elements lie one after the other.
  bool is_dense;

  bool is_direct() const { return is_dense && dtype == DType::kFloat32; }
};

// An operand whose next tile is worth fetching, and how far on that lies.
struct Streamed {
  int operand;
  std::int64_t step_bytes;
};

struct Reducer {
  Reduction op;
  int output;
};

// All that is fixed at compile time.
struct Program {
  Program(const ir::Fused& fused, const KernelRequest& request)
      : input_count(static_cast<int>(request.inputs.size())),
        tiling(fused, request),
        code(tile_code(fused, input_count)) {
    for (const Layout& input : request.inputs) add_operand(input);
    for (int i = 0; i < std::ssize(fused.results); ++i) {
      add_operand(request.outputs[i]);
      if (const auto op = fused.results[i].reduction) {
        reducers.push_back({*op, i});
        continue;
      }
      stored.push_back(i);
      // Only the last step may write to memory: before it, an overwritten input may still be read.
      if (!code.steps.empty() && code.results[i] == code.steps.back().target &&
          operands.back().is_direct()) {
        direct_output = i;
      }
    }
    if (fused.shape.size() >= kSmallestStream) find_streams();
  }

  void find_streams() {
    const auto inner = std::find_if(tiling.loops.rbegin(), tiling.loops.rend(),
                                    [](const Loop& loop) { return loop.count > 1; });
    for (int i = 0; inner != tiling.loops.rend() && i < std::ssize(operands); ++i) {
      if (operands[i].is_direct() && inner->stride_bytes[i] != 0)
        streams.push_back({i, inner->stride_bytes[i]});
    }
  }

  void add_operand(const Layout& layout) {
    const std::size_t index = operands.size();
    const auto bytes = static_cast<std::int64_t>(size_of(layout.dtype()));
    const bool is_dense =
        (tiling.tile_columns == 1 || tiling.columns.stride_bytes[index] == bytes) &&
        (tiling.tile_rows == 1 || tiling.rows.stride_bytes[index] == tiling.tile_columns * bytes);
    operands.push_back({layout.dtype(), bytes, is_dense});
  }

  // Whole cache lines, and no more than a small shape needs.
  std::int64_t register_size() const {
    return (tiling.tile_rows * tiling.tile_columns + 15) / 16 * 16;
  }
  std::int64_t totals_per_task() const {
    const std::int64_t groups = tiling.splits_groups ? tiling.group_count : 1;
    return (groups * std::ssize(reducers) * tiling.totals_per_group() + 7) / 8 * 8;
  }
  // The registers, a tile of lanes for each reducer, room for a tile of any dtype, the totals.
  std::int64_t floats_per_task() const {
    return (code.register_count + std::ssize(reducers) + 2) * register_size() +
           2 * totals_per_task();
  }

  int input_count;
  Tiling tiling;
  TileCode code;
  std::vector<Operand> operands;
  std::vector<int> stored;
  std::vector<Reducer> reducers;
  std::vector<Streamed> streams;
  int direct_output = -1;
};

// One thread's state during a launch.
class Task {
 public:
  Task(const Program& program, const Launch& launch, int index)
      : program_(program),
        tiling_(program.tiling),
        launch_(launch),
        kernels_(vector_kernels()),
        index_(index),
        register_size_(program.register_size()),
        memory_(reinterpret_cast<float*>(launch.scratch) + index * program.floats_per_task()),
        registers_(program.code.register_count) {
    for (int i = 0; i < std::ssize(registers_); ++i) registers_[i].values = own_tile(i);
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
      return;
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
  struct Register {
    float* values = nullptr;
    // What an input's own tile holds, so that a broadcast operand is loaded once.
    const std::byte* source = nullptr;
    std::int64_t count = 0;
  };

  float* own_tile(std::int64_t index) const { return memory_ + index * register_size_; }
  float* lanes_of(int reducer) const { return own_tile(std::ssize(registers_) + reducer); }
  std::byte* staging() const {
    return reinterpret_cast<std::byte*>(lanes_of(static_cast<int>(program_.reducers.size())));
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
    Register& target = registers_[input];
    const Block source = block_of(at, input);
    if (operand.is_direct()) {
      target.values = reinterpret_cast<float*>(source.data);
      return;
    }
    const std::int64_t count = rows_ * columns_;
    if (target.source == source.data && target.count >= count) return;
    target = {target.values, source.data, count};
    if (operand.dtype == DType::kFloat32) {
      return copy_block(source, packed(target.values, operand), rows_, columns_, sizeof(float));
    }
    if (!operand.is_dense) {
      copy_block(source, packed(staging(), operand), rows_, columns_, operand.element_bytes);
    }
    kernels_.to_float(operand.dtype, operand.is_dense ? source.data : staging(), target.values,
                      count);
  }

  void store(const Cursor& at, int output) {
    const Operand& operand = program_.operands[program_.input_count + output];
    const Block target = block_of(at, program_.input_count + output);
    float* const values = registers_[program_.code.results[output]].values;
    if (operand.dtype == DType::kFloat32) {
      return copy_block(packed(values, operand), target, rows_, columns_, sizeof(float));
    }
    kernels_.from_float(operand.dtype, values, operand.is_dense ? target.data : staging(),
                        rows_ * columns_);
    if (!operand.is_dense) {
      copy_block(packed(staging(), operand), target, rows_, columns_, operand.element_bytes);
    }
  }

  // Otherwise memory would be idle during all steps but the first and the last.
  void fetch_next_tile(const Cursor& at, std::int64_t first_line, std::int64_t end_line) const {
    for (const Streamed& stream : program_.streams) {
      const std::byte* const next = block_of(at, stream.operand).data + stream.step_bytes;
      for (std::int64_t line = first_line; line < end_line; ++line)
        __builtin_prefetch(next + (64 * line), 0, 2);
    }
  }

  void run_tile(const Cursor& at) {
    measure_tile(at);
    const std::int64_t count = rows_ * columns_;
    for (int input = 0; input < program_.input_count; ++input) load(at, input);
    const std::int64_t lines = (count + 15) / 16;
    const std::int64_t steps = std::max<std::int64_t>(1, std::ssize(program_.code.steps));
    const std::int64_t lines_per_step = (lines + steps - 1) / steps;
    for (std::int64_t fetched = 0; const TileStep& step : program_.code.steps) {
      fetch_next_tile(at, fetched, std::min(lines, fetched + lines_per_step));
      fetched += lines_per_step;
      float* target = own_tile(step.target);
      if (program_.direct_output >= 0 && &step == &program_.code.steps.back()) {
        target = reinterpret_cast<float*>(
            block_of(at, program_.input_count + program_.direct_output).data);
      }
      const float* const x = registers_[step.operands[0]].values;
      if (step.kind == TileStep::Kind::kRound) {
        kernels_.from_float(step.dtype, x, staging(), count);
        kernels_.to_float(step.dtype, staging(), target, count);
      } else {
        kernels_.map[static_cast<int>(step.op)](x, registers_[step.operands[1]].values,
                                                registers_[step.operands[2]].values, target, count);
      }
      registers_[step.target].values = target;
    }
    for (const int output : program_.stored) {
      if (output != program_.direct_output) store(at, output);
    }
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
      run_tile(at);
      for (int i = 0; i < reducers; ++i) {
        const auto [op, output] = program_.reducers[i];
        if (tile % kTilesPerFlush == 0) fill(lanes_of(i), neutral_of(op));
        kernels_.map[static_cast<int>(opcode_of(op))](
            lanes_of(i), registers_[program_.code.results[output]].values, nullptr, lanes_of(i),
            rows_ * columns_);
        if ((tile + 1) % kTilesPerFlush == 0 || tile + 1 == tiles) {
          flush(op, lanes_of(i), totals + i * count);
        }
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

  const Program& program_;
  const Tiling& tiling_;
  const Launch& launch_;
  const VectorKernels& kernels_;
  int index_;
  std::int64_t register_size_;
  float* memory_;
  std::vector<Register> registers_;
  // The current tile's extents.
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
};

class FusedKernel final : public Kernel {
 public:
  FusedKernel(const ir::Fused& fused, const KernelRequest& request)
      : program_(fused, request), inputs_(request.inputs), outputs_(request.outputs) {
    // A result that is an input as it stands is read after the other results are written.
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
  Program program_;
  std::vector<Layout> inputs_;
  std::vector<Layout> outputs_;
  bool can_work_in_place_;
};

}  // namespace

KernelPointer fused_kernel(const ir::Fused& program, const KernelRequest& request) {
  return std::make_shared<FusedKernel>(program, request);
}

}  // namespace emmex::backend::cpu
