#pragma once

// The simulated libraries compute in double precision, on row-major copies of their operands.
// They follow this project's reading of NVIDIA's documents, so they can't show that reading wrong.

#include "backend/layout.h"
#include "base/function_ref.h"
#include "ir/build.h"
#include "suites/gpu/simulator/machine.h"

namespace emmex::simulator {

using backend::Layout;
using Cells = std::vector<double>;

struct Operand {
  Layout layout;
  const void* address;

  /// With `as_tf32`, each keeps 10 bits of its fraction.
  Cells read(int device, bool as_tf32 = false) const;
  void write(int device, const Cells& cells) const;
  bool is_aligned(std::size_t bytes) const;
};

/// Overwrites the outputs with a function of primitives of the inputs.
void compute(int device, const std::vector<Operand>& inputs, const std::vector<Operand>& outputs,
             FunctionRef<ir::Values(const ir::Values&)> function, bool as_tf32 = false);

/// A library's alpha or beta.
double factor_at(const void* address, DType dtype);

}  // namespace emmex::simulator
