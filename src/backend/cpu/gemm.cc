// A strip of the left operand stays in the L1 cache while a block of the right one streams from L2.
// What the microkernel can't read in place is packed block by block, just before its use.

#include "backend/cpu/gemm.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

#include "backend/cpu/element_loops.h"
#include "backend/cpu/loops.h"
#include "base/error.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

constexpr std::int64_t kMostChunkDepth = 384;
constexpr std::int64_t kBlockFloats = 24 << 10;
constexpr std::int64_t kMostDotRows = 2;
constexpr std::int64_t kMostSkinnyColumns = 32;
constexpr std::int64_t kMostSkinnyStride = 200;
// Multiply-adds that are worth waking another thread for.
constexpr double kGemmGrain = 1e5;

std::byte* bytes_of(const float* floats) {
  return reinterpret_cast<std::byte*>(const_cast<float*>(floats));
}

class PackKernel final : public Kernel {
 public:
  PackKernel(const PackedLayout& form, MatrixLayout layout, std::int64_t taps)
      : form_(form), layout_(layout), taps_(taps) {}

  void launch(const Launch& launch) const override {
    const std::int64_t width = form_.loops->panel_width;
    parallel_ranges(form_.padded_columns() / width, divided_up(kGrain, form_.depth * width),
                    [&](std::int64_t begin, std::int64_t end) {
                      for (; begin < end; begin += kAtOnce)
                        pack(launch, begin * width, std::min(end, begin + kAtOnce) * width);
                    });
  }

 private:
  static constexpr std::int64_t kAtOnce = 8;

  void pack(const Launch& launch, std::int64_t first_column, std::int64_t end_column) const {
    const std::int64_t tap_depth = form_.depth / taps_;
    const std::int64_t step = taps_ == 1 ? end_column - first_column : form_.loops->panel_width;
    for (std::int64_t column = first_column; column < end_column; column += step) {
      for (std::int64_t chunk = 0; chunk < form_.depth; chunk += form_.chunk_depth()) {
        const std::int64_t end = std::min(form_.depth, chunk + form_.chunk_depth());
        float* const panels = reinterpret_cast<float*>(launch.outputs[0]) +
                              (chunk * form_.padded_columns()) + (column * (end - chunk));
        for (std::int64_t k = chunk, count = 0; k < end; k += count) {
          count = std::min(end - k, tap_depth - (k % tap_depth));
          const float* const source = reinterpret_cast<const float*>(launch.inputs[0]) +
                                      (k / tap_depth) + (k % tap_depth * layout_.row_stride) +
                                      (column * layout_.column_stride);
          pack_panels(*form_.loops, source, layout_, count, std::min(step, form_.columns - column),
                      panels + ((k - chunk) * step));
        }
      }
    }
  }

  PackedLayout form_;
  MatrixLayout layout_;
  std::int64_t taps_;
};

bool is_read_in_place(const MatrixLayout& left) { return !left.im2col && left.column_stride == 1; }

}  // namespace

void pack_panels(const GemmLoops& loops, const float* source, const MatrixLayout& layout,
                 std::int64_t depth, std::int64_t columns, float* panels) {
  if (layout.column_stride == 1)
    return loops.pack_rows(source, layout.row_stride, depth, columns, panels);
  const std::int64_t width = loops.panel_width;
  for (std::int64_t column = 0; column < columns; column += width, panels += depth * width) {
    if (columns - column < width) std::fill_n(panels, depth * width, 0);
    copy_block({bytes_of(source + (column * layout.column_stride)), 4 * layout.row_stride,
                4 * layout.column_stride},
               {bytes_of(panels), 4 * width, 4}, depth, std::min(width, columns - column), 4);
  }
}

std::int64_t PackedLayout::chunk_depth() const {
  return std::min(depth, rounded_up(divided_up(depth, divided_up(depth, kMostChunkDepth)), 16));
}

Packing packing_of(const PackedLayout& form, const MatrixLayout& right, std::int64_t taps) {
  return {text("panels {} of {}x{}/{},{} in {} taps", form.loops->panel_width, form.depth,
               form.columns, right.row_stride, right.column_stride, taps),
          form.size() * sizeof(float), std::make_shared<PackKernel>(form, right, taps)};
}

