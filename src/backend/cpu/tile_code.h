#pragma once

// An ir::Fused's instructions as calls of vector loops on tiles, with register allocation.

#include <array>
#include <vector>

#include "backend/cpu/cheap_ops.h"
#include "ir/primitives.h"

namespace emmex::backend::cpu {

struct TileStep {
  enum class Kind {
    kMap,
    /// Rounds to a dtype of lower precision than float32.
    kRound,
    /// Adds the operand to the target.
    kAccumulate,
    kCheapOps,
  };
  Kind kind = Kind::kMap;
  ir::Opcode op = ir::Opcode::kCopy;
  DType dtype = DType::kFloat32;
  std::array<int, 3> operands{};
  int target = 0;
  std::vector<CheapOp> cheap_ops{};
};

/// The first registers hold the inputs and the next the constants; no step writes to those.
struct TileCode {
  std::vector<float> constants;
  std::vector<TileStep> steps;
  /// For each result, a register that still holds it after the last step.
  std::vector<int> results;
  int register_count = 0;
};

/// Allocates registers for a program, and turns each instruction into a step.
TileCode tile_code(const ir::Fused& program, int input_count);

/// Merges consecutive cheap elementwise ops into one kCheapOps step. `is_read` marks the registers
/// that must hold their values afterwards.
std::vector<TileStep> with_cheap_ops_grouped(const std::vector<TileStep>& steps,
                                             std::vector<bool> is_read);

}  // namespace emmex::backend::cpu
