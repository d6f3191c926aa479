#pragma once

// Loop nests over strided operands, and copies of 2-D blocks.

#include <cstdint>
#include <span>
#include <vector>

#include "backend/layout.h"

namespace emmex::backend::cpu {

/// One level of a loop nest over several operands.
struct Loop {
  std::int64_t count = 1;
  /// For each operand.
  std::vector<std::int64_t> stride_bytes;
};

/// The fewest loops, but at least two, that visit a shape in that order, outermost first.
/// An operand with size 1 on an axis stays in place along it.
std::vector<Loop> loop_nest(const Shape& shape, std::span<const Layout> operands,
                            const ir::Axes& order);

/// The loop over blocks of that many iterations; the last block may be short.
Loop in_blocks(Loop loop, std::int64_t block);

/// A position in a loop nest, with each operand's offset there.
class Cursor {
 public:
  /// Starts at the iteration of that number.
  Cursor(std::span<const Loop> loops, std::int64_t iteration);

  std::int64_t index(int loop) const { return state_[operand_count_ + loop]; }
  std::int64_t offset_bytes(int operand) const { return state_[operand]; }
  void advance();

 private:
  std::span<const Loop> loops_;
  int operand_count_;
  // The offsets, then the indices.
  std::vector<std::int64_t> state_;
};

std::int64_t iteration_count(std::span<const Loop> loops);

/// A rectangle of elements in memory.
struct Block {
  std::byte* data;
  std::int64_t row_stride_bytes;
  std::int64_t column_stride_bytes;
};

/// Copies rows by columns elements between any strides, which may transpose or broadcast.
void copy_block(const Block& source, const Block& target, std::int64_t rows, std::int64_t columns,
                std::size_t element_bytes);
/// Sets dense elements to the number.
void fill(DType dtype, double value, void* target, std::int64_t count);

}  // namespace emmex::backend::cpu