GemmOperands operands_of(const Launch& launch, const ir::Epilogue& epilogue) {
  const auto floats = [](std::byte* bytes) { return reinterpret_cast<float*>(bytes); };
  return {floats(launch.inputs[0]), floats(launch.inputs[1]), floats(launch.outputs[0]),
          epilogue.bias ? floats(launch.inputs[2]) : nullptr,
          epilogue.residual ? floats(launch.inputs.back()) : nullptr};
}

bool Gemm::reads_unpacked(std::int64_t rows, const MatrixLayout& left, const MatrixLayout& right) {
  return rows <= kMostDotRows && is_read_in_place(left) && !right.im2col && right.row_stride == 1;
}

Gemm::Gemm(Request request)
    : request_(request),
      form_{request_.depth, request_.columns},
      uses_dots_(request_.right && reads_unpacked(request_.rows, request_.left, *request_.right)),
      chunk_depth_(uses_dots_ ? request_.depth : form_.chunk_depth()),
      padded_columns_(form_.padded_columns()) {
  const std::int64_t chunk = form_.chunk_depth();
  const std::int64_t widest = 4 * form_.loops->panel_width;
  // Without prepacking a job has more rows, which are read again for each block, so blocks are
  // larger.
  const std::int64_t block_floats = request_.right ? 2 * kBlockFloats : kBlockFloats;
  block_columns_ = std::clamp<std::int64_t>(block_floats / chunk / widest, 1, 8) * widest;
  divide_work();
  if (!is_read_in_place(request_.left))
    left_floats_ = job_rows() * uneven_stride(chunk + kMostLanes);
  // im2col writes to scratch first, and is packed from there.
  if (request_.right && !uses_dots_)
    right_floats_ = chunk * (std::min(block_columns_, rounded_up(form_.columns, 32)) + kMostLanes) *
                    (request_.right->im2col ? 2 : 1);
}

std::int64_t Gemm::job_rows() const {
  return divided_up(divided_up(request_.rows, kStripRows), row_parts_) * kStripRows;
}

void Gemm::divide_work() {
  const auto [rows, columns, depth, batch] =
      std::array{request_.rows, request_.columns, request_.depth, request_.batch};
  // Reading the right operand takes about as long as this many rows' work on it.
  const double work =
      static_cast<double>(batch * (rows + 4)) * static_cast<double>(columns * depth);
  threads_ = static_cast<int>(std::clamp<double>(work / kGemmGrain, 1, request_.threads));
  // A job packs the right operand for itself, which pays only over many rows.
  row_parts_ = divided_up(rows, request_.right ? 1024 : 192);
  column_parts_ = divided_up(columns, is_read_in_place(request_.left) ? 1024 : 4096);
  if (batch == 1 && depth >= 8 * std::max(rows, columns) &&
      (!uses_dots_ || columns <= form_.loops->panel_width)) {
    depth_parts_ = std::min<std::int64_t>(threads_, depth / form_.chunk_depth());
    if (uses_dots_) chunk_depth_ = depth / depth_parts_;
  }
  const std::int64_t strips = divided_up(rows, kStripRows);
  const std::int64_t panels = divided_up(columns, form_.loops->panel_width);
  for (;;) {
    const std::int64_t jobs = batch * row_parts_ * column_parts_ * depth_parts_;
    if (jobs % threads_ == 0 || jobs >= 8L * threads_) return;
    const bool cuts_rows = rows / row_parts_ > columns / column_parts_ || column_parts_ == panels;
    if (cuts_rows && row_parts_ < strips) {
      ++row_parts_;
    } else if (column_parts_ < panels) {
      ++column_parts_;
    } else {
      return;
    }
  }
}

std::size_t Gemm::scratch_bytes() const {
  const std::int64_t parts = depth_parts_ > 1 ? depth_parts_ * request_.rows * request_.columns : 0;
  return ((threads_ * (left_floats_ + right_floats_)) + parts) * sizeof(float);
}

