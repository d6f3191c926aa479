#include "backend/cpu/loops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "backend/cpu/vector_kernels.h"
#include "base/element.h"

namespace emmex::backend::cpu {
namespace {

bool continues(const Loop& outer, const Loop& inner) {
  return std::ranges::equal(outer.stride_bytes, inner.stride_bytes,
                            [&](auto far, auto near) { return far == near * inner.count; });
}

template <std::size_t kBytes>
void copy_elements(Block source, Block target, std::int64_t rows, std::int64_t columns) {
  // The longer loop goes inside.
  if (columns < 8 && rows > columns) {
    std::swap(rows, columns);
    for (Block* const block : {&source, &target})
      std::swap(block->row_stride_bytes, block->column_stride_bytes);
  }
  const std::int64_t source_step = source.column_stride_bytes;
  const std::int64_t target_step = target.column_stride_bytes;
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::byte* const from = source.data + row * source.row_stride_bytes;
    std::byte* const to = target.data + row * target.row_stride_bytes;
#pragma GCC unroll 4
    for (std::int64_t column = 0; column < columns; ++column)
      std::memcpy(to + column * target_step, from + column * source_step, kBytes);
  }
}

constexpr std::array kElementCopies = {copy_elements<1>, copy_elements<2>,  copy_elements<4>,
                                       copy_elements<8>, copy_elements<16>, copy_elements<32>};

}  // namespace

std::vector<Loop> loop_nest(const Shape& shape, std::span<const Layout> operands,
                            const ir::Axes& order) {
  std::vector<Loop> loops;
  loops.reserve(std::max<std::size_t>(order.size(), 2));
  for (const int axis : order) {
    if (shape[axis] == 1) continue;
    Loop loop = {shape[axis]};
    loop.stride_bytes.reserve(operands.size());
    for (const Layout& operand : operands) {
      const auto element_bytes = static_cast<std::int64_t>(size_of(operand.dtype()));
      loop.stride_bytes.push_back(
          operand.shape()[axis] == 1 ? 0 : operand.strides[axis] * element_bytes);
    }
    if (!loops.empty() && continues(loops.back(), loop)) {
      loop.count *= loops.back().count;
      loops.pop_back();
    }
    loops.push_back(std::move(loop));
  }
  while (loops.size() < 2) {
    loops.insert(loops.begin(), {1, std::vector<std::int64_t>(operands.size())});
  }
  return loops;
}

Loop in_blocks(Loop loop, std::int64_t block) {
  loop.count = (loop.count + block - 1) / block;
  for (std::int64_t& stride : loop.stride_bytes) stride *= block;
  return loop;
}

Cursor::Cursor(std::span<const Loop> loops, std::int64_t iteration)
    : loops_(loops),
      operand_count_(static_cast<int>(loops[0].stride_bytes.size())),
      state_(operand_count_ + loops.size()) {
  for (int level = static_cast<int>(loops.size()) - 1; iteration > 0; --level) {
    const std::int64_t index = iteration % loops[level].count;
    iteration /= loops[level].count;
    state_[operand_count_ + level] = index;
    for (int i = 0; i < operand_count_; ++i) state_[i] += index * loops[level].stride_bytes[i];
  }
}

void Cursor::advance() {
  for (int level = static_cast<int>(loops_.size()) - 1; level >= 0; --level) {
    const Loop& loop = loops_[level];
    std::int64_t& index = state_[operand_count_ + level];
    const std::int64_t steps = index + 1 < loop.count ? 1 : -index;
    index += steps;
    for (int i = 0; i < operand_count_; ++i) state_[i] += steps * loop.stride_bytes[i];
    if (steps == 1) return;
  }
}

std::int64_t iteration_count(std::span<const Loop> loops) {
  std::int64_t count = 1;
  for (const Loop& loop : loops) count *= loop.count;
  return count;
}

void copy_block(const Block& source, const Block& target, std::int64_t rows, std::int64_t columns,
                std::size_t element_bytes) {
  const auto bytes = static_cast<std::int64_t>(element_bytes);
  const int size = std::countr_zero(element_bytes);
  if (target.column_stride_bytes != bytes)
    return kElementCopies[size](source, target, rows, columns);
  const VectorKernels& kernels = vector_kernels();
  const std::int64_t step = source.column_stride_bytes;
  if (step == bytes && columns * bytes >= 4096) {
    for (std::int64_t row = 0; row < rows; ++row)
      std::memcpy(target.data + row * target.row_stride_bytes,
                  source.data + row * source.row_stride_bytes, columns * bytes);
    return;
  }
  if (columns * bytes >= kernels.vector_bytes) {
    if (step == 0) return kernels.fill_rows[size](source, target, rows, columns);
    if (step == bytes) return kernels.copy_rows(source, target, rows, columns * bytes);
    if (step == -bytes) return kernels.reverse_rows[size](source, target, rows, columns);
  } else if (const std::uint64_t row = columns * bytes; step == bytes && std::has_single_bit(row)) {
    return kElementCopies[std::countr_zero(row)](source, target, rows, 1);
  }
  if (bytes == 4 && source.row_stride_bytes == 4 && step != 0 && std::min(rows, columns) >= 4)
    return kernels.transpose(source, target, rows, columns);
  kElementCopies[size](source, target, rows, columns);
}

void fill(DType dtype, double value, void* target, std::int64_t count) {
  alignas(8) std::array<std::byte, 8> element;
  store_real(dtype, value, element.data());
  const std::size_t bytes = size_of(dtype);
  copy_block({element.data(), 0, 0},
             {static_cast<std::byte*>(target), 0, static_cast<std::int64_t>(bytes)}, 1, count,
             bytes);
}

}  // namespace emmex::backend::cpu
