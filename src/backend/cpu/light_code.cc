// Turns runs of a tile's light steps into steps on an accumulator.

#include <algorithm>
#include <optional>
#include <ranges>

#include "backend/cpu/tile_code.h"

namespace emmex::backend::cpu {
namespace {

using ir::Opcode;
using Kind = CheapOp::Kind;

// The step for an accumulator that holds the first operand, and that for the second.
struct Forms {
  Opcode op;
  Kind on_first;
  std::optional<Kind> on_second{};
};

constexpr std::array<Forms, 15> kForms = {{
    {Opcode::kCopy, Kind::kLoad},
    {Opcode::kNegate, Kind::kNegate},
    {Opcode::kAbs, Kind::kAbs},
    {Opcode::kRelu, Kind::kRelu},
    {Opcode::kAdd, Kind::kAdd, Kind::kAdd},
    {Opcode::kSubtract, Kind::kSubtract, Kind::kSubtractFrom},
    {Opcode::kMultiply, Kind::kMultiply, Kind::kMultiply},
    {Opcode::kDivide, Kind::kDivide},
    {Opcode::kMaximum, Kind::kMaximum},
    {Opcode::kMinimum, Kind::kMinimum},
    {Opcode::kEqual, Kind::kEqual, Kind::kEqual},
    {Opcode::kNotEqual, Kind::kNotEqual, Kind::kNotEqual},
    {Opcode::kLess, Kind::kLess, Kind::kGreater},
    {Opcode::kLessEqual, Kind::kLessEqual, Kind::kGreaterEqual},
    {Opcode::kSelect, Kind::kSelect, Kind::kKeepIf},
}};

const Forms* forms_of(const TileStep& step) {
  const auto* const found = std::ranges::find(kForms, step.op, &Forms::op);
  return step.kind != TileStep::Kind::kRound && found != kForms.end() ? found : nullptr;
}

// Appends the step, and the store of its result. Takes and gives the register that the accumulator
// equals.
int append(const TileStep& step, const Forms& forms, int held, std::vector<CheapOp>& steps) {
  const auto [first, second, third] = step.operands;
  if (step.kind == TileStep::Kind::kAccumulate) {
    if (held != first) steps.push_back({Kind::kLoad, first});
    steps.push_back({Kind::kAccumulate, step.target});
    return first;
  }
  if (held != first && held == second && forms.on_second) {
    steps.push_back({*forms.on_second, first, third});
  } else {
    if (held != first) steps.push_back({Kind::kLoad, first});
    if (step.op == Opcode::kMultiply && first == second) {
      steps.push_back({Kind::kSquare});
    } else if (step.op != Opcode::kCopy) {
      steps.push_back({forms.on_first, second, third});
    }
  }
  steps.push_back({Kind::kStore, step.target});
  return step.target;
}

// Backwards through the steps, with the registers that later ones read.
void drop_unread_stores(std::vector<CheapOp>& steps, std::vector<bool>& is_read) {
  for (auto step = steps.end(); step != steps.begin();) {
    --step;
    if (step->kind == Kind::kStore) {
      const int target = step->x;
      if (!is_read[target]) step = steps.erase(step);
      is_read[target] = false;
    } else if (step->kind == Kind::kLoad || step->kind >= Kind::kAdd) {
      is_read[step->x] = true;
      if (step->kind >= Kind::kSelect) is_read[step->y] = true;
    }
  }
}

}  // namespace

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
