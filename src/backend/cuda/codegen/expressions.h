#pragma once

// C++ expressions for single elements in generated code. A 16-bit float is stored as its bits and
// computed with as a float.

#include <string>
#include <vector>

#include "ir/primitives.h"

namespace emmex::cuda {

using Code = std::string;
using Codes = std::vector<Code>;

/// The C++ type of an element in memory.
const char* stored_type(DType dtype);
/// The C++ type that an element is computed in.
const char* value_type(DType dtype);

/// Converts from the stored type to the value type.
Code loaded(DType dtype, const Code& stored);
/// Rounds a 16-bit float, which may have more precision.
Code stored(DType dtype, const Code& value);

// These may repeat their operands, which should be names.

/// A cast, with the rules of base/element.h.
Code converted(DType from, DType to, const Code& x);
/// Whether mapped() can write that op.
bool has_expression(ir::Opcode op);
/// An elementwise op, as the reference back end computes it. `dtype` is that of the last operand.
Code mapped(ir::Opcode op, DType dtype, const Codes& operands);
/// A u64 below 2 to the `rank_bits` that sorts as ir::Sort does.
Code sort_rank(DType dtype, const Code& x, bool is_descending);
int rank_bits(DType dtype);

}  // namespace emmex::cuda
