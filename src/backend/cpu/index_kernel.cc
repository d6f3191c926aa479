// Gather and the two scatters: one walk over the indices, which moves elements either way.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <utility>

#include "backend/cpu/element_loops.h"
#include "backend/cpu/kernels.h"
#include "backend/cpu/loops.h"
#include "base/thread_pool.h"
#include "ir/build.h"

namespace emmex::backend::cpu {
namespace {

constexpr std::int64_t kBlockElements = 4096;

// Rows by columns of indices. `table` is the array that they index; `items` are the gathered or
// scattered values.
struct IndexBlock {
  Block table;
  Block indices;
  Block items;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t last_index;
  std::int64_t index_stride_bytes;

  static std::byte* at(const Block& block, std::int64_t row, std::int64_t column) {
    return block.data + row * block.row_stride_bytes + column * block.column_stride_bytes;
  }
  std::byte* place(std::int64_t row, std::int64_t column) const {
    std::int64_t index = 0;
    std::memcpy(&index, at(indices, row, column), sizeof(index));
    if (static_cast<std::uint64_t>(index) > static_cast<std::uint64_t>(last_index)) [[unlikely]]
      index = index < 0 ? 0 : last_index;
    return at(table, row, column) + index * index_stride_bytes;
  }
};

enum class Move { kGather, kSet, kAdd, kOr };

template <Move kMove, class T>
void move_elements(const IndexBlock block) {
  for (std::int64_t row = 0; row < block.rows; ++row) {
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < block.columns; ++column) {
      T& place = *reinterpret_cast<T*>(block.place(row, column));
      T& item = *reinterpret_cast<T*>(IndexBlock::at(block.items, row, column));
      if constexpr (kMove == Move::kGather) item = place;
      if constexpr (kMove == Move::kSet) place = item;
      if constexpr (kMove == Move::kAdd) place += item;
      if constexpr (kMove == Move::kOr) place |= item;
    }
  }
}

using BlockFunction = void (*)(IndexBlock);

template <Move kMove>
constexpr std::array<BlockFunction, 4> kBySize = {
    move_elements<kMove, std::uint8_t>, move_elements<kMove, std::uint16_t>,
    move_elements<kMove, std::uint32_t>, move_elements<kMove, std::uint64_t>};

BlockFunction element_function(const ir::Primitive& primitive, DType dtype) {
  const int size = std::countr_zero(size_of(dtype));
  if (is_one_of<ir::Gather>(primitive)) return kBySize<Move::kGather>[size];
  if (is_one_of<ir::ScatterSet>(primitive)) return kBySize<Move::kSet>[size];
  if (dtype == DType::kBool) return move_elements<Move::kOr, std::uint8_t>;
  if (!is_floating(dtype)) return kBySize<Move::kAdd>[size];
  return dtype == DType::kFloat32 ? move_elements<Move::kAdd, float>
                                  : move_elements<Move::kAdd, double>;
}

int axis_of(const ir::Primitive& primitive) {
  if (const auto* p = std::get_if<ir::Gather>(&primitive)) return p->axis;
  if (const auto* p = std::get_if<ir::ScatterAdd>(&primitive)) return p->axis;
  return std::get<ir::ScatterSet>(primitive).axis;
}

class IndexKernel final : public Kernel {
 public:
  explicit IndexKernel(const KernelRequest& request)
      : element_bytes_(static_cast<std::int64_t>(size_of(request.outputs[0].dtype()))),
        move_elements_(element_function(request.primitive, request.outputs[0].dtype())) {
    const bool gathers = request.inputs.size() == 2;
    const int axis = axis_of(request.primitive);
    Layout table = gathers ? request.inputs[0] : request.outputs[0];
    const Layout& items = gathers ? request.outputs[0] : request.inputs[2];
    last_index_ = std::exchange(table.type.shape[axis], 1) - 1;
    index_stride_bytes_ = table.strides[axis] * element_bytes_;
    loops_ = loop_nest(items.shape(), std::array{table, request.inputs[1], items},
                       gathers ? items.order() : ir::all_axes(items.rank()));
    rows_ = loops_[loops_.size() - 2];
    columns_ = loops_.back();
    moves_rows_ =
        columns_.stride_bytes == std::vector<std::int64_t>{element_bytes_, 0, element_bytes_} &&
        columns_.count * element_bytes_ >= 64;
    block_columns_ = std::min(columns_.count, kBlockElements);
    block_rows_ = std::min(rows_.count, (moves_rows_ ? 4 : 1) * kBlockElements / block_columns_);
    // Updates go in their order.
    if (block_columns_ < columns_.count) block_rows_ = 1;
    loops_[loops_.size() - 2] = in_blocks(rows_, block_rows_);
    loops_.back() = in_blocks(columns_, block_columns_);
    if (const DType dtype = items.dtype(); is_one_of<ir::ScatterAdd>(request.primitive))
      add_ = map_loop(dtype == DType::kBool ? ir::Opcode::kOr : ir::Opcode::kAdd, dtype);
    if (gathers) return;
    const ir::Primitive copy = ir::Map{ir::Opcode::kCopy};
    copy_base_ = copy_kernel({copy, {request.inputs[0]}, request.outputs});
  }

