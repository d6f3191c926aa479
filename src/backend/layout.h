#pragma once

// Strided layouts of values in memory.

#include <optional>
#include <span>

#include "ir/value.h"

namespace emmex::backend {

/// Where a value's elements lie, counted in elements from its first. A stride of 0 repeats one.
/// An order lists axes from the outermost in memory to the innermost.
struct Layout {
  ir::Type type;
  Shape strides;

  static Layout dense(ir::Type type, const ir::Axes& order);
  static Layout row_major(ir::Type type);

  const Shape& shape() const { return type.shape; }
  DType dtype() const { return type.dtype; }
  int rank() const { return type.shape.rank(); }

  /// The axes by falling stride.
  ir::Axes order() const;
  bool is_dense_in(const ir::Axes& order) const;
  bool is_dense() const { return is_dense_in(order()); }
  bool is_row_major() const;
  bool is_broadcast() const;
  /// Whether both put each element at the same byte.
  bool matches(const Layout& other) const;

  /// The same memory under another shape, if strides can express that.
  std::optional<Layout> reshaped(const Shape& shape) const;
  /// Every step-th element, in a block of that shape.
  Layout stepped(const Shape& step, const Shape& shape) const;
  Dim offset_bytes(const Shape& position) const;

  bool is_symbolic() const { return type.shape.is_symbolic() || strides.is_symbolic(); }
  Layout with_sizes(const Sizes& sizes) const;
};

/// The order (batch, ..., channels), for values whose axes are (batch, channels, ...).
ir::Axes channels_last(int rank);

/// The order for elementwise work on these inputs: one that an earlier kernel chose, if any.
ir::Axes common_order(std::span<const Layout> inputs, int rank);

}  // namespace emmex::backend
