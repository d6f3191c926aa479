#pragma once

// Loops over dense elements of any dtype, compiled for each Highway target. None touches memory
// past its count, and a target may be an operand whose elements are as wide.

#include <cstdint>

#include "ir/primitives.h"

namespace emmex::backend::cpu {

/// Ignores the operands that its op lacks. Conditions and the results of comparisons are 0 and 1,
/// in the dtype of the other operands.
using MapLoop = void (*)(const void* x, const void* y, const void* z, void* target,
                         std::int64_t count);
/// Reduces each row, which is not empty, to one element.
using ReduceLoop = void (*)(const void* x, std::int64_t rows, std::int64_t columns, void* totals);

/// The dtype in which loops compute: float32 for 16-bit floats, and uint8 for bools.
DType working_dtype(DType dtype);
/// The same, but float64 for the sine of an integer and the like.
DType working_dtype(ir::Opcode op, DType dtype);
/// The binary op of a reduction.
ir::Opcode opcode_of(ir::Reduction op);
/// The total of no elements, as a number for store_real().
double neutral_of(ir::Reduction op, DType dtype);

// For working dtypes; kCopy takes any.
MapLoop map_loop(ir::Opcode op, DType dtype);
ReduceLoop reduce_loop(ir::Reduction op, DType dtype);
/// What map_loop() returns for the functions that are computed in float64.
MapLoop special_loop(ir::Opcode op, DType dtype);

/// Rounds and wraps as base/element.h says. A bool that is converted to uint8 becomes 0 or 1.
void convert(DType from, const void* source, DType to, void* target, std::int64_t count);

/// Calls `visit.operator()<T>()` with the type of an integer dtype.
template <class Visit>
constexpr auto visit_integer(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::kInt8:
      return visit.template operator()<std::int8_t>();
    case DType::kInt16:
      return visit.template operator()<std::int16_t>();
    case DType::kInt32:
      return visit.template operator()<std::int32_t>();
    case DType::kInt64:
      return visit.template operator()<std::int64_t>();
    case DType::kUint16:
      return visit.template operator()<std::uint16_t>();
    case DType::kUint32:
      return visit.template operator()<std::uint32_t>();
    case DType::kUint64:
      return visit.template operator()<std::uint64_t>();
    default:
      return visit.template operator()<std::uint8_t>();
  }
}

/// The same for any working dtype.
template <class Visit>
constexpr auto visit_number(DType dtype, Visit visit) {
  if (dtype == DType::kFloat32) return visit.template operator()<float>();
  if (dtype == DType::kFloat64) return visit.template operator()<double>();
  return visit_integer(dtype, visit);
}

/// Runs a loop that takes only whole vectors of `lanes` elements on fewer, through buffers.
struct PartialCall {
  MapLoop loop;
  std::int64_t lanes;
  std::size_t operand_bytes;
  std::size_t result_bytes;
  int arity;

  void operator()(const void* x, const void* y, const void* z, void* target, std::int64_t first,
                  std::int64_t count) const;
};

}  // namespace emmex::backend::cpu