  void launch(const Launch& launch) const override {
    std::byte* const table = copy_base_ ? launch.outputs[0] : launch.inputs[0];
    std::byte* const items = copy_base_ ? launch.inputs[2] : launch.outputs[0];
    const int last = static_cast<int>(loops_.size()) - 1;
    const auto walk = [&](std::int64_t begin, std::int64_t end) {
      for (Cursor at(loops_, begin); begin < end; ++begin, at.advance()) {
        const auto block_of = [&](int operand, std::byte* data) {
          return Block{data + at.offset_bytes(operand), rows_.stride_bytes[operand],
                       columns_.stride_bytes[operand]};
        };
        const IndexBlock block = {
            block_of(0, table),
            block_of(1, launch.inputs[1]),
            block_of(2, items),
            std::min(block_rows_, rows_.count - at.index(last - 1) * block_rows_),
            std::min(block_columns_, columns_.count - at.index(last) * block_columns_),
            last_index_,
            index_stride_bytes_};
        moves_rows_ ? move_rows(block) : move_elements_(block);
      }
    };
    if (!copy_base_)
      return parallel_ranges(iteration_count(loops_), kGrain / (block_rows_ * block_columns_),
                             walk);
    // Updates may hit the same element, so one thread applies them in order.
    copy_base_->launch({launch.stream, launch.inputs.first(1), launch.outputs, nullptr});
    walk(0, iteration_count(loops_));
  }

  std::optional<double> touched_bytes(bool is_in_place) const override {
    const double items =
        static_cast<double>(iteration_count(loops_)) * block_rows_ * block_columns_;
    return items * (2 * element_bytes_ + (moves_rows_ ? 0 : 8)) +
           (copy_base_ ? copy_base_->touched_bytes(is_in_place).value_or(0) : 0);
  }

  bool may_overwrite(int output, int input) const override {
    return copy_base_ && copy_base_->may_overwrite(output, input);
  }

 private:
  void move_rows(const IndexBlock& block) const {
    // The processor can't guess where the next rows are, though it does follow a long one.
    constexpr std::int64_t kRowsAhead = 6;
    const std::int64_t bytes = block.columns * element_bytes_;
    for (std::int64_t row = 0; row < block.rows; ++row) {
      const std::byte* const later = block.place(std::min(row + kRowsAhead, block.rows - 1), 0);
      for (std::int64_t line = 0; line < std::min<std::int64_t>(bytes, 512); line += 64)
        __builtin_prefetch(later + line);
      std::byte* const place = block.place(row, 0);
      std::byte* const item = IndexBlock::at(block.items, row, 0);
      if (add_ != nullptr) {
        add_(place, item, nullptr, place, block.columns);
      } else {
        std::memcpy(copy_base_ ? place : item, copy_base_ ? item : place, bytes);
      }
    }
  }

  std::int64_t element_bytes_;
  BlockFunction move_elements_;
  MapLoop add_ = nullptr;
  // Whether each index stands for a dense row.
  bool moves_rows_ = false;
  std::int64_t last_index_ = 0;
  std::int64_t index_stride_bytes_ = 0;
  std::vector<Loop> loops_;
  Loop rows_;
  Loop columns_;
  std::int64_t block_rows_ = 1;
  std::int64_t block_columns_ = 1;
  KernelPointer copy_base_;
};

}  // namespace

KernelPointer index_kernel(const KernelRequest& request) {
  return std::make_shared<IndexKernel>(request);
}

}  // namespace emmex::backend::cpu
