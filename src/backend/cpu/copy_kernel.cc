// Strided copies, transposes, fills, Concat and SliceUpdate.

#include <algorithm>
#include <array>

#include "backend/cpu/cheap_ops.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/loops.h"
#include "base/element.h"
#include "base/thread_pool.h"

namespace emmex::backend::cpu {
namespace {

constexpr std::int64_t kBlockElements = 4096;
// A transposed block must stay in the L1 cache on both sides.
constexpr std::int64_t kTransposedColumns = 64;

// Transposes through two small buffers, so that each cache line on either side is touched once.
// Large strides would all map to one cache set.
void stream_transposed(const Block& source, const Block& target, std::int64_t rows,
                       std::int64_t columns) {
  alignas(64) std::array<float, kBlockElements> read;
  alignas(64) std::array<float, kBlockElements> turned;
  const auto bytes = [](auto& floats) { return reinterpret_cast<std::byte*>(floats.data()); };
  copy_block({source.data, source.column_stride_bytes, 4}, {bytes(read), 4 * rows, 4}, columns,
             rows, 4);
  copy_block({bytes(read), 4, 4 * rows}, {bytes(turned), 4 * columns, 4}, rows, columns, 4);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t line = 0; row < columns && line < rows; line += 16)
      __builtin_prefetch(source.data + (row * source.column_stride_bytes) + (4 * (rows + line)), 0,
                         2);
    cheap_op_loops().stream(&turned[row * columns],
                            reinterpret_cast<float*>(target.data + (row * target.row_stride_bytes)),
                            columns);
  }
}

// Copies between two layouts of one shape, in blocks of rows and columns.
class StridedCopy {
 public:
  StridedCopy(Layout from, Layout to) : element_bytes_(size_of(from.dtype())) {
    const std::array both = {std::move(from), std::move(to)};
    const auto& [source, target] = both;
    loops_ = loop_nest(source.shape(), both, target.order());
    // Columns follow the target; if the source runs along another loop, that one supplies the rows.
    const auto dense_in_source = std::find_if(loops_.begin(), loops_.end() - 1, [&](auto& loop) {
      return loop.stride_bytes[0] == static_cast<std::int64_t>(element_bytes_);
    });
    const bool transposes =
        dense_in_source != loops_.end() - 1 && loops_.back().stride_bytes[0] != 0;
    if (transposes) std::rotate(dense_in_source, dense_in_source + 1, loops_.end() - 1);
    // Where the two inner loops are tiny, a longer one takes the rows, and the other goes inside
    // it.
    auto rows = loops_.end() - 2;
    if (rows->count * loops_.back().count < 32)
      rows = std::ranges::max_element(loops_.begin(), loops_.end() - 1, {}, &Loop::count);
    row_loop_ = static_cast<int>(rows - loops_.begin());
    column_loop_ = static_cast<int>(loops_.size()) - 1;
    rows_ = *rows;
    columns_ = loops_.back();
    block_columns_ = std::min(columns_.count, transposes ? kTransposedColumns : kBlockElements);
    block_rows_ = std::min(rows_.count, kBlockElements / block_columns_);
    *rows = in_blocks(std::move(*rows), block_rows_);
    loops_.back() = in_blocks(std::move(loops_.back()), block_columns_);
    streams_ = transposes && element_bytes_ == 4 && columns_.stride_bytes[1] == 4 &&
               block_columns_ == kTransposedColumns &&
               source.type.size_bytes() >= kSmallestStreamedBytes;
    // Non-temporal stores gain nothing from locality, so the blocks follow the source's order.
    if (!streams_) return;
    std::swap(*rows, loops_.back());
    std::swap(row_loop_, column_loop_);
  }

  double touched_bytes() const {
    return 2.0 * element_bytes_ * iteration_count(loops_) * block_rows_ * block_columns_;
  }

