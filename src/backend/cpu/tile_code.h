#pragma once

// An ir::Fused's instructions as calls of vector loops on tiles, with register allocation.

#include <array>
#include <vector>

#include "backend/cpu/cheap_ops.h"
#include "backend/cpu/element_loops.h"

namespace emmex::backend::cpu {

struct TileStep {
  enum class Kind {
    kMap,
    kConvert,
    /// Adds the operand to the target.
    kAccumulate,
    kCheapOps,
  };
  Kind kind = Kind::kMap;
  ir::Opcode op = ir::Opcode::kCopy;
  /// Of the operands.
  DType dtype = DType::kFloat32;
  std::array<int, 3> operands{};
  int target = 0;
  /// What kConvert converts to.
  DType to = DType::kFloat32;
  /// Whether it converts an input into a register that no other step writes.
  bool keeps_target = false;
  MapLoop loop = nullptr;
  std::vector<CheapOp> cheap_ops{};
};

/// The first registers hold the inputs, in their own dtypes.
struct TileCode {
  struct Register {
    int number = 0;
    DType dtype = DType::kFloat32;
  };
  struct Constant {
    Register place;
    double value = 0;
  };

  /// No step writes to their registers.
  std::vector<Constant> constants;
  std::vector<TileStep> steps;
  /// For each result, a register that still holds it after the last step. What is to be reduced has
  /// a working dtype, and the others their own.
  std::vector<Register> results;
  int register_count = 0;
  /// The size of the widest element.
  std::int64_t element_bytes = 1;
};

/// Allocates registers for a program, and turns each instruction into a step.
TileCode tile_code(const ir::Fused& program, int input_count);

/// Merges consecutive cheap ops on float32 into one kCheapOps step, and finds the loops of the
/// others. `is_read` marks the registers that must hold their values afterwards.
std::vector<TileStep> with_cheap_ops_grouped(const std::vector<TileStep>& steps,
                                             std::vector<bool> is_read);

}  // namespace emmex::backend::cpu
