#include "backend/cpu/tile_code.h"

#include "base/element.h"

namespace emmex::backend::cpu {
namespace {

using Instruction = ir::Fused::Instruction;
using Kind = Instruction::Kind;

int operand_count(const Instruction& instruction) {
  if (instruction.kind == Kind::kMap) return ir::arity_of(instruction.op);
  return instruction.kind == Kind::kCast ? 1 : 0;
}

class Assembler {
 public:
  Assembler(const ir::Fused& program, int input_count)
      : program_(program), register_of_(program.code.size()), uses_left_(program.code.size()) {
    code_.register_count = input_count;
    for (int i = 0; i < std::ssize(program.code); ++i) {
      const Instruction& instruction = program.code[i];
      for (int k = 0; k < operand_count(instruction); ++k) ++uses_left_[instruction.operands[k]];
      if (instruction.kind == Kind::kInput) register_of_[i] = instruction.operands[0];
      if (instruction.kind == Kind::kConstant) {
        register_of_[i] = code_.register_count++;
        code_.constants.push_back(
            static_cast<float>(rounded_to(instruction.dtype, instruction.constant)));
      }
    }
    for (const ir::Fused::Result& result : program.results) ++uses_left_[result.source];
    first_temporary_ = code_.register_count;
  }

  TileCode assemble() && {
    for (int i = 0; i < std::ssize(program_.code); ++i) {
      if (operand_count(program_.code[i]) > 0) emit(i);
    }
    for (const ir::Fused::Result& result : program_.results) {
      code_.results.push_back(register_of_[result.source]);
    }
    return std::move(code_);
  }

 private:
  void emit(int index) {
    const Instruction& instruction = program_.code[index];
    TileStep step = {.op = instruction.op, .dtype = instruction.dtype};
    for (int k = 0; k < operand_count(instruction); ++k) {
      const int operand = instruction.operands[k];
      step.operands[k] = register_of_[operand];
      if (--uses_left_[operand] == 0 && step.operands[k] >= first_temporary_) {
        free_.push_back(step.operands[k]);
      }
    }
    step.target = register_of_[index] = take_register();
    const bool needs_rounding = instruction.dtype != DType::kFloat32;
    if (instruction.kind == Kind::kCast) {
      step.kind = needs_rounding ? TileStep::Kind::kRound : TileStep::Kind::kMap;
      step.op = ir::Opcode::kCopy;
    }
    code_.steps.push_back(step);
    // Rounding after each step keeps a fused result equal to the unfused one.
    if (instruction.kind == Kind::kMap && needs_rounding && is_floating(instruction.dtype)) {
      code_.steps.push_back({TileStep::Kind::kRound, {}, step.dtype, {step.target}, step.target});
    }
  }

  int take_register() {
    if (free_.empty()) return code_.register_count++;
    const int taken = free_.back();
    free_.pop_back();
    return taken;
  }

  const ir::Fused& program_;
  TileCode code_;
  std::vector<int> register_of_;
  std::vector<int> uses_left_;
  std::vector<int> free_;
  int first_temporary_ = 0;
};

}  // namespace

TileCode tile_code(const ir::Fused& program, int input_count) {
  return Assembler(program, input_count).assemble();
}

}  // namespace emmex::backend::cpu
