// The pass that moves work on fixed weights, such as packing, out of a Plan so that it is cached.

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/collections.h"
#include "plan/passes.h"

namespace emmex::plan {
namespace {

constexpr int kNoStep = -1;

// The steps that the slots depend on, in order. Only a kArena or kOutput slot needs its step.
std::set<int> steps_behind(const Schedule& schedule, const std::vector<int>& writer_of,
                           std::vector<int> writers) {
  std::set<int> steps;
  while (!writers.empty()) {
    const int step = writers.back();
    writers.pop_back();
    if (step == kNoStep || !steps.insert(step).second) continue;
    for (const Operand& input : schedule.steps[step].inputs()) {
      if (schedule.slots[input.slot].kind != Slot::Kind::kDerived) {
        writers.push_back(writer_of[input.slot]);
      }
    }
  }
  return steps;
}

// Slots are numbered anew by first use, so the recipe does not depend on the rest of the Plan.
Derivation derivation_of(const Schedule& whole, const std::vector<int>& writer_of, int wanted) {
  Derivation derivation = {.size_bytes = whole.slots[wanted].size_bytes};
  std::unordered_map<int, int> renumbered;
  const auto renumber = [&](int& number) {
    std::vector<Slot>& slots = derivation.schedule.slots;
    const auto [known, is_new] = renumbered.try_emplace(number, static_cast<int>(slots.size()));
    if (is_new) {
      const Slot& old = whole.slots[number];
      slots.push_back({number == wanted ? Slot::Kind::kOutput : old.kind, old.size_bytes});
      if (old.kind == Slot::Kind::kInput) {
        slots.back().place = derivation.sources.size();
        derivation.sources.push_back(static_cast<int>(old.place));
      }
    }
    number = known->second;
  };
  for (const int number : steps_behind(whole, writer_of, {writer_of[wanted]})) {
    Wiring& wiring = derivation.schedule.steps.emplace_back(whole.steps[number]).rewire();
    for (Operand& input : wiring.inputs) renumber(input.slot);
    for (int& output : wiring.outputs) renumber(output);
  }
  derivation.recipe = derivation.schedule.describe();
  return derivation;
}

// Ordered, so that a step's results are as variable as the most variable of its inputs.
enum class Variability { kConstant, kFixed, kVarying };

}  // namespace

std::vector<Derivation> hoist(Schedule& schedule, const std::vector<bool>& fixed_inputs) {
  std::vector<Variability> variability(schedule.slots.size(), Variability::kVarying);
  for (std::size_t i = 0; i < schedule.slots.size(); ++i) {
    const Slot& slot = schedule.slots[i];
    if (slot.kind == Slot::Kind::kInput && slot.place < fixed_inputs.size() &&
        fixed_inputs[slot.place]) {
      variability[i] = Variability::kFixed;
    }
  }
  std::vector<int> writer_of(schedule.slots.size(), kNoStep);
  std::vector<int> output_writers;
  std::set<int> derived;
  for (int number = 0; number < std::ssize(schedule.steps); ++number) {
    const KernelStep& step = schedule.steps[number];
    Variability result = step.wiring->is_open() ? Variability::kVarying : Variability::kConstant;
    for (const Operand& input : step.inputs()) result = std::max(result, variability[input.slot]);
    for (const int output : step.outputs()) {
      if (schedule.slots[output].kind != Slot::Kind::kOutput) continue;
      output_writers.push_back(number);
      result = Variability::kVarying;
    }
    for (const int output : step.outputs()) {
      variability[output] = result;
      writer_of[output] = number;
    }
    for (const Operand& input : step.inputs()) {
      const bool is_computed = schedule.slots[input.slot].kind == Slot::Kind::kArena;
      if (result == Variability::kVarying && is_computed &&
          variability[input.slot] == Variability::kFixed) {
        derived.insert(input.slot);
      }
    }
  }

  std::vector<Derivation> derivations =
      map_to_vector(derived, [&](int slot) { return derivation_of(schedule, writer_of, slot); });
  for (std::size_t place = 0; const int slot : derived) {
    schedule.slots[slot].kind = Slot::Kind::kDerived;
    schedule.slots[slot].place = place++;
  }
  std::vector<KernelStep> kept;
  for (const int number : steps_behind(schedule, writer_of, output_writers)) {
    kept.push_back(std::move(schedule.steps[number]));
  }
  schedule.steps = std::move(kept);
  return derivations;
}

}  // namespace emmex::plan
