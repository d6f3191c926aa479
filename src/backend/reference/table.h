#pragma once

// The reference kernels compute on row-major copies of their operands, with floats as double and
// integers as their 64 bits.

#include <cstdint>
#include <span>
#include <vector>

#include "backend/layout.h"
#include "base/function_ref.h"
#include "ir/primitives.h"

namespace emmex::backend::reference {

/// An element of any dtype, exactly.
union Number {
  std::int64_t integer;
  double real;
};

struct Table {
  ir::Type type;
  std::vector<Number> cells;

  /// Of zeros.
  explicit Table(ir::Type table_type);
  Table(const Layout& layout, const std::byte* data);
  void store(const Layout& layout, std::byte* data) const;

  const Shape& shape() const { return type.shape; }
  std::int64_t index_of(const Shape& position) const;
  Number operator[](const Shape& position) const { return cells[index_of(position)]; }
  Number& operator[](const Shape& position) { return cells[index_of(position)]; }
};

using Tables = std::span<const Table>;

/// Visits the positions of a shape in row-major order.
void for_each_position(const Shape& shape, FunctionRef<void(const Shape&)> visit);

/// The number as that dtype holds it.
Number number_of(DType dtype, double value);
Number converted(DType from, Number x, DType to);
/// `dtype` is that of the last operand. Floats keep double precision; integers wrap at 64 bits.
Number compute(ir::Opcode op, DType dtype, Number x, Number y = {}, Number z = {});
/// Whether `x` takes the place of `best` in a search for the first maximum or minimum, or NaN.
bool beats(ir::Reduction op, DType dtype, Number x, Number best);

/// False for a primitive that has no loop of its own here, such as a view.
bool try_evaluate(const ir::Primitive& primitive, Tables in, Table& out);

// The primitives with windows.
void evaluate(const ir::Conv& p, Tables in, Table& out);
void evaluate(const ir::Pool& p, Tables in, Table& out);
void evaluate(const ir::Unpool& p, Tables in, Table& out);

}  // namespace emmex::backend::reference
