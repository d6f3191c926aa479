#pragma once

// The rare math functions (gamma, erfinv, inverse trigonometry), in double precision.

#include "ir/primitives.h"

namespace emmex::backend {

/// For the opcodes that ir::is_special names; a function of one operand ignores `y`.
double special_function(ir::Opcode op, double x, double y);

}  // namespace emmex::backend