void Gemm::run(FunctionRef<GemmOperands(std::int64_t)> operands, std::byte* scratch) const {
  const std::int64_t jobs = row_parts_ * column_parts_ * depth_parts_;
  // A recurrent layer's step may take no longer than sharing it out.
  if (threads_ * jobs * request_.batch == 1)
    return run_block({0, request_.rows}, {0, request_.columns}, {0, request_.depth}, operands(0),
                     reinterpret_cast<float*>(scratch));
  const std::int64_t task_floats = left_floats_ + right_floats_;
  float* const parts = reinterpret_cast<float*>(scratch) + (threads_ * task_floats);
  // No result depends on which thread takes a job.
  std::atomic<std::int64_t> next = threads_;
  parallel_tasks(threads_, [&](int task) {
    for (std::int64_t job = task; job < request_.batch * jobs; job = next++) {
      GemmOperands own = operands(job / jobs);
      if (depth_parts_ > 1) {
        own = {own.left, own.right,
               parts + (job / (row_parts_ * column_parts_) * request_.rows * request_.columns)};
      }
      run_job(job % jobs, own, reinterpret_cast<float*>(scratch) + (task * task_floats));
    }
  });
  if (depth_parts_ > 1) add_parts(operands(0), parts);
}

void Gemm::run_job(std::int64_t job, GemmOperands operands, float* scratch) const {
  const auto part_of = [](std::int64_t whole, std::int64_t unit, std::int64_t parts,
                          std::int64_t part) {
    const std::int64_t units = divided_up(whole, unit);
    const std::int64_t first = units * part / parts * unit;
    return Range{first, std::min(whole, units * (part + 1) / parts * unit) - first};
  };
  const Range rows =
      part_of(request_.rows, kStripRows, row_parts_, job / column_parts_ % row_parts_);
  const Range columns =
      part_of(request_.columns, form_.loops->panel_width, column_parts_, job % column_parts_);
  const Range depth =
      part_of(request_.depth, chunk_depth_, depth_parts_, job / (row_parts_ * column_parts_));
  operands.skip(rows.first * request_.columns);
  run_block(rows, columns, depth, operands, scratch);
}

void Gemm::run_rows(Range rows, GemmOperands operands, std::byte* scratch) const {
  const std::int64_t most = is_read_in_place(request_.left) ? rows.count : job_rows();
  for (std::int64_t done = 0; done < rows.count; done += most) {
    if (done > 0) operands.skip(most * request_.columns);
    run_block({rows.first + done, std::min(most, rows.count - done)}, {0, request_.columns},
              {0, request_.depth}, operands, reinterpret_cast<float*>(scratch));
  }
}

// The result and the residual start at the first row.
void Gemm::run_block(Range rows, Range columns, Range depth, const GemmOperands& operands,
                     float* scratch) const {
  const std::int64_t end_column = columns.first + columns.count;
  const std::int64_t end_depth = depth.first + depth.count;

  for (std::int64_t k = depth.first; k < end_depth; k += chunk_depth_) {
    const Range chunk = {k, std::min(chunk_depth_, end_depth - k)};
    const bool is_last = k + chunk.count == end_depth && depth.count == request_.depth;
    const LeftBlock left = left_block(operands.left, rows, chunk, scratch);
    for (std::int64_t column = columns.first; column < end_column; column += block_columns_) {
      const Range block = {column, std::min(block_columns_, end_column - column)};
      const float* const addend = k > depth.first ? operands.result : operands.residual;
      GemmBlock gemm = {left,
                        right_block(operands.right, chunk, block, scratch + left_floats_),
                        {operands.result + column, request_.columns,
                         addend != nullptr ? addend + column : nullptr,
                         is_last && operands.bias != nullptr ? operands.bias + column : nullptr,
                         is_last ? request_.activation : ir::Activation()},
                        rows.count,
                        block.count,
                        chunk.count};
      if (!request_.right) {
        // After a chunk's last block comes the first of the next chunk.
        const bool wraps = column + block.count == end_column;
        const std::int64_t next_depth = std::min(chunk_depth_, request_.depth - k - chunk.count);
        gemm.upcoming = wraps ? operands.right + ((k + chunk.count) * padded_columns_) +
                                    (columns.first * next_depth)
                              : gemm.right.data + (block.count * chunk.count);
        gemm.upcoming_floats =
            wraps ? next_depth * std::min(block_columns_, columns.count)
                  : chunk.count * std::min(block_columns_, end_column - column - block.count);
      }
      (uses_dots_ ? form_.loops->multiply_by_dots : form_.loops->multiply)(gemm);
    }
  }
}

