#pragma once

// Writes one kernel in CUDA C++. Dimensions, strides and constants are its arguments, so one text
// serves many shapes, and nothing that a model names ever gets into it.

#include "backend/cuda/codegen/expressions.h"
#include "backend/cuda/kernel.h"

namespace emmex::cuda {

/// A pointer in the kernel. Offsets count elements.
struct Array {
  Code pointer;
  DType dtype;

  Code load(const Code& offset) const;
  /// A statement.
  Code store(const Code& offset, const Code& value) const;
};

/// An iteration space: some axes of operands of one shape, with contiguous ones merged.
struct Space {
  /// The axes are listed from the outermost.
  Space(const Layouts& operands, const ir::Axes& axes);

  /// Never empty.
  Shape dimensions;
  /// For each operand.
  std::vector<Shape> strides;
};

/// Its index types are `I` and the unsigned `U`, of 32 bits where those are enough.
class Writer {
 public:
  /// Adds a pointer argument.
  Array array(const Layout& layout);
  std::vector<Array> arrays(const Layouts& layouts);
  /// Adds an argument of type `I`.
  Code number(std::int64_t value);
  Code constant(DType dtype, double value);
  /// Declares the largest index that the kernel computes, which decides between 32 and 64 bits.
  void reach(std::int64_t index);

  void add(const Code& statement);
  template <class First, class... Rest>
  void add(fmt::format_string<const First&, const Rest&...> format, const First& first,
           const Rest&... rest) {
    add(text(format, first, rest...));
  }
  /// These declare a constant or a variable, and return its name.
  Code define(std::string_view type, const Code& value);
  Code variable(std::string_view type, const Code& value);
  /// Opens a loop from 0, and returns its index. The kernel's end closes all that is open.
  Code loop(std::int64_t count);
  void close(int blocks = 1);

  /// Launches that many threads, and returns the thread's index. Threads past the count exit.
  Code each_thread(std::int64_t count);
  /// Sets the grid and the block size, instead of each_thread().
  void set_grid(std::int64_t columns, std::int64_t rows, std::int64_t threads);

  /// Unravels a flat index into a position, with the axes in that order.
  Codes position(const Code& index, const Shape& shape, const ir::Axes& order);
  /// A thread for each element, in the order of its memory.
  Codes each_element(const Layout& layout);
  Code offset(const Codes& position, const Shape& strides);
  /// Each operand's offset of that element.
  Codes offsets(const Space& space, const Code& index);

  /// Ends the kernel, which is compiled at its first launch.
  Pass finish();

 private:
  Code new_name();

  Code body_;
  int open_blocks_ = 0;
  int name_count_ = 0;
  int pointer_count_ = 0;
  std::vector<std::uint64_t> constants_;
  std::vector<std::int64_t> numbers_;
  std::int64_t largest_index_ = 0;
  std::int64_t grid_columns_ = 0;
  std::int64_t grid_rows_ = 1;
  std::int64_t block_threads_ = 1;
};

/// The layout broadcast to `shape`, with stride 0 along those axes.
Layout pinned_along(const Layout& layout, const ir::Axes& axes, const Shape& shape);

}  // namespace emmex::cuda