  void run(std::byte* source, std::byte* target) const {
    const auto copy_blocks = [&](std::int64_t begin, std::int64_t end) {
      for (Cursor at(loops_, begin); begin < end; ++begin, at.advance()) {
        const Block from = {source + at.offset_bytes(0), rows_.stride_bytes[0],
                            columns_.stride_bytes[0]};
        const Block to = {target + at.offset_bytes(1), rows_.stride_bytes[1],
                          columns_.stride_bytes[1]};
        const std::int64_t rows =
            std::min(block_rows_, rows_.count - at.index(row_loop_) * block_rows_);
        const std::int64_t columns =
            std::min(block_columns_, columns_.count - at.index(column_loop_) * block_columns_);
        streams_ ? stream_transposed(from, to, rows, columns)
                 : copy_block(from, to, rows, columns, element_bytes_);
      }
      if (streams_) cheap_op_loops().finish_streams();
    };
    parallel_ranges(iteration_count(loops_), kGrain / (block_rows_ * block_columns_), copy_blocks);
  }

 private:
  std::size_t element_bytes_;
  std::vector<Loop> loops_;
  Loop rows_;
  Loop columns_;
  int row_loop_ = 0;
  int column_loop_ = 0;
  std::int64_t block_rows_ = 1;
  std::int64_t block_columns_ = 1;
  bool streams_ = false;
};

// Each input goes to a part of the output, one after the other.
class CopyKernel final : public Kernel {
 public:
  explicit CopyKernel(const KernelRequest& request) {
    const Layout& output = request.outputs[0];
    const Shape ones = Shape::filled(output.rank(), 1);
    Shape begin = Shape::filled(output.rank(), 0);
    parts_.reserve(request.inputs.size());
    if (const auto* concat = std::get_if<ir::Concat>(&request.primitive)) {
      for (const Layout& part : request.inputs) {
        add_part(part, output, begin, ones);
        begin[concat->axis] += part.shape()[concat->axis];
      }
      return;
    }
    add_part(request.inputs[0], output, begin, ones);
    keeps_first_input_ = request.inputs[0].matches(output);
    if (const auto* update = std::get_if<ir::SliceUpdate>(&request.primitive)) {
      add_part(request.inputs[1], output, update->begin, update->step);
    }
  }

  void launch(const Launch& launch) const override {
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const bool is_in_place = i == 0 && launch.inputs[0] == launch.outputs[0];
      if (!parts_[i].copy || is_in_place) continue;
      parts_[i].copy->run(launch.inputs[i], launch.outputs[0] + parts_[i].offset_bytes);
    }
  }

  std::optional<double> touched_bytes(bool is_in_place) const override {
    double total = 0;
    for (const Part& part : std::span(parts_).subspan(is_in_place && keeps_first_input_ ? 1 : 0))
      total += part.copy ? part.copy->touched_bytes() : 0;
    return total;
  }

  bool may_overwrite(int /*output*/, int input) const override {
    return input == 0 && keeps_first_input_;
  }

 private:
  struct Part {
    std::optional<StridedCopy> copy;
    std::int64_t offset_bytes = 0;
  };

  void add_part(const Layout& input, const Layout& output, const Shape& begin, const Shape& step) {
    Part& part = parts_.emplace_back();
    if (input.shape().size() == 0) return;
    part = {StridedCopy(input, output.stepped(step, input.shape())),
            output.offset_bytes(begin).pinned()};
  }

  std::vector<Part> parts_;
  bool keeps_first_input_ = false;
};

class FillKernel final : public Kernel {
 public:
  FillKernel(double value, const Layout& output)
      : copy_({output.type, Shape::filled(output.rank(), 0)}, output) {
    store_real(output.dtype(), value, element_.data());
  }

  void launch(const Launch& launch) const override {
    alignas(8) std::array<std::byte, 8> element = element_;
    copy_.run(element.data(), launch.outputs[0]);
  }

 private:
  StridedCopy copy_;
  std::array<std::byte, 8> element_{};
};

}  // namespace

KernelPointer copy_kernel(const KernelRequest& request) {
  if (const auto* constant = std::get_if<ir::Constant>(&request.primitive)) {
    return std::make_shared<FillKernel>(constant->value, request.outputs[0]);
  }
  return std::make_shared<CopyKernel>(request);
}

}  // namespace emmex::backend::cpu