void Gemm::add_parts(const GemmOperands& operands, const float* parts) const {
  const std::int64_t columns = request_.columns;
  const MapLoop add = map_loop(ir::Opcode::kAdd, DType::kFloat32);
  parallel_ranges(request_.rows, divided_up(kGrain, columns), [&](auto begin, auto end) {
    for (std::int64_t offset = begin * columns; offset < end * columns; offset += columns) {
      float* const row = operands.result + offset;
      const float* total = parts + offset;
      const auto add_row = [&](const float* more) {
        add(std::exchange(total, row), more, nullptr, row, columns);
      };
      if (operands.residual != nullptr) add_row(operands.residual + offset);
      for (std::int64_t part = 1; part < depth_parts_; ++part)
        add_row(parts + (part * request_.rows * columns) + offset);
      if (operands.bias != nullptr) add_row(operands.bias);
      if (request_.activation) form_.loops->activate(request_.activation, row, columns);
    }
  });
}

LeftBlock Gemm::left_block(const float* data, Range rows, Range depth, float* scratch) const {
  const MatrixLayout& left = request_.left;
  const std::int64_t stride = uneven_stride(depth.count + kMostLanes);
  if (left.im2col) {
    left.im2col->gather(data, rows.first, rows.count, depth.first, depth.count, scratch, stride);
    return {scratch, stride, 1};
  }
  data += (rows.first * left.row_stride) + (depth.first * left.column_stride);
  if (left.column_stride == 1) return {data, left.row_stride, 1};
  if (left.row_stride != 1) {
    copy_block({bytes_of(data), 4 * left.row_stride, 4 * left.column_stride},
               {bytes_of(scratch), 4 * stride, 4}, rows.count, depth.count, 4);
    return {scratch, stride, 1};
  }
  // A skinny GEMM would read a packed copy too seldom to repay it.
  if (request_.columns <= kMostSkinnyColumns && left.column_stride <= kMostSkinnyStride)
    return {data, 1, left.column_stride};
  // A transposed operand already has each strip's rows side by side, so packing it only copies.
  const std::int64_t strip_stride = kStripRows * stride;
  for (std::int64_t k = 0; k < depth.count; ++k, data += left.column_stride) {
    float* target = scratch + (k * kStripRows);
    std::int64_t row = 0;
    for (; row + kStripRows <= rows.count; row += kStripRows, target += strip_stride) {
      __builtin_prefetch(data + (4 * left.column_stride) + row);
      std::memcpy(target, data + row, kStripRows * sizeof(float));
    }
    for (; row < rows.count; ++row) *target++ = data[row];
  }
  return {scratch, 1, kStripRows, strip_stride};
}

RightBlock Gemm::right_block(const float* data, Range depth, Range columns, float* scratch) const {
  const std::int64_t width = form_.loops->panel_width;
  if (!request_.right) {
    return {data + (depth.first * padded_columns_) + (columns.first * depth.count), width,
            depth.count * width};
  }
  const MatrixLayout& right = *request_.right;
  if (right.im2col) {
    float* const gathered = scratch + (right_floats_ / 2);
    const std::int64_t stride = columns.count + kMostLanes;
    right.im2col->gather(data, depth.first, depth.count, columns.first, columns.count, gathered,
                         stride);
    form_.loops->pack_rows(gathered, stride, depth.count, columns.count, scratch);
    return {scratch, width, depth.count * width};
  }
  data += (depth.first * right.row_stride) + (columns.first * right.column_stride);
  if (uses_dots_) return {data, 1, right.column_stride};
  const bool is_read_once = request_.rows <= kStripRows;
  if (right.column_stride == 1 && columns.count % width == 0 && is_read_once)
    return {data, right.row_stride, width};
  pack_panels(*form_.loops, data, right, depth.count, columns.count, scratch);
  return {scratch, width, depth.count * width};
}

}  // namespace emmex::backend::cpu
