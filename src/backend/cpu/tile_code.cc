#include "backend/cpu/tile_code.h"

#include <algorithm>
#include <optional>
#include <ranges>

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

// The rest turns consecutive cheap elementwise ops into CheapOps on an accumulator.

using ir::Opcode;
using OpKind = CheapOp::Kind;

// The CheapOp to use if the accumulator holds the first operand, and if it holds the second.
struct Forms {
  Opcode op;
  OpKind on_first;
  std::optional<OpKind> on_second{};
};

constexpr std::array<Forms, 15> kForms = {{
    {Opcode::kCopy, OpKind::kLoad},
    {Opcode::kNegate, OpKind::kNegate},
    {Opcode::kAbs, OpKind::kAbs},
    {Opcode::kRelu, OpKind::kRelu},
    {Opcode::kAdd, OpKind::kAdd, OpKind::kAdd},
    {Opcode::kSubtract, OpKind::kSubtract, OpKind::kSubtractFrom},
    {Opcode::kMultiply, OpKind::kMultiply, OpKind::kMultiply},
    {Opcode::kDivide, OpKind::kDivide},
    {Opcode::kMaximum, OpKind::kMaximum},
    {Opcode::kMinimum, OpKind::kMinimum},
    {Opcode::kEqual, OpKind::kEqual, OpKind::kEqual},
    {Opcode::kNotEqual, OpKind::kNotEqual, OpKind::kNotEqual},
    {Opcode::kLess, OpKind::kLess, OpKind::kGreater},
    {Opcode::kLessEqual, OpKind::kLessEqual, OpKind::kGreaterEqual},
    {Opcode::kSelect, OpKind::kSelect, OpKind::kKeepIf},
}};

const Forms* forms_of(const TileStep& step) {
  const auto* const found = std::ranges::find(kForms, step.op, &Forms::op);
  return step.kind != TileStep::Kind::kRound && found != kForms.end() ? found : nullptr;
}

// Appends the op and a store of its result. `held` is the register that the accumulator equals
// before, and the return value the one after.
int append(const TileStep& step, const Forms& forms, int held, std::vector<CheapOp>& steps) {
  const auto [first, second, third] = step.operands;
  if (step.kind == TileStep::Kind::kAccumulate) {
    if (held != first) steps.push_back({OpKind::kLoad, first});
    steps.push_back({OpKind::kAccumulate, step.target});
    return first;
  }
  if (held != first && held == second && forms.on_second) {
    steps.push_back({*forms.on_second, first, third});
  } else {
    if (held != first) steps.push_back({OpKind::kLoad, first});
    if (step.op == Opcode::kMultiply && first == second) {
      steps.push_back({OpKind::kSquare});
    } else if (step.op != Opcode::kCopy) {
      steps.push_back({forms.on_first, second, third});
    }
  }
  steps.push_back({OpKind::kStore, step.target});
  return step.target;
}

// Dead-store elimination. `is_read` marks the registers that later ops read.
void drop_unread_stores(std::vector<CheapOp>& steps, std::vector<bool>& is_read) {
  for (auto step = steps.end(); step != steps.begin();) {
    --step;
    if (step->kind == OpKind::kStore) {
      const int target = step->x;
      if (!is_read[target]) step = steps.erase(step);
      is_read[target] = false;
    } else if (step->kind == OpKind::kLoad || step->kind >= OpKind::kAdd) {
      is_read[step->x] = true;
      if (step->kind >= OpKind::kSelect) is_read[step->y] = true;
    }
  }
}

}  // namespace

TileCode tile_code(const ir::Fused& program, int input_count) {
  return Assembler(program, input_count).assemble();
}

std::vector<TileStep> with_cheap_ops_grouped(const std::vector<TileStep>& steps,
                                             std::vector<bool> is_read) {
  std::vector<TileStep> result;
  for (int held = -1; const TileStep& step : steps) {
    const Forms* const forms = forms_of(step);
    if (forms == nullptr) {
      result.push_back(step);
      continue;
    }
    if (result.empty() || result.back().kind != TileStep::Kind::kCheapOps) {
      result.push_back({.kind = TileStep::Kind::kCheapOps});
      held = -1;
    }
    held = append(step, *forms, held, result.back().cheap_ops);
  }
  for (TileStep& step : std::views::reverse(result)) {
    if (step.kind == TileStep::Kind::kCheapOps) {
      drop_unread_stores(step.cheap_ops, is_read);
      continue;
    }
    is_read[step.target] = false;
    const int arity = step.kind == TileStep::Kind::kMap ? ir::arity_of(step.op) : 1;
    for (int i = 0; i < arity; ++i) is_read[step.operands[i]] = true;
  }
  return result;
}

}  // namespace emmex::backend::cpu
