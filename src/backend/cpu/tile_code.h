#pragma once

// A fused group's instructions as calls of vector loops on tiles, with registers reused.

#include <array>
#include <vector>

#include "ir/primitives.h"

namespace emmex::backend::cpu {

struct TileStep {
  enum class Kind {
    kMap,
    /// To the nearest number of a narrower dtype.
    kRound,
  };
  Kind kind = Kind::kMap;
  ir::Opcode op = ir::Opcode::kCopy;
  DType dtype = DType::kFloat32;
  std::array<int, 3> operands{};
  int target = 0;
};

/// The first registers hold the inputs and the next the constants; no step writes to those.
struct TileCode {
  std::vector<float> constants;
  std::vector<TileStep> steps;
  /// For each result, a register that still holds it after the last step.
  std::vector<int> results;
  int register_count = 0;
};

TileCode tile_code(const ir::Fused& program, int input_count);

}  // namespace emmex::backend::cpu
