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

using ir::Opcode;
using Register = TileCode::Register;

// Whether it makes nothing but 0 and 1 of those.
bool keeps_flags(Opcode op) {
  return op == Opcode::kMultiply || (op >= Opcode::kMaximum && op <= Opcode::kSelect) ||
         (op >= Opcode::kAnd && op <= Opcode::kXor);
}

// A value is held in its own dtype, and converted for each step that computes in another. Only a
// bool stays in the dtype that it was compared in, so that a choice by it needs no conversion.
class Assembler {
 public:
  Assembler(const ir::Fused& program, int input_count)
      : program_(program), held_(program.code.size()), uses_left_(program.code.size()) {
    code_.register_count = input_count;
    for (const Instruction& instruction : program.code) {
      for (int k = 0; k < operand_count(instruction); ++k) ++uses_left_[instruction.operands[k]];
    }
    for (const ir::Fused::Result& result : program.results) ++uses_left_[result.source];
  }

  TileCode assemble() && {
    for (int i = 0; i < std::ssize(program_.code); ++i) {
      const Instruction& instruction = program_.code[i];
      if (instruction.kind == Kind::kInput) {
        held_[i] = {instruction.operands[0], instruction.dtype};
        note_width(instruction.dtype);
      }
      const bool computes = instruction.kind == Kind::kMap && instruction.op != Opcode::kCopy;
      if (operand_count(instruction) > 0)
        held_[i] = computes ? mapped(instruction) : cast(instruction);
      release_unused(instruction, held_[i]);
    }
    for (const auto& [source, reduction] : program_.results) {
      const DType own = program_.code[source].dtype;
      code_.results.push_back(operand(source, reduction ? working_dtype(held_dtype(source)) : own));
    }
    return std::move(code_);
  }

 private:
  DType held_dtype(int index) const {
    const Instruction& instruction = program_.code[index];
    return instruction.kind == Kind::kConstant ? instruction.dtype : held_[index].dtype;
  }

  Register mapped(const Instruction& instruction) {
    const Opcode op = instruction.op;
    const int arity = ir::arity_of(op);
    const bool takes_bools = program_.code[instruction.operands[arity - 1]].dtype == DType::kBool;
    DType dtype = working_dtype(op, program_.code[instruction.operands[arity - 1]].dtype);
    for (int k = 0; k < arity && takes_bools && keeps_flags(op) && !ir::is_bitwise(op); ++k) {
      if (held_dtype(instruction.operands[k]) != DType::kBool)
        dtype = held_dtype(instruction.operands[k]);
    }
    TileStep step = {.op = op, .dtype = dtype};
    for (int k = 0; k < arity; ++k)
      step.operands[k] = operand(instruction.operands[k], dtype).number;
    const Register result = add_step(std::move(step), dtype);
    // Rounding after each step keeps a fused result equal to the unfused one.
    const bool is_done =
        instruction.dtype == DType::kBool ? keeps_flags(op) : instruction.dtype == dtype;
    return is_done ? result : converted(result, instruction.dtype);
  }

  Register cast(const Instruction& instruction) {
    const int source = instruction.operands[0];
    const Register x = operand(source, held_dtype(source));
    if (instruction.dtype == DType::kBool && x.dtype == DType::kFloat32) {
      const int zero = constant(x.dtype, 0).number;
      return add_step({.op = Opcode::kNotEqual, .operands = {x.number, zero}}, x.dtype);
    }
    return converted(x, instruction.dtype);
  }

  Register operand(int index, DType dtype) {
    const Instruction& instruction = program_.code[index];
    if (instruction.kind == Kind::kConstant) {
      const double value = instruction.constant;
      return constant(dtype,
                      dtype == instruction.dtype ? value : rounded_to(instruction.dtype, value));
    }
    const Register x = held_[index];
    if (x.dtype == dtype) return x;
    return instruction.kind == Kind::kInput ? converted_input(x, dtype) : converted(x, dtype);
  }

  Register constant(DType dtype, double value) {
    note_width(dtype);
    return code_.constants.emplace_back(TileCode::Constant{{code_.register_count++, dtype}, value})
        .place;
  }

  // Once, and before all other steps, where it parts no run of cheap ops.
  Register converted_input(Register input, DType dtype) {
    for (const TileStep& step : std::span(code_.steps).first(input_conversions_)) {
      if (step.operands[0] == input.number && step.to == dtype) return {step.target, dtype};
    }
    note_width(dtype);
    const Register result = {code_.register_count++, dtype};
    code_.steps.insert(
        code_.steps.begin() + input_conversions_++,
        {TileStep::Kind::kConvert, {}, input.dtype, {input.number}, result.number, dtype, true});
    return result;
  }

  Register converted(Register x, DType dtype) {
    const auto kind = x.dtype == dtype ? TileStep::Kind::kMap : TileStep::Kind::kConvert;
    return add_step({.kind = kind, .dtype = x.dtype, .operands = {x.number}, .to = dtype}, dtype);
  }

  Register add_step(TileStep step, DType dtype) {
    if (free_.empty()) free_.push_back(code_.register_count++);
    step.target = taken_.emplace_back(free_.back());
    free_.pop_back();
    note_width(dtype);
    return {code_.steps.emplace_back(std::move(step)).target, dtype};
  }

  // Frees the registers that the instruction took on its way, and those of operands that are spent.
  void release_unused(const Instruction& instruction, Register result) {
    std::erase(taken_, result.number);
    for (int k = 0; k < operand_count(instruction); ++k) {
      const int operand = instruction.operands[k];
      if (--uses_left_[operand] == 0 && operand_count(program_.code[operand]) > 0)
        taken_.push_back(held_[operand].number);
    }
    free_.insert(free_.end(), taken_.begin(), taken_.end());
    taken_.clear();
  }

  void note_width(DType dtype) {
    code_.element_bytes = std::max(code_.element_bytes, static_cast<std::int64_t>(size_of(dtype)));
  }

  const ir::Fused& program_;
  TileCode code_;
  std::vector<Register> held_;
  std::vector<int> uses_left_;
  std::vector<int> free_;
  // By the current instruction.
  std::vector<int> taken_;
  int input_conversions_ = 0;
};

// The rest turns consecutive cheap elementwise ops into CheapOps on an accumulator.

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
  const bool is_float32 = step.kind != TileStep::Kind::kConvert && step.dtype == DType::kFloat32;
  return is_float32 && found != kForms.end() ? found : nullptr;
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

// Where nothing else reads the square.
void join_sums_of_squares(std::vector<CheapOp>& steps) {
  for (std::size_t i = 0; i + 1 < steps.size(); ++i) {
    if (steps[i].kind != OpKind::kSquare || steps[i + 1].kind != OpKind::kAccumulate ||
        (i + 2 < steps.size() && steps[i + 2].kind != OpKind::kLoad))
      continue;
    steps[i + 1].kind = OpKind::kAccumulateSquare;
    steps.erase(steps.begin() + i);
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
      if (step.kind == TileStep::Kind::kMap) result.back().loop = map_loop(step.op, step.dtype);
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
      join_sums_of_squares(step.cheap_ops);
      continue;
    }
    is_read[step.target] = false;
    const int arity = step.kind == TileStep::Kind::kMap ? ir::arity_of(step.op) : 1;
    for (int i = 0; i < arity; ++i) is_read[step.operands[i]] = true;
  }
  return result;
}

}  // namespace emmex::backend::cpu
